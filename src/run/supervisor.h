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

/* A zeroed spec for the caller to fill with owned strings. It lasts as long as the supervisor. */
WorkerSpec *supervisor_new_spec(Supervisor *supervisor);

/* The same for a device. There must be at least one before any batch can run. Its `state` can be
 * set to ready or held, and its `token` changed, at any time. */
Device *supervisor_new_device(Supervisor *supervisor);

/* The same for a helper, which starts on the loop's next iteration, even after a stop. */
Helper *supervisor_new_helper(Supervisor *supervisor);

/* Gives the tests of a target another timeout than the run's. Call it once for each target. */
void supervisor_set_timeout(Supervisor *supervisor, const char *target, double seconds);

/* Takes the batch, and queues it last. */
void supervisor_add(Supervisor *supervisor, Batch *batch);

/* Runs the queue, `jobs` workers at a time. Returns when the queue is empty or the run is stopped
 * or interrupted, and only standbys and background helpers are left. It waits for a held device. It
 * can be called again with more batches. Fails if the run folder could not be written. */
bool supervisor_run(Supervisor *supervisor, size_t jobs, Hooks hooks, Error *error);

/* Starts no further test of the suite: they become missed, with `why` as their message. */
void supervisor_defer(Supervisor *supervisor, const char *suite, const char *why);

/* Starts no further test. Running tests continue to their verdicts. */
void supervisor_stop(Supervisor *supervisor);

/* Replaces every worker: now, or after its current test. */
void supervisor_drain(Supervisor *supervisor);

/* The same, but only for workers that have finished starting, so that each makes some progress. */
void supervisor_drain_started(Supervisor *supervisor);

/* From now on standbys are started as they are needed, and discarded when they are not. Call it
 * once their batches have been added. `retries` is the expected number of retries for a failure. */
void supervisor_open_pool(Supervisor *supervisor, double retries);

/* Ends all standbys, and starts no more. */
void supervisor_close_pool(Supervisor *supervisor);

/* Discards the current standbys on one device or, if `device` is NULL, on all devices. */
void supervisor_discard_standbys(Supervisor *supervisor, Device *device);

/* Makes supervisor_run wait for the background helpers, which get `seconds` more. */
void supervisor_await_helpers(Supervisor *supervisor, double seconds);

/* Changes a device's health. Tests that are running on a lost GPU are stopped, and become pending
 * attempts. Tests on the CPU are left to finish. */
void supervisor_health_event(Supervisor *supervisor, Device *device, HealthEvent event);

/* Resolves the pending attempt of the named worker. This answers the `on_pending_attempt` hook. */
void supervisor_resolve(Supervisor *supervisor, const char *worker_name, Resolution resolution);

/* The signal that interrupted the run, or 0. */
int supervisor_interruption(const Supervisor *supervisor);

Timesheet supervisor_timesheet(const Supervisor *supervisor);

/* For other files that must be written while tests run. These two need a journal. */
Saver *supervisor_saver(const Supervisor *supervisor);
long long supervisor_free_bytes(const Supervisor *supervisor);

const Shortage *supervisor_shortage(const Supervisor *supervisor);

/* During the `decide` hook: the output of that attempt. Otherwise NULL. */
const Capture *supervisor_deciding_output(const Supervisor *supervisor);

void supervisor_close(Supervisor *supervisor);

#endif
