/* Monitors the kernel log, and workers' threads that are stuck in the kernel. For supervisor.c. */
#ifndef OUTLAST_RUN_MONITOR_H
#define OUTLAST_RUN_MONITOR_H

#include "run/run.h"

typedef struct Monitor {
    KernelLog log;
    double next_check;
} Monitor;

void monitor_open(Monitor *monitor);

/* Adds new lines to the output of the workers that they concern. Call it before reading the
 * workers' messages, so that a line joins the attempt during which it came. */
void monitor_read_log(Monitor *monitor, Run *run);

/* Periodically, terminates each worker that has had a thread in state D for `timeouts.stuck`. */
void monitor_find_stuck(Monitor *monitor, Run *run);

void monitor_close(Monitor *monitor);

#endif
