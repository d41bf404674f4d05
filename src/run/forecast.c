#include "run/forecast.h"

#include <math.h>
#include <stdbool.h>

/* Failures come in clusters, so the statistics cover about the last hundred tests. */
static const double DECAY = 0.99;

/* Until a file has run this many tests, the run's statistics weigh more than the file's. */
static const double PRIOR_TESTS = 5;

/* If no failure is expected, the share of one core that may be spent on standbys just in case. */
static const double SPARE_CPU_SHARE = 0.05;

/* A slow first test proves little, so the forecast is at most this many times the testing so
 * far. */
static const double HORIZON = 10;

Cost forecast_cost(Usage usage, double seconds)
{
    /* Leave out time spent waiting for a CPU, or a start would seem cheaper on a busier machine. A
     * start with no measurement is assumed to need one core. */
    double unqueued = fmax(seconds - usage.queued, fmin(usage.cpu, seconds));
    return (Cost){
        .seconds = seconds,
        .cores = usage.cpu > 0 ? usage.cpu / unqueued : 1,
        .cpu = usage.cpu > 0 ? usage.cpu : seconds,
        .bytes = usage.bytes,
    };
}

void forecast_add(TestStats *stats, double seconds, long processes)
{
    stats->tests = stats->tests * DECAY + 1;
    stats->seconds = stats->seconds * DECAY + seconds;
    stats->spent += seconds;
    stats->restarts = stats->restarts * DECAY + (processes > 0);
    stats->processes = stats->processes * DECAY + (double)processes;
}

/* The file's statistics, combined with a small share of the run's, and with the current test. */
static TestStats blend(const ForecastInput *input)
{
    const TestStats *own = &input->own, *overall = &input->overall;
    double share = fmin(PRIOR_TESTS / overall->tests, 1);
    return (TestStats){
        .tests = own->tests + share * overall->tests + 1,
        .seconds = own->seconds + share * overall->seconds + input->seconds,
        .restarts = own->restarts + share * overall->restarts,
        .processes = own->processes + share * overall->processes,
    };
}

double forecast_starts_in(const ForecastInput *input, size_t tests)
{
    TestStats stats = blend(input);
    return (double)tests * stats.seconds / stats.tests / input->start.seconds;
}

size_t forecast_spares(const ForecastInput *input)
{
    TestStats stats = blend(input);
    bool failing = input->failures > 0;
    double per_restart = stats.restarts > 0 ? stats.processes / stats.restarts : 1 + input->retries;
    double later = (double)(input->remaining - failing);

    /* After the failing test's last attempt, any remaining tests need one more process. */
    double needed = failing ? fmax(per_restart - (double)input->failures, 1) - (later == 0) : 0;

    /* Enough for the failures expected while a replacement starts, and for one at any distance. */
    double expected = later * (stats.restarts + failing) / stats.tests;
    double soon = expected / fmax(forecast_starts_in(input, (size_t)later), 1);
    double likely = per_restart * fmin(round(expected), ceil(2 * soon));

    double rest = fmin(later * stats.seconds / stats.tests,
                       HORIZON * (input->overall.spent + input->seconds));
    double affordable = floor(SPARE_CPU_SHARE * rest / input->start.cpu);
    return (size_t)round(needed + fmax(likely, fmin(per_restart, affordable)));
}
