/* Who is to blame for the way that a worker's span ended, and putting that on record:
 * an attempt for a test, a listing for a file, an incident for neither. For worker.c and hearing.c.
 */
#ifndef OUTLAST_RUN_OUTCOME_H
#define OUTLAST_RUN_OUTCOME_H

#include "run/worker.h"

/* Whether the hooks doubt that the worker had its GPU as it collected. It `falls_short` if it found
 * nothing, or not all of its batch. */
bool outcome_collection_needs_check(Worker *worker, const Record *collected, bool is_incomplete);

/* The agent of a listing batch said what it collected. That batch is then done. */
void outcome_listed(Worker *worker, const Record *collected);

/* The worker's start went wrong. Returns whether that was for want of processes or descriptors. It
 * then counts for nothing, and is made again later. */
bool outcome_is_shortage(Worker *worker, const Record *collected);

/* The worker's start went wrong. If it was a standby, or had one beside it, that might not have
 * happened otherwise: this then journals it, does not count it against the file, and returns true.
 * `collected` is what the agent said, if it got so far. */
bool outcome_blame_standbys(Worker *worker, const Record *collected);

/* The standbys beside a worker were discarded, since its start seemed to wait for one. */
void outcome_blocked(Worker *worker);

/* The worker died, hung or failed before its first test. */
void outcome_failed_start(Worker *worker);

/* What a worker does after an attempt. */
typedef enum NextStep { STEP_CONTINUE, STEP_WAIT, STEP_EXIT } NextStep;

/* The agent finished the current task. A worker that is `spent` always retires. */
NextStep outcome_finished(Worker *worker, const Record *finished);

/* The agent cannot give the current task a verdict, and says why. */
NextStep outcome_missed(Worker *worker, const Record *finished);

/* The worker died or hung between two tests. */
void outcome_died_idle(Worker *worker);

/* The worker died or hung after it was granted the current task. */
void outcome_died_testing(Worker *worker);

/* The current task was cut short for `reason`, and will run again with no retry spent. */
void outcome_abandoned(Worker *worker, const char *reason);

/* The worker is gone after being told to exit, cleanly or not. */
void outcome_exited(Worker *worker);

/* A thread that an earlier test had left stuck was the end of the worker. */
void outcome_stuck(Worker *worker);

/* Something in the worker's tree outlived SIGKILL. */
void outcome_wedged(Worker *worker);

/* Journals what the ruling makes of the attempt. */
void outcome_resolve_pending(Worker *worker);

#endif
