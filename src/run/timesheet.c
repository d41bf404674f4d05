#include "run/timesheet.h"

#include "base/memory.h"
#include "run/errand.h"
#include "run/place.h"

const char *const timesheet_names[PURSUIT_COUNT] = {
    [PURSUIT_COLLECTING] = "collecting", [PURSUIT_STARTS] = "starts", [PURSUIT_TESTING] = "testing",
    [PURSUIT_RETRIES] = "retries",       [PURSUIT_EXITS] = "exits",   [PURSUIT_HEALTH] = "health",
};

static Pursuit pursuit_of(const Worker *worker)
{
    if (!worker->batch->tasks)
        return PURSUIT_COLLECTING;
    switch (worker->state) {
    case WORKER_TESTING:
        return worker->batch->replay || batch_current(worker->batch)->result.attempts > 0
                   ? PURSUIT_RETRIES
                   : PURSUIT_TESTING;
    case WORKER_EXITING:
        return PURSUIT_EXITS;
    case WORKER_PAUSED:
    case WORKER_GONE:
        return PURSUIT_HEALTH;
    default:
        return PURSUIT_STARTS;
    }
}

void timesheet_charge(Timesheet *timesheet, const Run *run, double seconds)
{
    size_t all = place_count_idly_held(run);
    size_t jobs[PURSUIT_COUNT] = {[PURSUIT_HEALTH] = all};
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        if (worker_takes_job(run->workers[i])) {
            jobs[pursuit_of(run->workers[i])]++;
            all++;
        }
    }
    if (all == 0 && errand_count_awaited(run) > 0)
        jobs[PURSUIT_HEALTH] = all = 1;
    for (size_t i = 0; all > 0 && i < PURSUIT_COUNT; i++)
        timesheet->seconds[i] += seconds * (double)jobs[i] / (double)all;
}
