#include "run/pool.h"

#include "base/clock.h"
#include "base/memory.h"
#include "run/ending.h"
#include "run/headroom.h"
#include "run/outcome.h"
#include "run/place.h"
#include "run/shortage.h"
#include "run/wish.h"

#include <math.h>

static const double LOOK_SECONDS = 0.25;

/* A start that is idle, and this much later than twice the last one, is waiting for something. */
static const double BLOCKED_SECONDS = 3, IDLE_CORES = 0.05;

void pool_open(Run *run, double retries)
{
    run->pool.open = run->pool.stale = true;
    run->pool.retries = fmin(retries, (double)run->settings.standby);
    run->pool.cores = usage_cores();
}

static bool is_sound(const Worker *worker)
{
    return worker->ending == ENDING_NONE && worker->child.rung == RUNG_RUNNING;
}

bool pool_is_ready(const Worker *worker)
{
    return worker->state == WORKER_STANDBY && is_sound(worker);
}

static bool is_available(const Worker *worker)
{
    return pool_is_ready(worker) ||
           (!worker->batch && worker->state == WORKER_STARTING && is_sound(worker));
}

static bool serves(const Worker *worker, const Wish *wish)
{
    size_t count = arrlenu(worker->devices);
    return is_available(worker) && worker->recipe == wish->recipe &&
           count == arrlenu(wish->devices) &&
           count == device_count_shared(worker->devices, wish->devices);
}

static bool can_take(const Worker *worker, const Batch *batch)
{
    bool stuck = worker->state == WORKER_STANDBY && arrlenu(worker->stuck) > 0;
    return worker->recipe == batch->recipe && worker->born > batch->born_after && !stuck &&
           !batch->listing && !batch->solitary;
}

Worker *pool_find(const Run *run, const Batch *batch)
{
    Worker *found = NULL;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        bool sooner = !found || (pool_is_ready(worker) && !pool_is_ready(found));
        if (sooner && is_available(worker) && can_take(worker, batch) &&
            place_suits(run, batch, worker->devices))
            found = worker;
    }
    return found;
}

static bool stands_by_on(const Worker *worker, Device *const *devices)
{
    return !worker->batch && worker->state != WORKER_GONE &&
           device_count_shared(worker->devices, devices) > 0;
}

size_t pool_count_on(const Run *run, Device *const *devices)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        count += stands_by_on(run->workers[i], devices);
    return count;
}

bool pool_clear(Run *run, Device *const *devices, const Worker *spared)
{
    bool clear = true;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        if (run->workers[i] != spared && stands_by_on(run->workers[i], devices)) {
            ending_recall(run->workers[i]);
            clear = false;
        }
    }
    return clear;
}

/* Whether a standby may start or stay on these devices. */
static bool is_welcome(const Run *run, Device *const *devices)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        const Worker *worker = run->workers[i];
        bool hung = worker->ending == ENDING_OVERDUE || worker->cause.length > 0;
        const Batch *batch = worker->batch;
        bool averse = batch && (batch->solitary || batch->exclusive || worker->load.blocked);
        if ((hung || averse) && device_count_shared(worker->devices, devices) > 0)
            return false;
    }
    const Batch *first = TAILQ_FIRST(&run->queue);
    return !first || !(first->solitary || first->exclusive);
}

/* Whether the devices already have `each` standbys for each of their jobs. */
static bool is_full(const Run *run, Device *const *devices, size_t each)
{
    double jobs = ceil((double)run->settings.jobs / (double)arrlenu(run->devices));
    return pool_count_on(run, devices) >= (size_t)jobs * each;
}

bool pool_can_keep(const Worker *worker)
{
    const Run *run = worker->run;
    /* One more than the limit, since one for each job is about to be put to work. */
    return !is_full(run, worker->devices, run->settings.standby + 1) &&
           is_welcome(run, worker->devices) && headroom_holds(run, worker->recipe);
}

void pool_note_start(Worker *worker)
{
    Run *run = worker->run;
    Usage usage = usage_below(worker->child.keeper);
    run->pool.start = worker->recipe->start = forecast_cost(usage, run->now - worker->span.began);
    worker->load = (Load){.since = run->now, .cpu = usage.cpu, .cores = 1};
}

void pool_note_attempt(Worker *worker, const Record *attempt)
{
    const Task *task = batch_current(worker->batch);
    if (worker->stood_by)
        worker->recipe->mishaps = 0;
    if (!attempt->retry) {
        forecast_add(&worker->recipe->pace, task->seconds, task->processes);
        forecast_add(&worker->run->pool.pace, task->seconds, task->processes);
    }
}

void pool_note_mishap(Worker *worker)
{
    /* Those that were alive together may all have had one cause, so they count once. */
    Recipe *recipe = worker->recipe;
    if (worker->born > recipe->last_mishap) {
        recipe->mishaps++;
        recipe->last_mishap = clock_steady();
    }
}

/* The worker has a batch, and is still starting. Starts do not end in the order in which they
 * began, least of all if imports wait for each other, so the first to be ready gets the batch. */
static void hasten(Run *run, Worker *worker)
{
    Wish wish = {.recipe = worker->recipe, .devices = worker->devices};
    for (size_t i = 0; !worker->batch->alone && i < arrlenu(run->workers); i++) {
        Worker *standby = run->workers[i];
        if (pool_is_ready(standby) && serves(standby, &wish) && can_take(standby, worker->batch)) {
            worker_assign(standby, worker_yield(worker));
            return;
        }
    }
    /* Another file's standby may have taken a lock as it was imported. */
    double overdue = run->now - worker->span.began - 2 * headroom_cost(run, worker->recipe).seconds;
    bool halted = overdue > BLOCKED_SECONDS && worker->load.cores < IDLE_CORES;
    if (halted && !worker->load.blocked && !pool_clear(run, worker->devices, NULL)) {
        worker->load.blocked = true;
        outcome_blocked(worker);
    }
}

/* Takes from the array `*unclaimed` a standby that fulfils the wish. Returns whether there was. */
static bool claim(Worker **unclaimed, const Wish *wish)
{
    for (size_t i = 0; i < arrlenu(unclaimed); i++) {
        if (serves(unclaimed[i], wish)) {
            arrdel(unclaimed, i);
            return true;
        }
    }
    return false;
}

static void start(Run *run, const Wish *wish)
{
    Device **devices = NULL;
    for (size_t i = 0; i < arrlenu(wish->devices); i++)
        arrput(devices, wish->devices[i]);
    worker_start(run, wish->recipe, NULL, devices);
}

/* Discards the last of the array `unclaimed` that is on the devices, unless one there is going. */
static void make_room(const Run *run, Worker **unclaimed, Device *const *devices)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        if (stands_by_on(run->workers[i], devices) && !is_available(run->workers[i]))
            return;
    for (size_t i = arrlenu(unclaimed); i-- > 0;) {
        if (stands_by_on(unclaimed[i], devices)) {
            ending_recall(unclaimed[i]);
            return;
        }
    }
}

/* `unclaimed` is an array of the standbys that nobody wishes for now. Their turn may yet come, so
 * they stay unless their room is needed. */
static void fulfil(Run *run, const Wish *unmet, Worker **unclaimed)
{
    size_t each = run->settings.standby;
    for (size_t i = 0; i < arrlenu(unmet); i++) {
        const Wish *wish = &unmet[i];
        if (!place_is_open(run, wish->devices) || !is_welcome(run, wish->devices))
            continue;
        if (!headroom_starts(run, wish->recipe) || !shortage_allows_worker(run))
            return;
        if (is_full(run, wish->devices, each))
            make_room(run, unclaimed, wish->devices);
        else if (pool_count_on(run, run->devices) >= each * run->jobs ||
                 !headroom_holds(run, wish->recipe))
            make_room(run, unclaimed, run->devices);
        else
            start(run, wish);
    }
}

/* Discards the standbys that can be of no use, and returns an array of the rest. */
static Worker **prune(Run *run)
{
    Worker **kept = NULL;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        const Recipe *recipe = worker->recipe;
        if (!is_available(worker))
            continue;
        if (recipe->tasks == 0 || recipe->deferred)
            ending_recall(worker);
        else
            arrput(kept, worker);
    }
    if (arrlenu(kept) > 0 && headroom_is_short(run))
        ending_recall(arrpop(kept));
    return kept;
}

static void replenish(Run *run)
{
    Worker **unclaimed = prune(run);
    Wish *wishes = wish_list(run), *unmet = NULL;
    for (size_t i = 0; i < arrlenu(wishes); i++)
        if (!claim(unclaimed, &wishes[i]))
            arrput(unmet, wishes[i]);
    fulfil(run, unmet, unclaimed);
    arrfree(unclaimed);
    arrfree(wishes);
    arrfree(unmet);
}

void pool_tend(Run *run)
{
    Pool *pool = &run->pool;
    if (run->stopping) {
        pool_clear(run, run->devices, NULL);
        return;
    }
    if (!pool->stale && run->now < pool->next_look)
        return;
    pool->next_look = run->now + LOOK_SECONDS;
    headroom_measure(run);
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        if (worker->batch && worker->state == WORKER_STARTING && is_sound(worker))
            hasten(run, worker);
    }
    if (pool->open)
        replenish(run);
    pool->stale = false;
}
