/* What a tree of processes has used, and what the machine has left to give. */
#ifndef OUTLAST_PROC_USAGE_H
#define OUTLAST_PROC_USAGE_H

#include <sys/types.h>

typedef struct Usage {
    double cpu;    /* seconds, of the living and of the children that they have reaped */
    double queued; /* the longest that any one process was kept waiting for a CPU */
    double bytes;  /* resident now. Shared pages count once for each process */
} Usage;

/* Of the descendants of `root`. It reads only their own part of /proc, so it is cheap. */
Usage usage_below(pid_t root);

/* The CPUs that this process may run on, or its cgroups' quota if that is less. */
double usage_cores(void);

/* Memory that can be had without swapping, and within its cgroups' limits. */
double usage_free_bytes(void);

#endif
