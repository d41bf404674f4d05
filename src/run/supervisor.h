/* The supervisor: one event loop that runs queued batches on workers, owns every deadline, and
 * journals what happens. It never blocks on a child or a disk. There is at most one in a process,
 * since it takes over SIGINT, SIGTERM and SIGHUP from supervisor_open until supervisor_close. */
#ifndef OUTLAST_RUN_SUPERVISOR_H
#define OUTLAST_RUN_SUPERVISOR_H

#include "run/helper.h"
#include "run/timesheet.h"

typedef struct Supervisor Supervisor;

/* NULL on failure. */
Supervisor *supervisor_open(const Settings *settings, Error *error);

/* A zeroed recipe for the caller to fill with owned strings. It lasts as long as the supervisor. */
WorkerSpec *supervisor_new_spec(Supervisor *supervisor);

/* Likewise a device. There must be at least one before any batch can run. Its `state` can be set to
 * ready or held, and its `token` changed, at any time. */
Device *supervisor_new_device(Supervisor *supervisor);

/* Likewise an errand, which is sent on the loop's next turn, even after a stop. */
Helper *supervisor_new_helper(Supervisor *supervisor);

/* Takes the batch, and queues it last. */
void supervisor_add(Supervisor *supervisor, Batch *batch);

/* Works through the queue, `jobs` workers at a time, until it is empty or the run is stopped or
 * interrupted, and no errand is left to wait for, nor any worker but standbys. A held device is
 * waited for. It can be called again with further batches. Fails if the run folder could not be
 * written. */
bool supervisor_run(Supervisor *supervisor, size_t jobs, Hooks hooks, Error *error);

/* Starts no further test of the suite: they become missed, with `why` as their message. */
void supervisor_defer(Supervisor *supervisor, const char *suite, const char *why);

/* Starts no further test. Those in progress go on to their verdicts. */
void supervisor_stop(Supervisor *supervisor);

/* Has every worker replaced: now, or after the test that it is in. */
void supervisor_drain(Supervisor *supervisor);

/* The same for those that are past their start, so that each has made some progress. */
void supervisor_drain_started(Supervisor *supervisor);

/* From now on standbys are started as they are needed, and discarded when they are not. Call it
 * once the batches that they are for have been added. `retries` is how many a failure is likely to
 * get. */
void supervisor_open_pool(Supervisor *supervisor, double retries);

/* Ends all standbys, and starts no more. */
void supervisor_close_pool(Supervisor *supervisor);

/* Ends those that there are now on one device or, if that is NULL, on any. */
void supervisor_discard_standbys(Supervisor *supervisor, Device *device);

/* Has supervisor_run wait for the errands that are in the background, which get `seconds` more. */
void supervisor_await_helpers(Supervisor *supervisor, double seconds);

/* Takes a device out of use. Tests in progress on it are cut short, and so end as doubted. */
void supervisor_retire(Supervisor *supervisor, Device *device);

/* Answers the `hear` hook, about the attempt of the worker with that name. */
void supervisor_resolve(Supervisor *supervisor, const char *worker_name, Resolution resolution);

/* The signal that interrupted the run, or 0. */
int supervisor_interruption(const Supervisor *supervisor);

Timesheet supervisor_timesheet(const Supervisor *supervisor);

/* For whatever else must be written while tests run. These two need a journal. */
Saver *supervisor_saver(const Supervisor *supervisor);
long long supervisor_free_bytes(const Supervisor *supervisor);

const Shortage *supervisor_shortage(const Supervisor *supervisor);

/* Within the `decide` hook: what that attempt printed. Otherwise NULL. */
const Capture *supervisor_deciding_output(const Supervisor *supervisor);

void supervisor_close(Supervisor *supervisor);

#endif
