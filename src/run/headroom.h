/* Whether the machine has resources for another standby, without slowing the tests. */
#ifndef OUTLAST_RUN_HEADROOM_H
#define OUTLAST_RUN_HEADROOM_H

#include "run/worker.h"

/* Brings the workers' loads and the free memory up to date, at most once a second. */
void headroom_measure(Run *run);

/* The cost of a start with this spec or, before that is measured, of the last start with any
 * spec. */
Cost headroom_cost(const Run *run, const WorkerSpec *spec);

/* Whether there is spare CPU time to start a worker with this spec now. */
bool headroom_has_cpu(const Run *run, const WorkerSpec *spec);

/* Whether there are spare memory and descriptors for one more standby with this spec. */
bool headroom_has_memory(const Run *run, const WorkerSpec *spec);

/* Whether memory is so low that standbys should be discarded. */
bool headroom_is_memory_low(const Run *run);

#endif
