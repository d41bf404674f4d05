/* Whether one arm fails more or less often than another: the exact form of the Cochran, Mantel and
 * Haenszel test. Each test is a stratum, so tests with different rates are never compared with each
 * other. With one stratum it is Fisher's exact test. */
#ifndef OUTLAST_STATS_CONTRAST_H
#define OUTLAST_STATS_CONTRAST_H

#include "stats/rate.h"

typedef struct Stratum {
    Sample baseline, arm;
} Stratum;

/* If each test's failures were assigned to the two arms at random, the probability that the arm
 * gets at most, and at least, its observed total. A probability below 1e-30 may be returned as
 * 0. */
typedef struct Tails {
    double as_few, as_many;
} Tails;

/* `strata` is an array. */
Tails contrast_tails(const Stratum *strata);

/* How many passes in a row an arm needs, so that this test finds it better than the baseline at
 * the one-sided level `alpha`. It also holds if the baseline was stopped at its last failure.
 * Returns `most` + 1 if more than `most` are needed. */
long contrast_passes_needed(Sample baseline, double alpha, long most);

#endif
