/* The descendants of this process, found through /proc. Only a subreaper keeps all of them:
 * anybody else loses a daemon to init. */
#ifndef OUTLAST_PROC_TREE_H
#define OUTLAST_PROC_TREE_H

#include <stddef.h>
#include <sys/types.h>

/* Every descendant, zombies too, less those in the array `spared` and their descendants.
 * Parents come before their children. The caller frees the array. */
pid_t *tree_descendants(const pid_t *spared);

/* Sends `number` to each of tree_descendants(spared). Returns how many there were. */
size_t tree_signal(int number, const pid_t *spared);

/* Kills and reaps each of tree_descendants(spared). Gives up after a tenth of a second. */
void tree_sweep(const pid_t *spared);

#endif
