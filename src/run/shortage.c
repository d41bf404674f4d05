#include "run/shortage.h"

#include "base/memory.h"
#include "proc/limits.h"
#include "run/helper.h"
#include "run/worker.h"

#include <math.h>

static const double FIRST_PAUSE = 0.25, LONGEST_PAUSE = 4, MAX_SECONDS = 60;

void shortage_open(Run *run)
{
    limits_raise();
    run->shortage = (Shortage){
        .max_children = limits_max_children(CHILD_DESCRIPTORS),
        .seen_at = -INFINITY,
        .since = INFINITY,
    };
}

static size_t count_helpers(const Run *run)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->helpers); i++)
        count += run->helpers[i]->started;
    return count;
}

static size_t count_workers(const Run *run, WorkerState state)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        count += run->workers[i]->state == state;
    return count;
}

static size_t count_alive(const Run *run)
{
    return arrlenu(run->workers) - count_workers(run, WORKER_GONE);
}

bool shortage_is_waiting(const Run *run)
{
    return run->now < run->shortage.retry_at;
}

bool shortage_allows_worker(const Run *run)
{
    size_t alive = count_alive(run);
    bool none_would_end = alive == count_workers(run, WORKER_WAITING);
    return !shortage_is_waiting(run) &&
           (none_would_end || alive + count_helpers(run) + 1 < run->shortage.max_children);
}

bool shortage_allows_helper(Run *run)
{
    size_t helpers = count_helpers(run);
    if (shortage_is_waiting(run) ||
        (helpers > 0 && count_alive(run) + helpers >= run->shortage.max_children))
        return false;
    if (!limits_are_near())
        return true;
    run->shortage.seen_at = run->now;
    if (helpers > 0)
        run->shortage.retry_at = run->now + FIRST_PAUSE;
    return helpers == 0;
}

FailureCause shortage_find_cause(Run *run, double began, bool certain)
{
    Shortage *shortage = &run->shortage;
    if (certain || limits_are_near())
        shortage->seen_at = run->now;
    if (shortage->seen_at < began)
        return CAUSE_OWN;
    if (count_workers(run, WORKER_TESTING) > 0 || isinf(shortage->since))
        shortage->since = run->now;
    if (run->now - shortage->since >= fmin(run->settings.timeouts.startup, MAX_SECONDS))
        return CAUSE_LONG_SHORTAGE;
    if (!shortage_is_waiting(run)) {
        shortage->pause = fmin(fmax(2 * shortage->pause, FIRST_PAUSE), LONGEST_PAUSE);
        shortage->retry_at = run->now + shortage->pause;
    }
    shortage->waits++;
    return CAUSE_SHORTAGE;
}

void shortage_note_success(Run *run)
{
    run->shortage.since = INFINITY;
    run->shortage.pause = 0;
}
