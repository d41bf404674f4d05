/* Counting results. */
#ifndef OUTLAST_MERGE_TALLY_H
#define OUTLAST_MERGE_TALLY_H

#include "merge/table.h"

typedef struct Tally {
    long total;
    long states[STATE_COUNT];
    long flaky;
    long bad;     /* a failure, or missed for any reason but being excluded */
    long pending; /* of the missed */
} Tally;

bool tally_is_bad(const Record *result);

/* Adds the suite's results to `tally`. */
void tally_suite(Tally *tally, const Table *table, const Suite *suite);

#endif
