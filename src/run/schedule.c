#include "run/schedule.h"

#include "base/memory.h"
#include "run/errand.h"
#include "run/place.h"

/* How many tests another worker could usefully take from the end of this one's batch. */
static size_t spare_tasks(const Worker *worker)
{
    const Batch *batch = worker->batch;
    if (!batch->splittable || batch->recipe->deferred || batch->recipe->failed_starts > 0 ||
        worker->ending != ENDING_NONE ||
        (worker->state != WORKER_STARTING && worker->state != WORKER_TESTING))
        return 0;
    size_t remaining = batch_remaining(batch);
    if (worker->state == WORKER_STARTING)
        return remaining / 2;
    if (remaining <= 2)
        return 0; /* one is running, and its successor is reserved */

    /* Not if it would be done before another process had even started. */
    double each = (worker->run->now - worker->first_test_began) / (double)(worker->attempts + 1);
    return each * (double)remaining > worker->startup_seconds ? remaining / 2 : 0;
}

static Batch *split_busiest(Worker **workers)
{
    Worker *busiest = NULL;
    size_t most = 0;
    for (size_t i = 0; i < arrlenu(workers); i++) {
        size_t spare = spare_tasks(workers[i]);
        if (spare > most) {
            busiest = workers[i];
            most = spare;
        }
    }
    return busiest ? batch_split_tail(busiest->batch, most) : NULL;
}

/* The first queued batch that need not wait. One whose workers keep failing to start waits while
 * another of them is alive, since that may be the very reason. */
static Batch *first_ready(const Run *run)
{
    Batch *batch = TAILQ_FIRST(&run->queue);
    while (batch && run_has_given_up(run, batch->recipe) && batch->recipe->workers > 0)
        batch = TAILQ_NEXT(batch, link);
    return batch;
}

/* Records the batch as missed, and returns true, if it can never run. */
static bool give_up(Run *run, Batch *batch)
{
    const Recipe *recipe = batch->recipe;
    size_t needed = place_count_needed(run, batch), usable = place_count_usable(run);
    if (!recipe->deferred && !run_has_given_up(run, recipe) && needed <= usable)
        return false;
    TAILQ_REMOVE(&run->queue, batch, link);
    Buffer why = {0};
    if (recipe->deferred)
        buffer_add_text(&why, recipe->deferred);
    else if (needed > usable)
        buffer_format(&why, "it needs %zu GPUs, and the run has %zu", needed,
                      run->devices[0]->name ? usable : 0);
    else
        buffer_add_text(&why, "no worker for its file would start");
    run_miss(run, batch, recipe->deferred ? "deferred" : "no-worker", why.data);
    buffer_free(&why);
    return true;
}

/* Takes the batch to start next, if there is one and a place for it. */
static Batch *next_batch(Run *run)
{
    bool busy = arrlenu(run->workers) > 0;
    if (busy && run->workers[0]->batch->alone)
        return NULL;
    while (!run->stopping && place_has_vacancy(run)) {
        Batch *batch = first_ready(run);
        if (!batch || (batch->alone && busy))
            return batch && batch->urgent ? NULL : split_busiest(run->workers);
        if (!give_up(run, batch)) {
            TAILQ_REMOVE(&run->queue, batch, link);
            return batch;
        }
    }
    return NULL;
}

static size_t count_workers(const Run *run, WorkerState except)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        count += run->workers[i]->state != except;
    return count;
}

/* Puts one more worker to work, if it can. A waiting one comes before a new one. */
static bool fill_slot(Run *run)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        if (place_has_room(run, run->workers[i]->devices) && worker_wake(run->workers[i]))
            return true;
    bool crowded = count_workers(run, WORKER_WAITING) > 0;
    for (Batch *batch; (batch = next_batch(run));) {
        Device **devices = place_batch(run, batch);
        if (!devices) {
            TAILQ_INSERT_HEAD(&run->queue, batch, link);
            return false;
        }
        bool started = worker_start(run, batch, devices, crowded);
        if (started || crowded)
            return started;
    }
    return false;
}

void schedule_fill(Run *run)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        worker_unpause(run->workers[i]);
    while (count_workers(run, WORKER_WAITING) < run->jobs && fill_slot(run))
        continue;
    for (size_t i = 0; i < arrlenu(run->errands); i++) {
        Errand *errand = run->errands[i];
        bool waits = errand->alone && count_workers(run, WORKER_GONE) > 0;
        if (!errand->started && !errand->cancelled && !waits)
            errand_start(errand, run);
    }
}
