/* The supervisor: one event loop that runs queued batches on workers, owns every deadline, and
 * journals what happens. It never blocks on a child. There is at most one in a process, since it
 * takes over SIGINT, SIGTERM and SIGHUP from supervisor_open until supervisor_close. */
#ifndef OUTLAST_RUN_SUPERVISOR_H
#define OUTLAST_RUN_SUPERVISOR_H

#include "run/run.h"

typedef struct Supervisor Supervisor;

/* NULL on failure. */
Supervisor *supervisor_open(const Settings *settings, Error *error);

/* A zeroed recipe for the caller to fill with owned strings. It lasts as long as the supervisor. */
Recipe *supervisor_new_recipe(Supervisor *supervisor);

/* Takes the batch, and queues it last. */
void supervisor_add(Supervisor *supervisor, Batch *batch);

/* Works through the queue, `jobs` workers at a time, until it is empty or the run is stopped or
 * interrupted. No worker is left when it returns. It can be called again with further batches.
 * Fails if the run folder could not be written. */
bool supervisor_run(Supervisor *supervisor, size_t jobs, Hooks hooks, Error *error);

/* Starts no further test of the suite: they become missed, with `why` as their message. */
void supervisor_defer(Supervisor *supervisor, const char *suite, const char *why);

/* Starts no further test. Those in progress go on to their verdicts. */
void supervisor_stop(Supervisor *supervisor);

/* The signal that interrupted the run, or 0. */
int supervisor_interruption(const Supervisor *supervisor);

void supervisor_close(Supervisor *supervisor);

#endif
