/* What became of a test's child processes, as the agent and the keeper note it in the output:
 *
 *   process 12 is rank 1, named 'Process-2'
 *   process 13 is child 0
 *   process 12 raised the exception
 *   process 12 died of SIGSEGV
 *   process 12 exited with status 10
 *   Python stacks of process 12 (python):
 *   Native stacks of process 12 (python):
 */
#ifndef OUTLAST_CAUSE_CHILDREN_H
#define OUTLAST_CAUSE_CHILDREN_H

#include "cause/stack.h"

#include <stdint.h>

/* The titles of the notes that follow an attempt's output. */
#define CHILDREN_NOTE "child processes"
#define CHILDREN_STACKS_NOTE "stacks at the deadline"

typedef struct Culprit {
    int rank;         /* or LINE_NO_RANK: the test's own process, or none */
    View signal;      /* that ended it, if one did */
    View exit_status; /* otherwise, if it has ended */
    int raiser;       /* the rank whose exception the test has, or LINE_NO_RANK */
} Culprit;

/* The child that went wrong first. `peers` has a bit for each rank that only saw another go
 * away. */
Culprit children_first_to_end(View notes, uint64_t peers);

/* The rank of the process that multiprocessing gave this name, or LINE_NO_RANK. */
int children_rank_named(View notes, View name);

/* Where a test hung: in the first of its processes that is not waiting for another. `stacks` begins
 * with those of the test's own process. */
Top children_hang(View notes, View stacks, int *rank);

/* The same from the stacks that PyTorch's multi-process tests print at their own deadline. */
Top children_hang_in_output(View output, int *rank);

#endif
