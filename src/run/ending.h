/* The ways in which the supervisor ends a worker before it is done. */
#ifndef OUTLAST_RUN_ENDING_H
#define OUTLAST_RUN_ENDING_H

#include "run/worker.h"

/* Between tests: has it tear down and exit. */
void ending_request_exit(Worker *worker);

/* Starts on the kill ladder at `rung`. The first reason for it is the one that counts. */
void ending_begin(Worker *worker, Ending ending, Rung rung);

/* Its span has passed its deadline. */
void ending_overdue(Worker *worker);

/* Ends the worker from `rung` on. A test in progress is abandoned for `reason`, not blamed. */
void ending_dismiss(Worker *worker, Rung rung, const char *reason);

/* Has it start no further test. One that is starting or waiting goes at once. */
void ending_recall(Worker *worker);

/* The same, and cuts a test in progress short: its GPU is lost. */
void ending_evict(Worker *worker);

/* `oldest` is the thread of its tree that has been in state D longest. Ends it after `limit`. */
void ending_note_stuck(Worker *worker, const Thread *oldest, double limit);

#endif
