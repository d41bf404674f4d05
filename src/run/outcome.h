/* Who is to blame for the way that a worker's span ended, and putting that on record:
 * an attempt for a test, a listing for a file, an incident for neither. For worker.c. */
#ifndef OUTLAST_RUN_OUTCOME_H
#define OUTLAST_RUN_OUTCOME_H

#include "run/worker.h"

/* The agent of a listing batch said what it collected. That batch is then done. */
void outcome_listed(Worker *worker, const Record *collected);

/* The worker died, hung or failed before its first test. */
void outcome_failed_start(Worker *worker);

/* What a worker does after an attempt. */
typedef enum Sequel { SEQUEL_GO_ON, SEQUEL_WAIT, SEQUEL_RETIRE } Sequel;

/* The agent finished the current task. A worker that is not `fit` always retires. */
Sequel outcome_finished(Worker *worker, bool fit);

/* The worker died or hung between two tests. */
void outcome_died_idle(Worker *worker);

/* The worker died or hung after it was granted the current task. */
void outcome_died_testing(Worker *worker);

/* The current task was cut short for `reason`, and will run again with no retry spent. */
void outcome_abandoned(Worker *worker, const char *reason);

/* The worker is gone after being told to exit, cleanly or not. */
void outcome_exited(Worker *worker);

/* Something in the worker's tree outlived SIGKILL. */
void outcome_wedged(Worker *worker);

#endif
