/* Choosing what idle slots do next. */
#ifndef OUTLAST_RUN_SCHEDULE_H
#define OUTLAST_RUN_SCHEDULE_H

#include "run/run.h"

/* Wakes workers and starts new ones, up to `run->jobs` at work, tends the pool, and starts the
 * errands that are due. A new worker's batch comes from the queue or, when that has none for it,
 * from the busiest worker. Queued batches that can never run are recorded as missed. */
void schedule_fill(Run *run);

#endif
