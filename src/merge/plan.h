/* Which of a file's tests a launch is to run, and the targets and shard that a test is in. */
#ifndef OUTLAST_MERGE_PLAN_H
#define OUTLAST_MERGE_PLAN_H

#include "merge/nodes.h"

/* What a launch knows of one test, beside its result. */
typedef struct PlanFacts {
    bool is_planned;       /* it is in its file's latest plan, and that file is still there */
    const char *exclusion; /* the reason with which a list keeps it from running, or NULL */
    bool lifts_quarantine;
} PlanFacts;

typedef struct PlanStep {
    bool runs;
    const char *new_reason; /* for having no verdict, if that has changed */
    bool keeps_failure;     /* its last bad attempt is to be its verdict */
} PlanStep;

PlanStep plan_step(const Node *node, PlanFacts facts);

/* A target is a test with or without its parameters, a class, a file or a folder. The next wider
 * target is a prefix of this one: returns its length, or -1 if there is none. */
ptrdiff_t plan_widen(const char *target, size_t length);

/* A test's parent is its class or, with no class, its file. Returns the length of that prefix, or
 * -1 for a file. */
ptrdiff_t plan_parent(const char *id);

/* The shard of a test, from 1: the first 32 bits of the SHA-256 of its real ID, modulo `shards`.
 * This must never change, or a resumed shard would get other tests. */
long long plan_shard_of(const char *id, long long shards);

#endif
