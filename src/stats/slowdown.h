/* Whether a series of durations stepped up, and stayed up. docs/history.md describes the method. */
#ifndef OUTLAST_STATS_SLOWDOWN_H
#define OUTLAST_STATS_SLOWDOWN_H

#include <stddef.h>

enum { SLOWDOWN_MAX_VALUES = 1000 };

/* For normal noise: the standard deviation, by the median distance from the median. */
#define SLOWDOWN_DEVIATION_BY_MEDIAN 1.4826F

typedef struct Slowdown {
    size_t since;        /* the first slow value, or 0 if there is no slowdown */
    float before, after; /* the medians */
} Slowdown;

/* The values are logarithms to base 2. `noise` is the least standard deviation to assume. */
Slowdown slowdown_find(const float *values, size_t count, float noise);

/* Of up to SLOWDOWN_MAX_VALUES values. */
float slowdown_median(const float *values, size_t count);

/* The same for any number of values, which it sorts. */
float slowdown_sorting_median(float *values, size_t count);

#endif
