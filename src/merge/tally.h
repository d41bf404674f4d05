/* Counting results. */
#ifndef OUTLAST_MERGE_TALLY_H
#define OUTLAST_MERGE_TALLY_H

#include "merge/nodes.h"

/* A zeroed Tally has counted nothing. */
typedef struct Tally {
    long total;
    long states[STATE_COUNT];
    long flaky;
    long bad;       /* see record_state_is_bad */
    long pending;   /* of the missed */
    long restarts;  /* attempts after a test's first */
    long recovered; /* tests that passed on retry */
    double seconds; /* of last attempts */
    double began;   /* the earliest of those, or 0 */
} Tally;

/* Whether a result has no verdict, for this reason. */
bool tally_is_missed_as(const Result *result, const char *reason);

/* Adds the results of an array of nodes. */
void tally_add(Tally *tally, Node *const *nodes);

/* Counts verdicts by origin: in `counts[0]` for no origin, and otherwise in `counts[position +
 * 1]`. */
void tally_verdicts_by_origin(Node *const *nodes, long *counts);

#endif
