/* Choosing what idle slots do next. */
#ifndef OUTLAST_RUN_SCHEDULE_H
#define OUTLAST_RUN_SCHEDULE_H

#include "run/run.h"

/* Wakes workers and starts new workers until `run->jobs` are active, refills the pool, and starts
 * the helpers that are due. A new worker's batch comes from the queue or, if no queued batch can
 * start, from the busiest worker. Queued batches that can never run are recorded as missed. */
void schedule_fill(Run *run);

#endif
