/* The merge rule. It is a total order on a node's results, which is why a merge can read its
 * sources in any order, on any number of threads, and give the same result. */
#ifndef OUTLAST_MERGE_RULE_H
#define OUTLAST_MERGE_RULE_H

#include "journal/record.h"

#include <stdint.h>

typedef enum Precedence { PRECEDENCE_TIME, PRECEDENCE_SOURCE } Precedence;

/* A record's source, and its position in the source, as one number that sorts by both. */
typedef uint64_t Place;

enum { RULE_POSITION_BITS = 40 };

/* The facts that the rule compares. */
typedef struct Rank {
    double time;
    Place place;
    bool is_verdict;
    bool from_journal; /* a journal has already compared a file's own result with its tests */
} Rank;

Place rule_place(size_t source, size_t position);
size_t rule_source_of(Place place);

/* A lost host is a verdict, like a crash. Any other missed result is not. */
bool rule_is_verdict(const Record *result);

/* Whether `rank` replaces `current`. */
bool rule_replaces(const Rank *rank, const Rank *current, Precedence precedence);

/* Whether a test's result makes its file's own result outdated. */
bool rule_outdates(const Rank *test, const Rank *own, Precedence precedence);

#endif
