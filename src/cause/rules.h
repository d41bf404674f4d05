/* A policy's `causes`, which name, join and split the causes that outlast finds. */
#ifndef OUTLAST_CAUSE_RULES_H
#define OUTLAST_CAUSE_RULES_H

#include "cause/view.h"

/* It owns its members. Each of the three arrays that is not empty must have a match. */
typedef struct CauseRule {
    char *name;
    Expression *patterns; /* for the failure's text */
    Expression *nodes;    /* for its test's ID */
    char **ids;
} CauseRule;

/* The first of the array `rules` that matches, or NULL. Adds what its patterns captured to `parts`,
 * each after a space. `texts` ends with a zeroed View. */
const CauseRule *rules_match(const CauseRule *rules, const char *id, View node, const View *texts,
                             Buffer *parts);

void rules_free(CauseRule *rules);

#endif
