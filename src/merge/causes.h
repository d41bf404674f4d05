/* Gives the bad and flaky results of a table their causes, from their output, on every core. */
#ifndef OUTLAST_MERGE_CAUSES_H
#define OUTLAST_MERGE_CAUSES_H

#include "cause/cause.h"
#include "merge/table.h"

/* `nodes` is an array. So is `folders`, which has each source's run folder, or NULL for a source
 * whose output files cannot be opened by name. */
void causes_find_all(const Table *table, Node *const *nodes, char *const *folders,
                     const CauseRule *rules);

/* The same for one node, whose output the caller has read. It may hide secrets in `output`. */
void causes_find_one(Node *node, Buffer *output, const CauseRule *rules, Cause *scratch);

#endif
