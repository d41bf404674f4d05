/* Which standbys there should be: for each worker in use, those that its retries and the rest of
 * its batch will need, and those for the queued batches that will follow it. For the pool. */
#ifndef OUTLAST_RUN_WISH_H
#define OUTLAST_RUN_WISH_H

#include "run/run.h"

/* For one standby. */
typedef struct Wish {
    Recipe *recipe;
    Device *const *devices; /* an array, borrowed from a worker */
    size_t rank;            /* among that worker's wishes, from 0 for the most pressing */
} Wish;

/* At most the pool's limit for each worker, in order of rank. The caller frees the array. */
Wish *wish_list(const Run *run);

#endif
