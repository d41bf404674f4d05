#include "run/forecast.h"

#include <math.h>
#include <stdbool.h>

/* Failures come in runs, so a pace is of about the last hundred tests. */
static const double DECAY = 0.99;

/* Until a file has run this many tests, the run's pace says more than its own. */
static const double PRIOR_TESTS = 5;

/* Where no failure is expected, the share of one core that may go into being ready for one. */
static const double SPARE_CPU_SHARE = 0.05;

/* A slow first test says little, so no more is foreseen than this many times the testing so far. */
static const double HORIZON = 10;

Cost forecast_cost(Usage usage, double seconds)
{
    /* On a crowded machine a start would otherwise seem the lighter, the longer it had to queue.
     * One that nothing is known of is taken to need a core. */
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

/* The file's own pace, with a little of the run's, and with the test in progress. */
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

    /* After its last attempt the failing test hands over to one more process, if any is left. */
    double needed = failing ? fmax(per_restart - (double)input->failures, 1) - (later == 0) : 0;

    /* Enough for those that will come while a replacement starts, and for one however far off. */
    double expected = later * (stats.restarts + failing) / stats.tests;
    double soon = expected / fmax(forecast_starts_in(input, (size_t)later), 1);
    double likely = per_restart * fmin(round(expected), ceil(2 * soon));

    double rest = fmin(later * stats.seconds / stats.tests,
                       HORIZON * (input->overall.spent + input->seconds));
    double affordable = floor(SPARE_CPU_SHARE * rest / input->start.cpu);
    return (size_t)round(needed + fmax(likely, fmin(per_restart, affordable)));
}
