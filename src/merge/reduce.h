/* Where the results of all sources meet: one table that many threads enter results into, and that
 * keeps each node's winner. */
#ifndef OUTLAST_MERGE_REDUCE_H
#define OUTLAST_MERGE_REDUCE_H

#include "merge/source.h"

enum {
    REDUCE_BATCH = 320, /* entries at a time, so that each lock is taken for many */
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

/* A source, as it takes part in a wave. */
typedef struct ReduceInput {
    Source *source;
    uint64_t bit;
} ReduceInput;

/* It borrows all that it points to. */
typedef struct Entry {
    const Record *result;
    size_t position;        /* within its source */
    const char *output;     /* as in a Node */
    const Earlier *earlier; /* likewise */
} Entry;

void reduce_open(Reducer *reducer, Table *table, Precedence precedence);

/* Enters up to CONTEST_BATCH results. Any thread can call this. Other tools' IDs get their aliases.
 */
void reduce_add(Reducer *reducer, const ReduceInput *input, const Entry *entries, size_t count);

/* The same for all of a table. */
void reduce_add_table(Reducer *reducer, const ReduceInput *input, const Table *table);

/* Lists the nodes in their suites, in the order in which the sources first name them. More can be
 * entered afterwards. */
void reduce_sort(Reducer *reducer);

/* After the last: gives each node its final result, and drops files' own results that no longer
 * stand. Returns how many of those are not the latest,
 * because that is of another architecture or program. */
long reduce_finish(Reducer *reducer);

void reduce_close(Reducer *reducer);

#endif
