/* How slow each run was as a whole, so that a slow host does not make its tests look slower. */
#ifndef OUTLAST_HISTORY_PACE_H
#define OUTLAST_HISTORY_PACE_H

#include "history/grid.h"

/* All are logarithms to base 2. */
typedef struct Pace {
    /* The median, over a run's tests, of the time by the test's usual time. */
    float of_column[GRID_MAX_COLUMNS];
    bool is_known[GRID_MAX_COLUMNS]; /* otherwise it has too few timed tests, and its pace is 0 */
    float noise;                     /* the usual deviation of a time, once the pace is taken out */
} Pace;

void pace_measure(Pace *pace, const Grid *grid);

#endif
