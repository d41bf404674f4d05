/* Which standbys there should be: for each worker in use, those that its retries and the rest of
 * its batch will need, and those for the queued batches that will follow it. For the pool. */
#ifndef OUTLAST_RUN_DEMAND_H
#define OUTLAST_RUN_DEMAND_H

#include "run/run.h"

/* For one standby. */
typedef struct Demand {
    WorkerSpec *spec;
    Device *const *devices; /* an array, borrowed from a worker */
    size_t rank;            /* among that worker's wishes, from 0 for the most pressing */
} Demand;

/* At most the pool's limit for each worker, in order of rank. The caller frees the array. */
Demand *demand_list(const Run *run);

#endif
