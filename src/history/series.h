/* The runs in which one test has a verdict, and where each was. */
#ifndef OUTLAST_HISTORY_SERIES_H
#define OUTLAST_HISTORY_SERIES_H

#include "history/grid.h"
#include "stats/segments.h"

#include <stdint.h>

/* From the widest to the narrowest. */
typedef enum Scope { SCOPE_ARCHITECTURE, SCOPE_HOST, SCOPE_GPU, SCOPE_COUNT } Scope;

/* A site's number in each scope. Equal numbers are the same host, and so on. 0 is unknown. */
typedef struct Label {
    uint32_t of[SCOPE_COUNT];
} Label;

typedef struct Point {
    uint16_t column, measure; /* as in a Cell */
    Mark mark;
    Label label;
} Point;

typedef struct Series {
    size_t count;
    Point points[GRID_MAX_COLUMNS];
} Series;

static inline Mark series_mark_of(CellOutcome outcome)
{
    return grid_is_failure(outcome)   ? MARK_FAILED
           : outcome == OUTCOME_FLAKY ? MARK_RETRIED
                                      : MARK_GOOD;
}

/* `labels` has an array for each column, by its cells' `site`. Returns how many runs are not good.
 */
size_t series_read(Series *series, const Grid *grid, Label *const *labels, size_t row);

/* An array of points for all the rows in the array `rows`: one for each column, site and mark. */
Point *series_read_rows(const Grid *grid, Label *const *labels, const size_t *rows);

/* The points of `all` that have this number in the scope. `part` can be `all`. */
void series_narrow(Series *part, const Series *all, Scope scope, uint32_t number);

#endif
