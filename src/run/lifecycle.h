/* One process of the agent, taking one batch through these states:
 *
 *     STARTING --collected--> TESTING --nothing more to grant--> EXITING --> GONE
 *         |                      ^
 *         +--> STANDBY --> WAKING
 *
 * One that has no batch when it has collected is a STANDBY until it is given one: see pool.h. A
 * worker that is kept after a bad attempt is WAITING while a fresh one makes the retry, so that
 * tests still complete in their order. One whose GPU is being checked is PAUSED. In each state it
 * can send a message, pass its deadline, or be gone. What remains of the batch when the worker is
 * gone returns to the front of the queue. */
#ifndef OUTLAST_RUN_LIFECYCLE_H
#define OUTLAST_RUN_LIFECYCLE_H

#include "run/worker.h"

/* Takes the array `devices` and the batch, if any, and joins `run->workers`. If no process can be
 * made, that is a failed start: it requeues the batch. */
void lifecycle_start(Run *run, WorkerSpec *spec, Batch *batch, Device **devices);

/* Gives a batch to a standby, which may still be starting. */
void lifecycle_assign(Worker *worker, Batch *batch);

/* Lets a waiting worker go on, if its wait is over. Returns whether it did. */
bool lifecycle_resume(Worker *worker);

/* Lets a paused worker go on, if its devices are open again. */
void lifecycle_unpause(Worker *worker);

/* Has a test begin that was waiting for the disk, if that wait is over. */
void lifecycle_begin_test(Worker *worker);

/* Acts on whatever has happened. `watched` is what poll made of worker_watch's entries.
 * Returns true on the call in which the worker becomes GONE. */
bool lifecycle_advance(Worker *worker, const struct pollfd *watched);

Activity lifecycle_activity(const Worker *worker);

/* Requeues what remains of the batch, unless that is a spoilt trial. */
void lifecycle_free(Worker *worker);

#endif
