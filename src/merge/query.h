/* Filtering and grouping results. A report does this for all results. */
#ifndef OUTLAST_MERGE_QUERY_H
#define OUTLAST_MERGE_QUERY_H

#include "base/memory.h"
#include "merge/nodes.h"

/* Each list of names ends with NULL, and follows its enum. */
typedef enum Kind {
    KIND_ANY,
    KIND_PLANNED, /* in the latest plan of its suite */
    KIND_EXPOSED, /* as in a Node */
    KIND_NOTABLE, /* of any kind below */
    KIND_FAILURE,
    KIND_FLAKY,
    KIND_TROUBLED, /* a failure, or flaky: it has a cause */
    KIND_NO_CAUSE, /* the same, but its cause has not been found yet */
    KIND_SKIPPED,
    KIND_MISSED,
    KIND_QUARANTINED,
    KIND_RESTARTED,
    KIND_KNOWN,
    KIND_ORDER_DEPENDENT,
    KIND_FAILED_EARLIER,
    KIND_PREDATES_CHANGE,
    KIND_SKIPPED_FILE,
} Kind;

extern const char *const query_kinds[];

typedef enum GroupKey {
    KEY_CAUSE,
    KEY_SKIP, /* the words of the reason for a skip */
    KEY_SUITE,
    KEY_RANK,
    KEY_CLASS, /* the ID without its last name or, with no class, its parameters */
    KEY_SIGNALS,
    KEY_REASON,
    KEY_MESSAGE,
    KEY_KNOWN,
} GroupKey;

extern const char *const query_keys[];

typedef struct Group {
    char *key;    /* empty for results that lack the key */
    Node **nodes; /* an array */
} Group;

/* Adds the nodes of that kind from the array `nodes` to the array `picked`. */
void query_filter(Node *const *nodes, Kind kind, Node ***picked);

/* Equal nodes are in the order of their IDs. */
typedef enum Order {
    ORDER_ATTEMPTS, /* the most first */
    ORDER_EASE,     /* of failures: the most likely to fail alone first, and then the quickest */
} Order;

/* Fills an empty array. */
void query_sort(Node *const *nodes, Order order, Node ***sorted);

/* Whether any word in the comma list `wanted` is the result's state, its reason, its signature, its
 * cause's ID or name, one of its signals, or a label that it has, such as "bad" or "flaky". This is
 * `--only`. */
bool query_matches(const Record *result, const char *wanted);

/* A map for shfree, whose keys are all the labels, and the other words that the nodes have. */
Position *query_words(Node *const *nodes);

/* Adds a node's key to `out`. */
void query_key(const Node *node, GroupKey key, Buffer *out);

/* An array of groups, largest first, and otherwise in the order of their keys. */
Group *query_groups(Node *const *nodes, GroupKey key);

void query_free_groups(Group *groups);

#endif
