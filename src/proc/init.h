/* Being a container's first process. Linux keeps from that process every signal that it has no
 * handler for, so `docker stop` and Ctrl-C would not end a report or a watch. It is also handed
 * every orphan in the container, which a run would take for its own. */
#ifndef OUTLAST_PROC_INIT_H
#define OUTLAST_PROC_INIT_H

/* If this is process 1, it returns in a child. The parent passes signals on to that, reaps orphans,
 * and exits as it does. Call it before any thread is started. */
void init_fork_if_pid_1(void);

#endif
