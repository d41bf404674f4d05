/* What a tree of processes has used, and what the machine still has available. */
#ifndef OUTLAST_PROC_USAGE_H
#define OUTLAST_PROC_USAGE_H

#include <sys/types.h>

typedef struct Usage {
    double cpu;    /* seconds, of live processes and the children that they reaped */
    double queued; /* the longest that any one process was kept waiting for a CPU */
    double bytes;  /* resident now. Shared pages count once for each process */
} Usage;

/* Of the descendants of `root`. It reads only their own part of /proc, so it is cheap. */
Usage usage_below(pid_t root);

/* The CPUs that this process may run on, or its cgroups' quota if that is less. */
double usage_cores(void);

/* Memory that is available without swapping, and within this process's cgroup limits. */
double usage_free_bytes(void);

#endif
