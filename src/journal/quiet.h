/* Leaves out the records that no built-in rule needs when it is replayed. A rule that counts only
 * failures must see the first good test after a failure on each GPU, which ends a streak. The good
 * tests after that only add to the totals. */
#ifndef OUTLAST_JOURNAL_QUIET_H
#define OUTLAST_JOURNAL_QUIET_H

#include "base/memory.h"
#include "journal/record.h"

/* A zeroed Quiet has seen no record. */
typedef struct Quiet {
    Position *gpus;           /* those whose last test was good */
    long counts[STATE_COUNT]; /* of the results that were left out; the caller resets these */
    double time;              /* of the last record that was left out */
} Quiet;

/* Whether the record is left out. */
bool quiet_absorbs(Quiet *quiet, const Record *record);

void quiet_free(Quiet *quiet);

#endif
