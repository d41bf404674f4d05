/* A node's verdict so far. The supervisor and the journal's readers both build it from attempts
 * with these functions, so they cannot disagree. A Result owns its strings; a zeroed Result has no
 * attempts, and reads as missed with the reason "pending". */
#ifndef OUTLAST_JOURNAL_RESULT_H
#define OUTLAST_JOURNAL_RESULT_H

#include "journal/record.h"

/* A result's cause, in one allocation: see cause/cause.h. */
typedef struct KeptCause {
    const char *id, *line, *name, *kernel; /* they point into `texts`, or are NULL */
    Optional rank;
    char texts[];
} KeptCause;

/* What most results lack. */
typedef struct Details {
    char **signals; /* an array, each name once */
    char *reason;
    char *signature, *message; /* of the last bad attempt, if there was one */
    char *known, *link;        /* also of the last bad attempt */
    const char *signal;        /* likewise; from memory_intern */
    Optional exit_status;      /* likewise */
    KeptCause *cause;          /* likewise, or NULL */
    char *output;              /* only for a file, which has no attempts to keep it */
} Details;

/* It is small, since a run can have millions. */
typedef struct Result {
    State state : 8;
    State failure : 8; /* of the last bad attempt, if that is known */
    bool flaky : 1, quarantined : 1, order_dependent : 1, predates_change : 1;
    int attempts, failed_earlier;
    double time, duration; /* of the last attempt */
    const char *gpu;       /* of the last attempt; from memory_intern */
    Details *details;      /* or NULL */
} Result;

static inline const Details *result_details(const Result *result)
{
    static const Details none;
    return result->details ? result->details : &none;
}

/* The same, to be changed. */
Details *result_edit(Result *result);

/* Only a pass recovers a test, and only if it ran what had failed. After any other good attempt the
 * failure is kept. */
void result_add_attempt(Result *result, const Record *attempt);

void result_add_signal(Result *result, const char *name);

/* A copy of a record's cause for the caller to free, or NULL. */
KeptCause *result_keep_cause(const Record *record);

/* Copies a record's cause, or removes the result's if the record has none. */
void result_set_cause(Result *result, const Record *record);

/* The same, with how it ended, its signature, its message and its known issue. */
void result_set_failure(Result *result, const Record *record);

/* The reverse: sets those fields of a record, which then borrows from the result. */
void result_stamp_failure(const Result *result, Record *record);

/* Makes `result` what a "result" record says. */
void result_load(Result *result, const Record *record);

/* As a record, which borrows from `result` and `node`. */
Record result_record(const Result *result, const char *node);

void result_free(Result *result);

#endif
