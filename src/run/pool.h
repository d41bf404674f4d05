/* Standbys: workers that start and collect ahead of need, so that a batch can begin at once.
 *
 * A standby is a worker with no batch. It is pinned to its devices like any other, but takes no job
 * and is not counted as using them. wish.h says which there should be, and headroom.h whether the
 * machine can bear another. */
#ifndef OUTLAST_RUN_POOL_H
#define OUTLAST_RUN_POOL_H

#include "run/worker.h"

void pool_open(Run *run, double retries);

/* Starts and discards standbys, if anything has changed or some time has passed. */
void pool_tend(Run *run);

/* The standby that can take the batch soonest, or NULL if none can take it now. */
Worker *pool_find(const Run *run, const Batch *batch);

/* Whether the worker is a standby that has collected, and is not on its way out. */
bool pool_is_ready(const Worker *worker);

/* How many standbys are alive on any of the array `devices`. */
size_t pool_count_on(const Run *run, Device *const *devices);

/* Discards those, except `spared`, which can be NULL. Returns whether they are all gone. */
bool pool_clear(Run *run, Device *const *devices, const Worker *spared);

/* Whether a worker that has listed its file may stay. */
bool pool_can_keep(const Worker *worker);

/* What the pool learns from. The worker has collected; has made an attempt of its current task; or
 * has gone wrong as a standby or beside one. */
void pool_note_start(Worker *worker);
void pool_note_attempt(Worker *worker, const Record *attempt);
void pool_note_mishap(Worker *worker);

#endif
