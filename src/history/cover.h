/* Names groups of a grid's tests in few words, and never names a test outside its group. */
#ifndef OUTLAST_HISTORY_COVER_H
#define OUTLAST_HISTORY_COVER_H

#include "history/grid.h"

typedef struct Member {
    const Node *node;
    long group;

    /* Set by cover_find. A prefix of the ID: the target, or else the parent for `pattern`. */
    size_t target_length;
    char *pattern; /* for the caller to free, or NULL. It matches names, and `*` is any text */
} Member;

/* Gives each of the array `members` the target or pattern that has the most tests of its group,
 * and no other test. The widest target wins a tie. If `is_loose`, patterns are tried, and tests
 * that never ran, because they were skipped, xfailed or excluded, may be included. */
void cover_find(const Grid *grid, Member *members, bool is_loose);

#endif
