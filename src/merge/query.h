/* Picking results out and grouping them, which a report does to every one of them. */
#ifndef OUTLAST_MERGE_QUERY_H
#define OUTLAST_MERGE_QUERY_H

#include "merge/nodes.h"

/* Each list of names ends with NULL, and follows its enum. */
typedef enum Kind {
    KIND_ANY,
    KIND_PLANNED, /* in the latest plan of its suite */
    KIND_EXPOSED, /* as in a Node */
    KIND_NOTABLE, /* of any kind below */
    KIND_FAILURE,
    KIND_FLAKY,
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
    KEY_CAUSE, /* the signature, or else the message less what varies from test to test */
    KEY_CLASS, /* the ID less its last name; for a test in no class, less its parameters */
    KEY_SIGNALS,
    KEY_REASON,
    KEY_MESSAGE,
    KEY_KNOWN,
} GroupKey;

extern const char *const query_keys[];

typedef struct Group {
    char *key;    /* empty for those that lack it */
    Node **nodes; /* an array */
} Group;

/* Adds those of an array of nodes that are of the kind to the array `picked`. */
void query_filter(Node *const *nodes, Kind kind, Node ***picked);

/* Adds a node's trait to `out`. */
void query_key(const Node *node, GroupKey key, Buffer *out);

/* An array of groups, largest first, and otherwise in the order of their traits. */
Group *query_groups(Node *const *nodes, GroupKey key);

void query_free_groups(Group *groups);

#endif
