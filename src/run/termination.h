/* The ways in which the supervisor ends a worker before it is done. */
#ifndef OUTLAST_RUN_TERMINATION_H
#define OUTLAST_RUN_TERMINATION_H

#include "run/worker.h"

/* Between tests: has it tear down and exit. */
void termination_request_exit(Worker *worker);

/* Starts on the kill ladder at `rung`. The first reason for it is the one that counts. */
void termination_begin(Worker *worker, Termination termination, KillStage stage);

/* Its span has passed its deadline. */
void termination_on_timeout(Worker *worker);

/* Ends the worker from `rung` on. A test in progress is abandoned for `reason`, not blamed. */
void termination_cancel(Worker *worker, KillStage stage, const char *reason);

/* Has it start no further test. One that is starting or waiting goes at once. */
void termination_drain(Worker *worker);

/* The same, and cuts a test in progress short: its GPU is lost. */
void termination_on_gpu_lost(Worker *worker);

/* `oldest` is the thread of its tree that has been in state D longest. Ends it after `limit`. */
void termination_note_stuck(Worker *worker, const Thread *oldest, double limit);

#endif
