/* The Python stacks of another process, read from its memory. So it needs no help from that
 * process, which is not stopped or changed. It knows the 64-bit builds of CPython 3.9 to 3.14 that
 * have a GIL, and needs the permission to trace the process. A wedged process can block the caller.
 */
#ifndef OUTLAST_PROC_PYTHON_H
#define OUTLAST_PROC_PYTHON_H

#include "base/buffer.h"

#include <stdbool.h>
#include <sys/types.h>

/* Returns whether the process runs Python. If so, adds its threads to `out` as faulthandler prints
 * them, or a line that says why it cannot. */
bool python_add_stacks(pid_t pid, Buffer *out);

#endif
