/* What the names of some tests have in common, such as "bfloat16". */
#ifndef OUTLAST_MERGE_PARAMETERS_H
#define OUTLAST_MERGE_PARAMETERS_H

#include "merge/table.h"

/* The words that are in the last part of every ID in the array `nodes`, and in at most half of
 * the tests that passed in the first node's file. If none passed, some test there must lack the
 * word. Returns an array, for memory_free_strings. */
char **parameters_shared(Table *table, Node *const *nodes);

/* A test that passed, and whose name differs from another's in one word. */
typedef struct Neighbour {
    const Node *node;
    const char *word; /* of the other test's name, which this one lacks. It has no final NUL */
    size_t length;
} Neighbour;

/* Returns an array, in the order of the file. */
Neighbour *parameters_neighbours(Table *table, const Node *node);

#endif
