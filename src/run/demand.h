/* Pool demand: which standbys should exist. Each active worker needs standbys for its retries, for
 * the rest of its batch, and for the queued batches that will follow it. For refill.c. */
#ifndef OUTLAST_RUN_DEMAND_H
#define OUTLAST_RUN_DEMAND_H

#include "run/run.h"

/* A demand for one standby. */
typedef struct Demand {
    WorkerSpec *spec;
    Device *const *devices; /* an array, borrowed from a worker */
    size_t rank;            /* among that worker's demands; 0 is the most urgent */
} Demand;

/* At most the pool's limit for each worker, in order of rank. The caller frees the array. */
Demand *demand_list(const Run *run);

#endif
