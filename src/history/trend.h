/* What one test's results say over many runs. docs/history.md describes the method. */
#ifndef OUTLAST_HISTORY_TREND_H
#define OUTLAST_HISTORY_TREND_H

#include "history/locality.h"
#include "history/pace.h"
#include "stats/rate.h"

/* From the least to the most urgent. Each has a name in trend_statuses. */
typedef enum Status {
    STATUS_GOOD,
    STATUS_SLOWER,
    STATUS_FIXED,
    STATUS_FLAKY,
    STATUS_FAILING,
    STATUS_BROKEN,
} Status;

extern const char *const trend_statuses[];

/* Runs are columns, from 1. 0 is none. */
typedef struct Trend {
    size_t row;
    Status status;
    size_t since, before;  /* the first run with the change, and the last without it */
    Sample all;            /* a pass on retry counts as a failure, here and below */
    Sample earlier, later; /* the segments before and after the change */
    long retried;
    size_t last_failure;
    size_t cause_since; /* if it kept failing, and its cause changed */
    Locality only_on;
    uint32_t judged_on; /* the architecture whose status this is, if it ran on several */
    /* If it is flaky, and all its failures came in a row: the runs around them. */
    bool is_one_streak;
    size_t before_streak, first_failure, after_streak;
    double seconds_before, seconds_after; /* if it is slower, at the usual pace */
} Trend;

/* What is known of a whole grid. */
typedef struct Judge {
    const Grid *grid;
    Label *labels[GRID_MAX_COLUMNS]; /* arrays, as for series_read */
    Pace pace;
    double odds; /* for segments_find */
} Judge;

/* Call this once `grid` and `labels` are set. */
void trend_prepare(Judge *judge);

/* An array for the rows that are not simply good, in the order of their IDs. It uses every core. */
Trend *trend_find_all(const Judge *judge);

/* The trend of "any of the array `rows` failed". Only its change and its `only_on` are set. */
Trend trend_of_rows(const Judge *judge, const size_t *rows);

#endif
