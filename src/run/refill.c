#include "run/refill.h"

#include "base/memory.h"
#include "run/ending.h"
#include "run/headroom.h"
#include "run/lifecycle.h"
#include "run/outcome.h"
#include "run/place.h"
#include "run/pool.h"
#include "run/shortage.h"
#include "run/wish.h"

static const double LOOK_SECONDS = 0.25;

/* A start that is idle, and this much later than twice the last one, is waiting for something. */
static const double BLOCKED_SECONDS = 3, IDLE_CORES = 0.05;

static bool serves(const Worker *worker, const Wish *wish)
{
    size_t count = arrlenu(worker->devices);
    return pool_is_available(worker) && worker->recipe == wish->recipe &&
           count == arrlenu(wish->devices) &&
           count == device_count_shared(worker->devices, wish->devices);
}

/* The worker has a batch, and is still starting. Starts do not end in the order in which they
 * began, least of all if imports wait for each other, so the first to be ready gets the batch. */
static void hasten(Run *run, Worker *worker)
{
    Wish wish = {.recipe = worker->recipe, .devices = worker->devices};
    for (size_t i = 0; !worker->batch->alone && i < arrlenu(run->workers); i++) {
        Worker *standby = run->workers[i];
        if (pool_is_ready(standby) && serves(standby, &wish) &&
            pool_can_assign(standby, worker->batch)) {
            lifecycle_assign(standby, worker_yield(worker));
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
    lifecycle_start(run, wish->recipe, NULL, devices);
}

/* Discards the last of the array `unclaimed` that is on the devices, unless one there is going. */
static void make_room(const Run *run, Worker **unclaimed, Device *const *devices)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        if (pool_is_standby_on(run->workers[i], devices) && !pool_is_available(run->workers[i]))
            return;
    for (size_t i = arrlenu(unclaimed); i-- > 0;) {
        if (pool_is_standby_on(unclaimed[i], devices)) {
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
        if (!place_is_open(wish->devices) || !pool_is_allowed_on(run, wish->devices))
            continue;
        if (!headroom_starts(run, wish->recipe) || !shortage_allows_worker(run))
            return;
        if (pool_is_full(run, wish->devices, each))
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
        if (!pool_is_available(worker))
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

void refill_pool(Run *run)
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
        if (worker->batch && worker->state == WORKER_STARTING && worker_is_running(worker))
            hasten(run, worker);
    }
    if (pool->open)
        replenish(run);
    pool->stale = false;
}
