#include "run/schedule.h"

#include "base/memory.h"

/* How many tests another worker could usefully take from the end of this one's batch. */
static size_t spare_tasks(const Worker *worker)
{
    const Batch *batch = worker->batch;
    if (!batch->splittable || batch->recipe->deferred || batch->recipe->failed_starts > 0 ||
        worker->ending != ENDING_NONE || worker->state == WORKER_WAITING ||
        worker->state == WORKER_EXITING)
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

Batch *schedule_next(Run *run, Worker **workers)
{
    bool busy = arrlenu(workers) > 0;
    if (busy && workers[0]->batch->alone)
        return NULL;
    while (!run->stopping) {
        Batch *batch = first_ready(run);
        if (!batch)
            return split_busiest(workers);
        if (batch->alone && busy)
            return NULL;
        TAILQ_REMOVE(&run->queue, batch, link);
        if (batch->recipe->deferred)
            run_miss(run, batch, "deferred", batch->recipe->deferred);
        else if (run_has_given_up(run, batch->recipe))
            run_miss(run, batch, "no-worker", "no worker for its file would start");
        else
            return batch;
    }
    return NULL;
}
