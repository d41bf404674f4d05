/* Reduces the results of all sources to one table. Many threads add results, and the table keeps
 * each node's winner. */
#ifndef OUTLAST_MERGE_REDUCE_H
#define OUTLAST_MERGE_REDUCE_H

#include "merge/entries.h"
#include "merge/source.h"

enum { REDUCE_GROUP = 64 }; /* sources at a time: see Presence */

typedef struct Reducer {
    Table *table;
    Precedence precedence;
    bool across_architectures; /* a verdict may replace one from another architecture */
    size_t group;
    pthread_mutex_t shard_locks[NODES_SHARDS];
    pthread_mutex_t origin_lock;
} Reducer;

/* A source, and its bit within the current group of sources. */
typedef struct ReduceInput {
    Source *source;
    uint64_t bit;
} ReduceInput;

void reduce_open(Reducer *reducer, Table *table, Precedence precedence);

/* Adds up to ENTRIES_BATCH results. Any thread can call this. IDs from other tools get aliases. */
void reduce_add(Reducer *reducer, const ReduceInput *input, const Entry *entries, size_t count);

/* Lists the nodes in their suites, in the order in which the sources first name them. More can be
 * added afterwards. */
void reduce_sort(Reducer *reducer);

/* Call this after the last result. Gives each node its final result, and drops files' own results
 * that are outdated. Returns how many nodes kept an older result, because the latest is from
 * another architecture or program. */
long reduce_finish(Reducer *reducer);

void reduce_close(Reducer *reducer);

#endif
