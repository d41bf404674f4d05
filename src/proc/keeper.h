/* The keeper: a small process between the supervisor and each command that it runs.
 *
 * It is a subreaper, so daemons stay its descendants. It reports how the command ended, kills
 * whatever is left, and exits 0 once nothing is left. It also kills everything when the
 * supervisor's end of the control socket closes, which is how workers die with a supervisor that
 * was killed.
 *
 * It is this same binary, run as: KEEPER_NAME DESCRIPTORS FILE LINE DIRECTORY PROGRAM [ARGUMENT...]
 * DESCRIPTORS is the command's soft limit. If the supervisor dies first, the keeper adds LINE to
 * FILE once the tree is gone: that shows that the host did not crash. FILE can be empty.
 * See child.h for the supervisor's side. */
#ifndef OUTLAST_PROC_KEEPER_H
#define OUTLAST_PROC_KEEPER_H

#include <stdbool.h>

#define KEEPER_NAME "keeper"

/* The command's variables reach the keeper with this prefix, so that variables such as LD_PRELOAD
 * affect only the command. */
#define KEEPER_VARIABLE_PREFIX "+"

/* Lower descriptors are the command's. On this descriptor the supervisor sends SignalRequests, and
 * the keeper sends one int: the command's wait status. */
enum { KEEPER_CONTROL = 6 };

/* Sent before the status, or in place of it, if no process could be created for the command. */
enum { KEEPER_NO_PROCESS = -1 };

/* As a request's signal: write the stacks of the whole tree to KEEPER_STACKS. The keeper sends the
 * same number back once it has. */
enum { KEEPER_TREE_STACKS = -2, KEEPER_STACKS = 4 };

/* The command's exit status if it could not be run, as in a shell. */
enum { KEEPER_CANNOT_RUN = 127 };

typedef struct SignalRequest {
    int signal;
    int whole_tree; /* otherwise the command's own process only */
} SignalRequest;

int keeper_main(int count, char **arguments);

#endif
