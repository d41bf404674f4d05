/* A process's descendants, found through /proc. Only a subreaper keeps all of them: otherwise a
 * daemon becomes a child of init. */
#ifndef OUTLAST_PROC_TREE_H
#define OUTLAST_PROC_TREE_H

#include "proc/thread.h"

/* The first thread of every process. The caller frees the array. */
Thread *tree_scan(void);

/* Every descendant of `root`, zombies too, except the processes in the array `spared` and their
 * descendants. Parents come before their children. `scan` gives each process once. The caller frees
 * the array. */
pid_t *tree_below(Thread *scan, pid_t root, const pid_t *spared);

/* The same, with a new scan. */
pid_t *tree_descendants(pid_t root, const pid_t *spared);

bool tree_has_pid(const pid_t *pids, pid_t pid);

/* Describes the thread below `root` that most likely keeps the tree alive. */
void tree_describe_survivor(pid_t root, Buffer *out);

/* Sends `number` to each of this process's descendants. Returns how many there were. */
size_t tree_signal(int number, const pid_t *spared);

/* Kills and reaps the descendants. Gives up after 0.1 s, or after 5 s if they are running. */
void tree_sweep(const pid_t *spared);

#endif
