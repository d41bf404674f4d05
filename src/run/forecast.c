#include "run/forecast.h"

#include <math.h>
#include <stdbool.h>

/* Failures come in runs, so a pace is of about the last hundred tests. */
static const double DECAY = 0.99;

/* Until a file has run this many tests, the run's pace says more than its own. */
static const double BORROWED_TESTS = 5;

/* Where no failure is expected, the share of one core that may go into being ready for one. */
static const double INSURANCE = 0.05;

/* A slow first test says little, so no more is foreseen than this many times the testing so far. */
static const double FORESIGHT = 10;

Cost forecast_cost(Usage usage, double seconds)
{
    /* On a crowded machine a start would otherwise seem the lighter, the longer it had to queue.
     * One that nothing is known of is taken to need a core. */
    double unhindered = fmax(seconds - usage.queued, fmin(usage.cpu, seconds));
    return (Cost){
        .seconds = seconds,
        .cores = usage.cpu > 0 ? usage.cpu / unhindered : 1,
        .cpu = usage.cpu > 0 ? usage.cpu : seconds,
        .bytes = usage.bytes,
    };
}

void forecast_add(Pace *pace, double seconds, long processes)
{
    pace->tests = pace->tests * DECAY + 1;
    pace->seconds = pace->seconds * DECAY + seconds;
    pace->spent += seconds;
    pace->setbacks = pace->setbacks * DECAY + (processes > 0);
    pace->processes = pace->processes * DECAY + (double)processes;
}

/* The file's own pace, with a little of the run's, and with the test in progress. */
static Pace blend(const Outlook *outlook)
{
    const Pace *own = &outlook->own, *overall = &outlook->overall;
    double share = fmin(BORROWED_TESTS / overall->tests, 1);
    return (Pace){
        .tests = own->tests + share * overall->tests + 1,
        .seconds = own->seconds + share * overall->seconds + outlook->seconds,
        .setbacks = own->setbacks + share * overall->setbacks,
        .processes = own->processes + share * overall->processes,
    };
}

double forecast_starts_in(const Outlook *outlook, size_t tests)
{
    Pace pace = blend(outlook);
    return (double)tests * pace.seconds / pace.tests / outlook->start.seconds;
}

size_t forecast_spares(const Outlook *outlook)
{
    Pace pace = blend(outlook);
    bool failing = outlook->failures > 0;
    double setback = pace.setbacks > 0 ? pace.processes / pace.setbacks : 1 + outlook->retries;
    double later = (double)(outlook->remaining - failing);

    /* After its last attempt the failing test hands over to one more process, if any is left. */
    double owed = failing ? fmax(setback - (double)outlook->failures, 1) - (later == 0) : 0;

    /* Enough for those that will come while a replacement starts, and for one however far off. */
    double expected = later * (pace.setbacks + failing) / pace.tests;
    double soon = expected / fmax(forecast_starts_in(outlook, (size_t)later), 1);
    double likely = setback * fmin(round(expected), ceil(2 * soon));

    double rest = fmin(later * pace.seconds / pace.tests,
                       FORESIGHT * (outlook->overall.spent + outlook->seconds));
    double affordable = floor(INSURANCE * rest / outlook->start.cpu);
    return (size_t)round(owed + fmax(likely, fmin(setback, affordable)));
}
