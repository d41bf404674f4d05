/* A helper process: a command that is not a worker, such as a probe, a health check or a recovery.
 * It runs under a keeper and a deadline on the supervisor's loop, and the hooks get its result. */
#ifndef OUTLAST_RUN_HELPER_H
#define OUTLAST_RUN_HELPER_H

#include "run/run.h"

struct Helper {
    /* The creator fills in these fields. */
    Command command;
    Device **devices; /* an array: all the devices that it sees */
    double timeout;
    bool alone;      /* it waits until no worker's process is left */
    bool essential;  /* the first interruption lets it finish */
    bool background; /* nothing waits for it, not even supervisor_run */
    bool repeatable; /* rerun it if it fails in a shortage: see shortage.h */
    bool shown;      /* its output also goes to our standard error */
    size_t kept;     /* bytes at each end of its output */

    long number;
    bool started;
    Child child;
    double began;
    bool timed_out, cancelled, hit_shortage;
    Capture capture;
    Buffer report;
    Buffer unshown; /* an incomplete line */
};

/* Starts the process. helper_advance reports any failure to start. */
void helper_start(Helper *helper, const Run *run);

/* Fills in CHILD_DESCRIPTORS entries to poll, and returns its next deadline. */
double helper_watch(const Helper *helper, struct pollfd *watched);

/* Handles whatever has happened. Returns true once the helper has finished. */
bool helper_advance(Helper *helper, Run *run);

void helper_cancel(Helper *helper, const Run *run);

/* Passes the helper's result to the hooks. */
void helper_report_exit(const Helper *helper, const Run *run);

/* How many of the run's helpers are not in the background. */
size_t helper_count_awaited(const Run *run);

void helper_free(Helper *helper);

#endif
