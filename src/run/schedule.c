#include "run/schedule.h"

#include "base/memory.h"
#include "run/helper.h"
#include "run/lifecycle.h"
#include "run/place.h"
#include "run/pool.h"
#include "run/refill.h"
#include "run/shortage.h"

/* How many tests another worker could usefully take from the end of this worker's batch. */
static size_t spare_tasks(const Worker *worker)
{
    const Batch *batch = worker->batch;
    if (!batch || !batch->splittable || batch->spec->deferred || batch->spec->outdated ||
        batch->spec->failed_starts > 0 || worker->termination != TERMINATION_NONE ||
        (!worker_is_starting(worker) && worker->state != WORKER_TESTING))
        return 0;
    size_t remaining = batch_remaining(batch);
    if (worker_is_starting(worker))
        return remaining / 2;
    if (remaining <= 2 * (1 + worker->ahead.granted))
        return 0; /* one test is running, and the next ones are reserved */

    /* Do not split a batch that would finish before another process has started. */
    double each = (worker->run->now - worker->first_test_began) / (double)(worker->attempts + 1);
    return each * (double)remaining > worker->spec->start.seconds ? remaining / 2 : 0;
}

static Batch *split_busiest(Worker **workers)
{
    Worker *busiest = NULL;
    size_t most = 0;
    for (size_t i = 0; i < arrlenu(workers); i++) {
        size_t spare = spare_tasks(workers[i]);
        if (spare > most && place_can_take(workers[i]->run, workers[i]->batch)) {
            busiest = workers[i];
            most = spare;
        }
    }
    return busiest ? batch_split_tail(busiest->batch, most) : NULL;
}

/* A batch whose workers keep failing to start waits while another worker of its spec is alive,
 * since that worker may be the cause. A batch whose GPU is being checked also waits: it may have
 * harmed that GPU, and would then harm the next. */
static bool must_wait(const Run *run, const Batch *batch)
{
    return (run_has_given_up(run, batch->spec) && batch->spec->workers > 0) ||
           (batch->last_device && batch->last_device->state == DEVICE_HELD) ||
           place_is_required_device_busy(run, batch);
}

static Batch *first_ready(const Run *run)
{
    Batch *batch = TAILQ_FIRST(&run->queue);
    while (batch && must_wait(run, batch))
        batch = TAILQ_NEXT(batch, link);
    return batch;
}

/* Returns true if the batch cannot run. It is then recorded as missed or, if its file has changed,
 * left for the next plan. */
static bool give_up(Run *run, Batch *batch)
{
    const WorkerSpec *spec = batch->spec;
    if (spec->outdated) {
        TAILQ_REMOVE(&run->queue, batch, link);
        batch_free(batch);
        return true;
    }
    size_t needed = place_count_needed(run, batch), usable = place_count_usable(run);
    bool quarantined = run_has_quarantined(run, batch);
    if (!quarantined && !spec->deferred && !run_has_given_up(run, spec) && needed <= usable)
        return false;
    TAILQ_REMOVE(&run->queue, batch, link);
    if (quarantined) {
        run_miss(run, batch, "quarantined", "another trial of this test wedged or lost its GPU");
        return true;
    }
    Buffer why = {0};
    if (spec->deferred)
        buffer_add_text(&why, spec->deferred);
    else if (needed > usable)
        buffer_format(&why, "it needs %zu GPUs, and the run has %zu", needed,
                      run->devices[0]->name ? usable : 0);
    else
        buffer_add_text(&why, "no worker for its file would start");
    run_miss(run, batch, spec->deferred ? "deferred" : "no-worker", why.data);
    buffer_free(&why);
    return true;
}

/* With several devices it matters little which file goes where. So a batch with a standby on a free
 * device goes before batches whose standbys are elsewhere. Trials keep their random order. */
static Batch *first_with_standby(const Run *run, Batch *first)
{
    size_t reach = arrlenu(run->devices) > 1 ? arrlenu(run->workers) : 0;
    for (Batch *batch = first; batch && !batch->alone && reach-- > 0;
         batch = TAILQ_NEXT(batch, link)) {
        if (!must_wait(run, batch) && pool_find(run, batch))
            return batch;
        if (batch->last_device || batch->listing || batch->trial)
            break;
    }
    return first;
}

/* Any worker that has a batch. If a batch runs `alone`, its worker is the only such worker. */
static const Worker *any_in_use(const Run *run)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        if (run->workers[i]->batch)
            return run->workers[i];
    return NULL;
}

/* Takes the batch to start next, if there is a batch and a free slot. */
static Batch *next_batch(Run *run)
{
    const Worker *busy = any_in_use(run);
    if (busy && busy->batch->alone)
        return NULL;
    while (!run->stopping && place_has_free_slot(run)) {
        Batch *batch = first_ready(run);
        if (!batch || (batch->alone && busy))
            return batch && batch->urgent ? NULL : split_busiest(run->workers);
        batch = first_with_standby(run, batch);
        if (!give_up(run, batch)) {
            TAILQ_REMOVE(&run->queue, batch, link);
            return batch;
        }
    }
    return NULL;
}

static size_t count_workers(const Run *run, bool (*counts)(const Worker *))
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        count += counts(run->workers[i]);
    return count;
}

static bool is_alive(const Worker *worker)
{
    return worker->state != WORKER_GONE;
}

/* Gives the batch a standby or a new worker, and returns true. If that is not possible, puts the
 * batch back in the queue. */
static bool assign_worker(Run *run, Batch *batch)
{
    Worker *standby = pool_find(run, batch);
    bool has_room = standby || shortage_allows_worker(run);
    if (!has_room) /* standbys use the resources that it needs */
        pool_clear(run, run->devices, NULL);
    Device **devices = standby || !has_room ? NULL : place_batch(run, batch);
    bool needs_devices = batch->no_standbys || batch->exclusive;
    Device *const *to_itself = batch->alone ? run->devices : needs_devices ? devices : NULL;
    if ((!standby && !devices) || !pool_clear(run, to_itself, standby)) {
        TAILQ_INSERT_HEAD(&run->queue, batch, link);
        arrfree(devices);
        return false;
    }
    if (standby)
        lifecycle_assign(standby, batch);
    else
        lifecycle_start(run, batch->spec, batch, devices);
    return true;
}

/* Makes one more worker active, if possible. A waiting worker comes before a new worker. */
static bool fill_slot(Run *run)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        if (worker->state == WORKER_WAITING && place_has_room(run, worker->devices) &&
            lifecycle_resume(worker))
            return true;
    }
    Batch *batch = next_batch(run);
    return batch && assign_worker(run, batch);
}

void schedule_fill(Run *run)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        lifecycle_unpause(run->workers[i]);
    while (count_workers(run, worker_takes_job) < run->jobs && fill_slot(run))
        continue;
    refill_pool(run);
    for (size_t i = 0; i < arrlenu(run->helpers); i++) {
        Helper *helper = run->helpers[i];
        bool waits = helper->alone && count_workers(run, is_alive) > 0;
        if (!helper->started && !helper->cancelled && !waits && shortage_allows_helper(run))
            helper_start(helper, run);
    }
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        lifecycle_begin_test(run->workers[i]);
}
