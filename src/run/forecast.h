/* Estimates how many more processes a batch will soon need, from recent tests and starts. These are
 * pure functions of numbers, for demand.c. */
#ifndef OUTLAST_RUN_FORECAST_H
#define OUTLAST_RUN_FORECAST_H

#include "proc/usage.h"

#include <stddef.h>

/* The measured cost of starting a worker. All zero before any measurement. */
typedef struct Cost {
    double seconds;
    double cores; /* that it used, or would have used on an idle machine */
    double cpu, bytes;
} Cost;

/* Sums over finished tests, in which recent tests have the most weight. It starts zeroed. */
typedef struct TestStats {
    double tests, seconds;
    double restarts;  /* tests that ended a process */
    double processes; /* how many processes those tests ended */
    double spent;     /* total seconds, without weights */
} TestStats;

typedef struct ForecastInput {
    TestStats own, overall; /* of its file, and of the run */
    Cost start;
    double retries;   /* assumed for a failure, until a failure has been seen */
    size_t remaining; /* tests, including the current test */
    long failures;    /* finished attempts of the current test */
    double seconds;   /* how long the current attempt has run */
} ForecastInput;

Cost forecast_cost(Usage usage, double seconds);

/* Adds a test that took `seconds`, and ended `processes`. */
void forecast_add(TestStats *stats, double seconds, long processes);

/* How many standbys of its own file the batch should have. */
size_t forecast_spares(const ForecastInput *input);

/* How long the next `tests` will take, as a multiple of the time of one start. */
double forecast_starts_in(const ForecastInput *input, size_t tests);

#endif
