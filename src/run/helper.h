/* A command that is no worker: a probe, a health check, a recovery. It runs under a keeper and a
 * deadline on the supervisor's loop, and the hooks are told how it went. */
#ifndef OUTLAST_RUN_HELPER_H
#define OUTLAST_RUN_HELPER_H

#include "run/run.h"

struct Helper {
    /* For whoever sends it to fill in. */
    Command command;
    Device **devices; /* an array: all that it sees */
    double timeout;
    bool alone;      /* it waits until no worker's process is left */
    bool essential;  /* the first interruption lets it finish */
    bool background; /* nothing waits for it, not even the end of supervisor_run */
    bool repeatable; /* it can be run again, if it fails during a shortage: see shortage.h */
    bool shown;      /* what it prints goes to our standard error too */
    size_t kept;     /* bytes at each end of its output */

    long number;
    bool started;
    Child child;
    double began;
    bool timed_out, cancelled, hit_shortage;
    Capture capture;
    Buffer report;
    Buffer unshown; /* the start of a line */
};

/* Starts its process, or fails in a way that errand_advance then reports. */
void helper_start(Helper *helper, const Run *run);

/* Fills in CHILD_DESCRIPTORS entries to poll, and returns its next deadline. */
double helper_watch(const Helper *helper, struct pollfd *watched);

/* Acts on whatever has happened. Returns true once it is over. */
bool helper_advance(Helper *helper, Run *run);

void helper_cancel(Helper *helper, const Run *run);

/* Tells the hooks how it went. */
void helper_report_exit(const Helper *helper, const Run *run);

/* How many of the run's errands are not in the background. */
size_t helper_count_awaited(const Run *run);

void helper_free(Helper *helper);

#endif
