/* The merge rule. It is a total order on a node's results, which is why a merge can read its
 * sources in any order, on any number of threads, and come out the same. */
#ifndef OUTLAST_MERGE_RULE_H
#define OUTLAST_MERGE_RULE_H

#include "journal/record.h"

#include <stdint.h>

typedef enum Precedence { PRECEDENCE_TIME, PRECEDENCE_SOURCE } Precedence;

/* A record's source, and its position in that, as one number that sorts by both. */
typedef uint64_t Place;

enum { RULE_POSITION_BITS = 40 };

/* What the rule looks at. */
typedef struct Rank {
    double time;
    Place place;
    bool is_verdict;
    bool from_journal; /* in which a file's own result has been weighed against its tests already */
} Rank;

Place rule_place(size_t source, size_t position);
size_t rule_source_of(Place place);

/* A lost host says as much about a test as a crash does. Any other miss says nothing. */
bool rule_is_verdict(const Record *result);

/* Whether `claim` replaces `held`. */
bool rule_replaces(const Rank *rank, const Rank *current, Precedence precedence);

/* Whether a test's result does away with its file's own. */
bool rule_outdates(const Rank *test, const Rank *own, Precedence precedence);

#endif
