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
} Presence;

/* What most nodes lack. */
typedef struct NodeExtra {
    char *output;           /* the file with its last bad attempt's output, within its source */
    char *log;              /* or the output itself, from a source that is not a run */
    const char *failed_on;  /* the GPU of that attempt; from memory_intern */
    Earlier *earlier;       /* or NULL */
    struct Node **variants; /* an array, while merging: see reduce.c */
} NodeExtra;

/* It is small, since a run can have millions. */
typedef struct Node {
    bool planned : 1;   /* in the latest plan of its suite */
    bool dropped : 1;   /* a file's own entry, which is outdated */
    bool exposed : 1;   /* it had attempts that did not pass, each with other processes alive */
    bool suspect : 1;   /* one of several tests that may have crashed the host */
    bool unsettled : 1; /* its last attempt was journaled, but the result after it was torn */
    uint32_t open;      /* its position in its table's open attempts, from 1; or 0 */
    Result result;
    const Origin *origin; /* or NULL */
    NodeExtra *extra;     /* or NULL */
    union {
        struct {                       /* in a journal's table */
            const Origin *build;       /* of its latest plan */
            struct Node *next_planned; /* so most likely next in the records too; or NULL */
        };
        struct { /* in a merge's */
            Place first_seen;
            size_t group; /* which group of 64 sources its Presence is for */
        };
    };
    char id[];
} Node;

/* In a merge, this is just before each node in memory. */
typedef struct Standing {
    Rank rank;
    Presence presence;
} Standing;

static inline Standing *nodes_standing(const Node *node)
{
    return (Standing *)node - 1;
}

static inline const NodeExtra *nodes_extra(const Node *node)
{
    static const NodeExtra none;
    return node->extra ? node->extra : &none;
}

/* The same, to be changed. */
NodeExtra *nodes_edit(Node *node);

/* These take a copy. Setting NULL needs no NodeExtra. */
void nodes_set_output(Node *node, const char *output);
void nodes_set_log(Node *node, const char *log);
void nodes_set_failed_on(Node *node, const char *gpu);

/* As earlier_note, on the node's own. */
void nodes_note_result(Node *node, const Record *result, const Origin *origin);

/* Frees what a node owns. */
void nodes_clear(Node *node);

typedef struct Key {
    const char *id;
    size_t length;
    uint64_t hash;
} Key;

typedef struct Shard {
    uint64_t *slots; /* open addressing, at most three quarters full */
    size_t slot_count;
    Node **nodes; /* an array, oldest first */
} Shard;

typedef struct Nodes {
    Shard shards[NODES_SHARDS];
    Arena arena;
    bool is_merge; /* each node has a Standing. Set it before adding any */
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
