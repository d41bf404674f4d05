/* Whether the machine can bear another standby without taking from the tests. For the pool. */
#ifndef OUTLAST_RUN_HEADROOM_H
#define OUTLAST_RUN_HEADROOM_H

#include "run/worker.h"

/* Brings the workers' loads and the free memory up to date, at most once a second. */
void headroom_measure(Run *run);

/* What a start of the recipe takes or, until one has been seen, what the last of any took. */
Cost headroom_cost(const Run *run, const WorkerSpec *spec);

/* Whether there is CPU time to spare for such a start now. */
bool headroom_has_cpu(const Run *run, const WorkerSpec *spec);

/* Whether there are memory and descriptors to spare for one more such standby. */
bool headroom_has_memory(const Run *run, const WorkerSpec *spec);

/* Whether memory has run so low that standbys should give some back. */
bool headroom_is_memory_low(const Run *run);

#endif
