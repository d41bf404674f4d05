/* What the names of some tests have in common, such as "bfloat16". */
#ifndef OUTLAST_MERGE_PARAMETERS_H
#define OUTLAST_MERGE_PARAMETERS_H

#include "merge/table.h"

/* The words that are in the last part of every ID in the array `nodes`, and in at most half of
 * the tests that passed in the first node's file. If none passed, some test there must lack the
 * word. Returns an array, for memory_free_strings. */
char **parameters_shared(Table *table, Node *const *nodes);

#endif
