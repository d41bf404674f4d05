/* How many more processes a batch is about to need, judged by how tests and starts have gone.
 * These are functions of plain numbers: pool.c acts on the answers. */
#ifndef OUTLAST_RUN_FORECAST_H
#define OUTLAST_RUN_FORECAST_H

#include "proc/usage.h"

#include <stddef.h>

/* What a start was seen to take. All zero if none has been. */
typedef struct Cost {
    double seconds;
    double cores; /* that it kept busy, or would have if there had been enough */
    double cpu, bytes;
} Cost;

/* Sums over finished tests, in which the recent ones weigh most. It starts zeroed. */
typedef struct TestStats {
    double tests, seconds;
    double restarts;  /* tests that ended a process */
    double processes; /* how many those ended */
    double spent;     /* seconds again, with none weighing less */
} TestStats;

typedef struct ForecastInput {
    TestStats own, overall; /* of its file, and of the run */
    Cost start;
    double retries;   /* that a failure is taken to get, until one has been seen */
    size_t remaining; /* tests, with the one in progress */
    long failures;    /* how many attempts of that one have ended */
    double seconds;   /* how long its present attempt has taken */
} ForecastInput;

Cost forecast_cost(Usage usage, double seconds);

/* Adds a test that took `seconds`, and ended `processes`. */
void forecast_add(TestStats *stats, double seconds, long processes);

/* How many processes of its own file the batch should have standing by. */
size_t forecast_spares(const ForecastInput *input);

/* How many starts' time the next `tests` will take. */
double forecast_starts_in(const ForecastInput *input, size_t tests);

#endif
