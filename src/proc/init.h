/* Running as a container's first process. Linux drops every signal that process 1 has no handler
 * for, so `docker stop` and Ctrl-C would not end a report or a watch. Process 1 also inherits every
 * orphan in the container, which a run would mistake for its own. */
#ifndef OUTLAST_PROC_INIT_H
#define OUTLAST_PROC_INIT_H

/* In process 1, this forks and returns in the child. The parent forwards signals to the child,
 * reaps orphans, and exits with the child's status. Call it before any thread is started. */
void init_fork_if_pid_1(void);

#endif
