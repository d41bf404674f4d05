/* The stacks of a keeper's whole tree, for a test that has passed its deadline. cause/children.h
 * reads them. */
#ifndef OUTLAST_PROC_STACKS_H
#define OUTLAST_PROC_STACKS_H

#include <sys/types.h>

/* Writes to `out` which descendants have died unnoticed, the Python stacks of all but `command`,
 * which prints its own, and then native stacks if a debugger is in the folders of `search`. A
 * process that gets stuck in the kernel meanwhile can block this, so call it in a thread of its
 * own. */
void stacks_write(int out, pid_t command, const char *search);

#endif
