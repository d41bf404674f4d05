/* All that a failure's record and its output say about it. cause.c decides which of that matters.
 */
#ifndef OUTLAST_CAUSE_FACTS_H
#define OUTLAST_CAUSE_FACTS_H

#include "cause/children.h"
#include "cause/clues.h"
#include "cause/exception.h"
#include "journal/record.h"

/* It owns its exceptions, and otherwise borrows from the record and the output. */
typedef struct Facts {
    View message, printed, notes, stacks;
    View signal;          /* that ended its last bad attempt */
    Optional exit_status; /* likewise */
    bool has_ended, has_hung, is_stuck;
    Exception exception;
    Exception replaced; /* the test's own, if a child's took its place. Clues may borrow from it */
    bool is_unclear;    /* it has no exception, or one that does not say what went wrong */
    Clues clues;
    Culprit child;
    bool has_exited_silently; /* that child had no exception, and the others only saw it go */
    View deciding_signal;     /* that explains the failure, if one does */
} Facts;

/* Fills in a zeroed Facts. */
void facts_gather(Facts *facts, const Record *failure, View output);

#endif
