/* Nodes by exact ID. They are spread over shards by their hashes, so that threads can fill
 * different shards at once. A node never moves. A zeroed Nodes is empty. */
#ifndef OUTLAST_MERGE_NODES_H
#define OUTLAST_MERGE_NODES_H

#include "base/arena.h"
#include "journal/result.h"
#include "merge/earlier.h"
#include "merge/rule.h"

enum { NODES_SHARDS = 32 };

/* Which of up to 64 sources have a node, a bit for each, so that each counts it once. */
typedef struct Presence {
    uint64_t planned, completed, settled;
    size_t group; /* which group of 64 sources */
} Presence;

typedef struct Node {
    bool planned; /* in the latest plan of its suite */
    bool dropped; /* a file's own entry, which is outdated */
    bool exposed; /* it had attempts that did not pass, each with other processes alive */
    Result result;
    const Origin *origin;   /* or NULL */
    char *output;           /* the file with its last bad attempt's output, within its source */
    char *log;              /* or the output itself, from a source that is not a run */
    Earlier *earlier;       /* or NULL */
    struct Node **variants; /* an array, while merging: see reduce.c */

    /* From a journal. */
    const Origin *build;       /* of its latest plan */
    struct Node *next_planned; /* so most likely next in the records too; or NULL */
    double open_since;         /* when an attempt began that has no end in the journal, or 0 */
    long open_launch;          /* that attempt's launch */
    char *open_gpu;            /* its GPU */
    int open_serial;           /* and its worker's number in that launch */
    bool suspect;              /* one of several tests that may have crashed the host */
    bool unsettled; /* its last attempt was journaled, but the result after it was torn */

    /* From a merge. A losing record touches only these fields and the ID, so they are adjacent. */
    Rank rank;
    Place first_seen;
    Presence presence;
    char id[];
} Node;

typedef struct Key {
    const char *id;
    size_t length;
    uint64_t hash;
} Key;

typedef struct Shard {
    struct Slot *slots; /* open addressing, at most half full */
    size_t slot_count;
    Node **nodes; /* an array, oldest first */
} Shard;

typedef struct Nodes {
    Shard shards[NODES_SHARDS];
    Arena arena;
} Nodes;

Key nodes_key(const char *id);
size_t nodes_shard_of(const Key *key);

/* NULL if there is none. */
Node *nodes_find(const Nodes *nodes, const Key *key);

/* Adds a zeroed node, which must not be there yet. */
Node *nodes_add(Nodes *nodes, const Key *key);

/* These start the two memory loads that nodes_find waits for. Calling each for many keys in turn
 * lets the waits overlap. */
void nodes_prefetch_slot(const Nodes *nodes, const Key *key);
void nodes_prefetch_node(const Nodes *nodes, const Key *key);

/* Starts loading a node. GCC drops a call to a function that only prefetches, unless it must inline
 * it. */
__attribute__((always_inline)) static inline void nodes_prefetch(const Node *node)
{
    __builtin_prefetch(node);
    __builtin_prefetch(&node->result.signature);
    __builtin_prefetch(&node->origin);
    __builtin_prefetch(node->id);
}

/* For a loop over an array of nodes, which are scattered in memory: prefetches a later node. */
__attribute__((always_inline)) static inline void nodes_prefetch_ahead(Node *const *nodes,
                                                                       size_t position)
{
    enum { AHEAD = 16 };
    if (position + AHEAD < arrlenu(nodes))
        nodes_prefetch(nodes[position + AHEAD]);
}

void nodes_free(Nodes *nodes);

#endif
