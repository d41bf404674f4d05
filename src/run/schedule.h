/* Choosing what an idle slot does next. */
#ifndef OUTLAST_RUN_SCHEDULE_H
#define OUTLAST_RUN_SCHEDULE_H

#include "run/worker.h"

/* The batch to start beside the array `workers`, or NULL. It comes from the queue or, when that
 * is empty, from the busiest worker. Queued batches that can never run are recorded as missed. */
Batch *schedule_next(Run *run, Worker **workers);

#endif
