/* Which build is the first in which a test can fail, if it fails at an unknown rate from then on.
 * docs/builds.md describes the method. */
#ifndef OUTLAST_STATS_FIRST_BAD_H
#define OUTLAST_STATS_FIRST_BAD_H

#include "stats/rate.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct Build {
    Sample sample;
    bool is_passed_over; /* it cannot be tried */
} Build;

typedef struct Costs {
    double install, trial; /* seconds */
    size_t installed;      /* the build whose trials need no install, or any larger number */
} Costs;

/* Builds are positions in the array. */
typedef struct Belief {
    /* The oldest build that has failed, and the first of those before it that cannot be tried. */
    size_t oldest_failed, first;
    double confidence; /* that the first bad build is from `first` to `oldest_failed` */
    size_t next;       /* the build to try, unless the confidence is 1 */
} Belief;

/* `builds` is an array, from the oldest. One of them must have a failure. */
Belief first_bad_weigh(const Build *builds, Costs costs);

#endif
