/* Standbys: workers that start and collect in advance, so that a batch can begin at once. A standby
 * is a worker with no batch. It is pinned to its devices like any worker, but takes no job and does
 * not count as using them. This file finds, counts and discards standbys. refill.h starts them. */
#ifndef OUTLAST_RUN_POOL_H
#define OUTLAST_RUN_POOL_H

#include "run/worker.h"

void pool_open(Run *run, double retries);

/* The standby that can take the batch soonest, or NULL if none can take it now. */
Worker *pool_find(const Run *run, const Batch *batch);

/* Whether the worker is a standby that has collected, and is not being terminated. */
bool pool_is_ready(const Worker *worker);

/* Whether the worker is a standby that is ready or is still starting. */
bool pool_is_available(const Worker *worker);

bool pool_can_assign(const Worker *worker, const Batch *batch);
bool pool_is_standby_on(const Worker *worker, Device *const *devices);

/* Whether a standby may start or stay on these devices. */
bool pool_is_allowed_on(const Run *run, Device *const *devices);

/* Whether the devices already have `each` standbys for each of their jobs. */
bool pool_is_full(const Run *run, Device *const *devices, size_t each);

/* How many standbys are alive on any of the array `devices`. */
size_t pool_count_on(const Run *run, Device *const *devices);

/* Discards the standbys on those devices, except `spared`, which can be NULL. Returns whether they
 * are all gone. */
bool pool_clear(Run *run, Device *const *devices, const Worker *spared);

/* Whether a worker that has listed its file may become a standby. */
bool pool_can_keep(const Worker *worker);

/* These update the pool's statistics when the worker has collected, has made an attempt of its
 * current task, or has failed as a standby or beside a standby. */
void pool_note_start(Worker *worker);
void pool_note_attempt(Worker *worker, const Record *attempt);
void pool_note_mishap(Worker *worker);

#endif
