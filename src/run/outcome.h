/* Decides what is blamed for the way that a worker's span ended, and journals it: an attempt for a
 * test, a listing for a file, or an incident for neither. For lifecycle.c. */
#ifndef OUTLAST_RUN_OUTCOME_H
#define OUTLAST_RUN_OUTCOME_H

#include "run/worker.h"

/* Whether the hooks suspect that the worker had no working GPU while it collected. The collection
 * `is_incomplete` if it found no tests, or not all the tests of its batch. */
bool outcome_collection_needs_check(Worker *worker, const Record *collected, bool is_incomplete);

/* The agent of a listing batch has sent a part of its tests. */
void outcome_listed_piece(Worker *worker, const Record *piece);

/* The agent of a listing batch has reported its collection. The batch is then done. */
void outcome_listed(Worker *worker, const Record *collected);

/* The worker's start failed. Returns whether the cause was a shortage of processes or descriptors.
 * Such a start does not count, and is repeated later. */
bool outcome_is_shortage(Worker *worker, const Record *collected);

/* The worker's start failed. If the worker was a standby, or shared a device with a standby, that
 * may be the cause. This function then journals the failure, does not count it against the file,
 * and returns true. `collected` is the agent's message, or NULL. */
bool outcome_blame_standbys(Worker *worker, const Record *collected);

/* The standbys on a worker's devices were discarded, since they seemed to block its start. */
void outcome_blocked(Worker *worker);

/* The worker died, hung or failed before its first test. */
void outcome_failed_start(Worker *worker);

/* What a worker does after an attempt. */
typedef enum NextStep { STEP_CONTINUE, STEP_WAIT, STEP_EXIT } NextStep;

/* The agent finished the current task. A worker that is `spent` always exits. */
NextStep outcome_finished(Worker *worker, const Record *finished);

/* The agent cannot give the current task a verdict, and says why. */
NextStep outcome_missed(Worker *worker, const Record *finished);

/* The worker died or hung between two tests. */
void outcome_died_idle(Worker *worker);

/* The worker died or hung after it was granted the current task. */
void outcome_died_testing(Worker *worker);

/* The current task was stopped for `reason`. It will run again, and this uses no retry. */
void outcome_abandoned(Worker *worker, const char *reason);

/* The worker is gone after being told to exit, cleanly or not. */
void outcome_exited(Worker *worker);

/* The worker was terminated because an earlier test had left a thread stuck. */
void outcome_stuck(Worker *worker);

/* A process in the worker's tree survived SIGKILL. */
void outcome_wedged(Worker *worker);

/* Journals the pending attempt according to its resolution. */
void outcome_resolve_pending(Worker *worker);

#endif
