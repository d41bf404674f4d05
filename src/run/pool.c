#include "run/pool.h"

#include "base/clock.h"
#include "base/memory.h"
#include "run/headroom.h"
#include "run/place.h"
#include "run/termination.h"

#include <math.h>

void pool_open(Run *run, double retries)
{
    run->pool.open = run->pool.stale = true;
    run->pool.retries = fmin(retries, (double)run->settings.standby);
    run->pool.cores = usage_cores();
}

bool pool_is_ready(const Worker *worker)
{
    return worker->state == WORKER_STANDBY && worker_is_running(worker);
}

bool pool_is_available(const Worker *worker)
{
    return pool_is_ready(worker) ||
           (!worker->batch && worker->state == WORKER_STARTING && worker_is_running(worker));
}

bool pool_can_assign(const Worker *worker, const Batch *batch)
{
    bool stuck = worker->state == WORKER_STANDBY && arrlenu(worker->stuck) > 0;
    return worker->spec == batch->spec && worker->started_at > batch->started_after && !stuck &&
           !batch->listing && !batch->no_standbys;
}

Worker *pool_find(const Run *run, const Batch *batch)
{
    Worker *found = NULL;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        bool sooner = !found || (pool_is_ready(worker) && !pool_is_ready(found));
        if (sooner && pool_is_available(worker) && pool_can_assign(worker, batch) &&
            place_suits(run, batch, worker->devices))
            found = worker;
    }
    return found;
}

bool pool_is_standby_on(const Worker *worker, Device *const *devices)
{
    return !worker->batch && worker->state != WORKER_GONE &&
           device_count_shared(worker->devices, devices) > 0;
}

size_t pool_count_on(const Run *run, Device *const *devices)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        count += pool_is_standby_on(run->workers[i], devices);
    return count;
}

bool pool_clear(Run *run, Device *const *devices, const Worker *spared)
{
    bool clear = true;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        if (run->workers[i] != spared && pool_is_standby_on(run->workers[i], devices)) {
            termination_drain(run->workers[i]);
            clear = false;
        }
    }
    return clear;
}

bool pool_is_allowed_on(const Run *run, Device *const *devices)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        const Worker *worker = run->workers[i];
        bool hung = worker->termination == TERMINATION_TIMEOUT || worker->cause.length > 0;
        const Batch *batch = worker->batch;
        bool excludes_standbys =
            batch && (batch->no_standbys || batch->exclusive || worker->load.blocked);
        if ((hung || excludes_standbys) && device_count_shared(worker->devices, devices) > 0)
            return false;
    }
    const Batch *first = TAILQ_FIRST(&run->queue);
    return !first || !(first->no_standbys || first->exclusive);
}

bool pool_is_full(const Run *run, Device *const *devices, size_t each)
{
    double jobs = ceil((double)run->settings.jobs / (double)arrlenu(run->devices));
    return pool_count_on(run, devices) >= (size_t)jobs * each;
}

bool pool_can_keep(const Worker *worker)
{
    const Run *run = worker->run;
    /* One more than the limit, since one standby for each job is about to get a batch. */
    return !pool_is_full(run, worker->devices, run->settings.standby + 1) &&
           pool_is_allowed_on(run, worker->devices) && headroom_has_memory(run, worker->spec);
}

void pool_note_start(Worker *worker)
{
    Run *run = worker->run;
    Usage usage = usage_below(worker->child.keeper);
    run->pool.start = worker->spec->start = forecast_cost(usage, run->now - worker->span.began);
    worker->load = (Load){.since = run->now, .cpu = usage.cpu, .cores = 1};
}

void pool_note_attempt(Worker *worker, const Record *attempt)
{
    const Tries *tries = batch_tries(worker->batch);
    if (worker->was_standby)
        worker->spec->mishaps = 0;
    if (!attempt->retry) {
        forecast_add(&worker->spec->stats, tries->seconds, tries->processes);
        forecast_add(&worker->run->pool.stats, tries->seconds, tries->processes);
    }
}

void pool_note_mishap(Worker *worker)
{
    /* Standbys that were alive together may have failed for one cause, so they count once. */
    WorkerSpec *spec = worker->spec;
    if (worker->started_at > spec->last_mishap) {
        spec->mishaps++;
        spec->last_mishap = clock_steady();
    }
}
