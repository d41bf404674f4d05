/* Picking results out and grouping them, which a report does to every one of them. */
#ifndef OUTLAST_MERGE_SIFT_H
#define OUTLAST_MERGE_SIFT_H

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

extern const char *const sift_kinds[];

typedef enum Trait {
    TRAIT_CAUSE, /* the signature, or else the message less what varies from test to test */
    TRAIT_CLASS, /* the ID less its last name; for a test in no class, less its parameters */
    TRAIT_SIGNALS,
    TRAIT_REASON,
    TRAIT_MESSAGE,
    TRAIT_KNOWN,
} Trait;

extern const char *const sift_traits[];

typedef struct Group {
    char *trait;  /* empty for those that lack it */
    Node **nodes; /* an array */
} Group;

/* Adds those of an array of nodes that are of the kind to the array `picked`. */
void sift_pick(Node *const *nodes, Kind kind, Node ***picked);

/* Adds a node's trait to `out`. */
void sift_trait(const Node *node, Trait trait, Buffer *out);

/* An array of groups, largest first, and otherwise in the order of their traits. */
Group *sift_groups(Node *const *nodes, Trait trait);

void sift_free_groups(Group *groups);

#endif
