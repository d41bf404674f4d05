/* The ways in which the supervisor stops a worker: by asking it to exit, or with signals. */
#ifndef OUTLAST_RUN_TERMINATION_H
#define OUTLAST_RUN_TERMINATION_H

#include "run/worker.h"

/* Between tests: tells the worker to tear down and exit. */
void termination_request_exit(Worker *worker);

/* Starts to terminate the worker at `stage`. Only the first reason is kept. */
void termination_begin(Worker *worker, Termination termination, KillStage stage);

/* Call this when the worker's span has passed its deadline. */
void termination_on_timeout(Worker *worker);

/* Terminates the worker, from `stage` on. A running test is abandoned for `reason`, not blamed. */
void termination_cancel(Worker *worker, KillStage stage, const char *reason);

/* Lets the worker start no further test. A worker that is starting or waiting stops at once. */
void termination_drain(Worker *worker);

/* Like termination_drain, and also stops a running test, because its GPU is lost. */
void termination_on_gpu_lost(Worker *worker);

/* `oldest` is the thread in the worker's tree that has been in state D longest. Terminates the
 * worker after `limit` seconds in that state. */
void termination_note_stuck(Worker *worker, const Thread *oldest, double limit);

#endif
