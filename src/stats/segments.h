/* Where a test's rate of failure changed. docs/history.md describes the method. */
#ifndef OUTLAST_STATS_SEGMENTS_H
#define OUTLAST_STATS_SEGMENTS_H

#include <stddef.h>

enum { SEGMENTS_MAX_MARKS = 1000 };

typedef enum Mark { MARK_GOOD, MARK_RETRIED, MARK_FAILED, MARK_KINDS } Mark;

/* Where the last two segments begin. Both are 0 if the rate never changed. */
typedef struct Segments {
    size_t previous, last;
} Segments;

/* Splits the runs of one test into segments of constant rate. Each change must make the runs
 * `odds` times likelier. */
Segments segments_find(const Mark *marks, size_t count, double odds);

#endif
