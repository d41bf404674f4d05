/* The limits on processes and descriptors. */
#ifndef OUTLAST_PROC_LIMITS_H
#define OUTLAST_PROC_LIMITS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>

/* Raises this process's soft limits on both to the hard limits. */
void limits_raise(void);

/* The soft limit on descriptors before limits_raise. Tests keep it, as they would under pytest. */
rlim_t limits_usual_descriptors(void);

/* How many children with `descriptors` each the hard limits leave room for: at least two. */
size_t limits_max_children(size_t descriptors);

/* Whether the machine, or this user or container, is nearly out of processes now. */
bool limits_are_near(void);

/* Whether an errno of a failed start says that something has run out. */
bool limits_is_shortage_errno(int number);

#endif
