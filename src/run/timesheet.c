#include "run/timesheet.h"

#include "base/memory.h"
#include "run/helper.h"
#include "run/place.h"

const char *const timesheet_names[TIME_COUNT] = {
    [TIME_COLLECTING] = "collecting", [TIME_STARTS] = "starts", [TIME_TESTING] = "testing",
    [TIME_RETRIES] = "retries",       [TIME_EXITS] = "exits",   [TIME_HEALTH] = "health",
};

static TimeCategory category_of(const Worker *worker)
{
    if (!worker->batch->tasks)
        return TIME_COLLECTING;
    switch (worker->state) {
    case WORKER_TESTING:
        return worker->batch->replay || batch_tries(worker->batch)->result.attempts > 0
                   ? TIME_RETRIES
                   : TIME_TESTING;
    case WORKER_EXITING:
        return TIME_EXITS;
    case WORKER_PAUSED:
    case WORKER_GONE:
        return TIME_HEALTH;
    default:
        return TIME_STARTS;
    }
}

void timesheet_charge(Timesheet *timesheet, const Run *run, double seconds)
{
    size_t all = place_count_held_idle(run);
    size_t jobs[TIME_COUNT] = {[TIME_HEALTH] = all};
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        if (worker_takes_job(run->workers[i])) {
            jobs[category_of(run->workers[i])]++;
            all++;
        }
    }
    if (all == 0 && helper_count_awaited(run) > 0)
        jobs[TIME_HEALTH] = all = 1;
    for (size_t i = 0; all > 0 && i < TIME_COUNT; i++)
        timesheet->seconds[i] += seconds * (double)jobs[i] / (double)all;
}
