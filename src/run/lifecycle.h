/* A worker's state machine. A worker takes one batch through these states:
 *
 *     STARTING --collected--> TESTING --nothing more to grant--> EXITING --> GONE
 *         |                      ^
 *         +--> STANDBY --> WAKING
 *
 * A worker that has collected and has no batch is a STANDBY until it gets a batch: see pool.h. A
 * worker that is kept after a bad attempt is WAITING while a new worker makes the retry, so that
 * tests still complete in their order. A worker whose GPU is being checked is PAUSED. In each state
 * it can send a message, pass its deadline, or be gone. What remains of the batch when the worker
 * is gone returns to the front of the queue. */
#ifndef OUTLAST_RUN_LIFECYCLE_H
#define OUTLAST_RUN_LIFECYCLE_H

#include "run/worker.h"

/* Takes the array `devices` and the batch, if any, and adds a worker to `run->workers`. If no
 * process can be created, that is a failed start, and the batch is requeued. */
void lifecycle_start(Run *run, WorkerSpec *spec, Batch *batch, Device **devices);

/* Gives a batch to a standby, which may still be starting. */
void lifecycle_assign(Worker *worker, Batch *batch);

/* Resumes a waiting worker, if its wait is over. Returns whether it did. */
bool lifecycle_resume(Worker *worker);

/* Resumes a paused worker, if its devices are open again. */
void lifecycle_unpause(Worker *worker);

/* Begins a test that was waiting for the disk, if that wait is over. */
void lifecycle_begin_test(Worker *worker);

/* Handles whatever has happened. `watched` has worker_watch's entries, after poll. Returns true on
 * the call in which the worker becomes GONE. */
bool lifecycle_advance(Worker *worker, const struct pollfd *watched);

Activity lifecycle_activity(const Worker *worker);

/* Requeues what remains of the batch, unless the batch is a partly done trial. */
void lifecycle_free(Worker *worker);

#endif
