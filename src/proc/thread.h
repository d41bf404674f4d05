/* Reading a thread's state, and detecting a thread that is stuck in the kernel. This reads only the
 * files that are safe for a wedged process: its `cmdline` and `environ` would block the reader too.
 * A wedged thread shows its state only under task/: its leader may appear as a zombie. */
#ifndef OUTLAST_PROC_THREAD_H
#define OUTLAST_PROC_THREAD_H

#include "base/buffer.h"

#include <stdbool.h>
#include <sys/types.h>

typedef struct Thread {
    pid_t process, id, parent;
    char name[16];
    char state; /* as ps shows it: D is a sleep that no signal ends */
    unsigned long long user_ticks;
    double stuck_since; /* set by thread_track_stuck */
} Thread;

/* Returns false if the thread is gone. A process's first thread has the process's own id. */
bool thread_read(Thread *thread, pid_t process, pid_t id);

/* The threads of each process in the array `processes`. The caller frees the array. */
Thread *thread_list(const pid_t *processes);

/* Adds text such as "python (pid 12, thread 14) in state D at fifo_open". */
void thread_describe(const Thread *thread, Buffer *out);

/* Sets the array `*stuck` to the threads of `processes` that are in state D. Each has the time
 * since which every call found it in that state with no new user CPU time. Returns the oldest, or
 * NULL. */
const Thread *thread_track_stuck(Thread **stuck, const pid_t *processes, double now);

#endif
