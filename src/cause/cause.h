/* The one definition of "the same failure". It depends only on the failure's own text, so a fault
 * has the same ID in any run, on any host, and from any source that has its output. docs/causes.md
 * describes it. Any thread can call these functions. */
#ifndef OUTLAST_CAUSE_CAUSE_H
#define OUTLAST_CAUSE_CAUSE_H

#include "cause/rules.h"
#include "journal/record.h"

enum { CAUSE_ID_BYTES = sizeof "c0123456789", CAUSE_SIGNAL_BYTES = 16 };

/* It owns its buffers, which cause_find reuses. It starts zeroed. */
typedef struct Cause {
    char id[CAUSE_ID_BYTES];
    Buffer line;   /* the line that matters, with the stack's top or whatever else identifies it */
    size_t quoted; /* how much of that is a better message than the failure's own, or 0 */
    bool is_explained; /* that message was found behind an exception that says less */
    Buffer name;       /* from a policy, or empty */
    Buffer kernel;     /* or empty */
    Optional rank;
    char signal[CAUSE_SIGNAL_BYTES]; /* that ended that rank or child, or "" */
    Buffer key, plain;               /* for cause_find's own use */
} Cause;

/* `failure` is an attempt, a result or an incident. `output` is all that was saved of it, and can
 * be empty: a cause that the record already has is then kept. `rules` is an array. */
void cause_find(Cause *cause, const Record *failure, View output, const CauseRule *rules);

/* Sets a record's fields, which then borrow from the cause. */
void cause_stamp(const Cause *cause, Record *record);

void cause_free(Cause *cause);

#endif
