/* Reduces the results of all sources to one table. Many threads add results, and the table keeps
 * each node's winner. */
#ifndef OUTLAST_MERGE_REDUCE_H
#define OUTLAST_MERGE_REDUCE_H

#include "merge/source.h"

enum {
    REDUCE_BATCH = 320, /* entries at a time, so that each lock covers many */
    REDUCE_GROUP = 64,  /* sources at a time: see Presence */
};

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

/* It borrows all that it points to. */
typedef struct Entry {
    const Record *result;
    size_t position;        /* within its source */
    const char *output;     /* as in a Node */
    const Earlier *earlier; /* as in a Node */
} Entry;

void reduce_open(Reducer *reducer, Table *table, Precedence precedence);

/* Adds up to REDUCE_BATCH results. Any thread can call this. IDs from other tools get aliases. */
void reduce_add(Reducer *reducer, const ReduceInput *input, const Entry *entries, size_t count);

/* The same for a whole table. */
void reduce_add_table(Reducer *reducer, const ReduceInput *input, const Table *table);

/* Lists the nodes in their suites, in the order in which the sources first name them. More can be
 * added afterwards. */
void reduce_sort(Reducer *reducer);

/* Call this after the last result. Gives each node its final result, and drops files' own results
 * that are outdated. Returns how many nodes kept an older result, because the latest is from
 * another architecture or program. */
long reduce_finish(Reducer *reducer);

void reduce_close(Reducer *reducer);

#endif
