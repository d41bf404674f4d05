/* Which tests an experiment uses, and the order and GPU of their trials. Random choices come from a
 * hash of the seed, so a seed gives the same schedule on any machine and in any release. */
#ifndef OUTLAST_STATS_DESIGN_H
#define OUTLAST_STATS_DESIGN_H

#include <stddef.h>

typedef struct Design {
    const char **nodes; /* an array */
    long long seed;
    size_t arms, trials, gpus;
} Design;

/* One trial. Each member counts from 0. */
typedef struct Turn {
    size_t node, arm, trial, gpu;
} Turn;

/* Draws at most `most` of the nodes. Returns an array of their positions, in ascending order. */
size_t *design_sample(const Design *design, size_t most);

/* An array of all trials, in the order in which they are to start.
 *
 * A block is one trial of one test under every arm, in random order, on one GPU. So a drift or a
 * faulty GPU affects all arms equally, and an experiment that stops early is still balanced. Each
 * round has one block of every test, and each test moves to the next GPU in the next round. */
Turn *design_turns(const Design *design);

#endif
