#include "run/refill.h"

#include "base/memory.h"
#include "run/demand.h"
#include "run/headroom.h"
#include "run/lifecycle.h"
#include "run/outcome.h"
#include "run/place.h"
#include "run/pool.h"
#include "run/shortage.h"
#include "run/termination.h"

static const double CHECK_SECONDS = 0.25;

/* A start is probably blocked if it is idle, and this much later than twice the last start's
 * time. */
static const double BLOCKED_SECONDS = 3, IDLE_CORES = 0.05;

static bool serves(const Worker *worker, const Demand *demand)
{
    size_t count = arrlenu(worker->devices);
    return pool_is_available(worker) && worker->spec == demand->spec &&
           count == arrlenu(demand->devices) &&
           count == device_count_shared(worker->devices, demand->devices);
}

/* The worker has a batch, and is still starting. Starts do not finish in the order in which they
 * began, especially if imports wait for each other, so the first ready worker gets the batch. */
static void speed_up_start(Run *run, Worker *worker)
{
    Demand demand = {.spec = worker->spec, .devices = worker->devices};
    for (size_t i = 0; !worker->batch->alone && i < arrlenu(run->workers); i++) {
        Worker *standby = run->workers[i];
        if (pool_is_ready(standby) && serves(standby, &demand) &&
            pool_can_assign(standby, worker->batch)) {
            lifecycle_assign(standby, worker_yield(worker));
            return;
        }
    }
    /* Another file's standby may have taken a lock as it was imported. */
    double late = run->now - worker->span.began - 2 * headroom_cost(run, worker->spec).seconds;
    bool halted = late > BLOCKED_SECONDS && worker->load.cores < IDLE_CORES;
    if (halted && !worker->load.blocked && !pool_clear(run, worker->devices, NULL)) {
        worker->load.blocked = true;
        outcome_blocked(worker);
    }
}

/* Removes from the array `unclaimed` a standby that meets the demand. Returns whether it found
 * any. */
static bool take_matching(Worker **unclaimed, const Demand *demand)
{
    for (size_t i = 0; i < arrlenu(unclaimed); i++) {
        if (serves(unclaimed[i], demand)) {
            arrdel(unclaimed, i);
            return true;
        }
    }
    return false;
}

static void start(Run *run, const Demand *demand)
{
    Device **devices = NULL;
    for (size_t i = 0; i < arrlenu(demand->devices); i++)
        arrput(devices, demand->devices[i]);
    lifecycle_start(run, demand->spec, NULL, devices);
}

/* Discards the last standby of the array `unclaimed` that is on the devices, unless a standby there
 * is already exiting. */
static void make_room(const Run *run, Worker **unclaimed, Device *const *devices)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        if (pool_is_standby_on(run->workers[i], devices) && !pool_is_available(run->workers[i]))
            return;
    for (size_t i = arrlenu(unclaimed); i-- > 0;) {
        if (pool_is_standby_on(unclaimed[i], devices)) {
            termination_drain(unclaimed[i]);
            return;
        }
    }
}

/* `unclaimed` is an array of the standbys that meet no demand now. They may be needed later, so
 * they stay unless their resources are needed. */
static void start_unmet(Run *run, const Demand *unmet, Worker **unclaimed)
{
    size_t each = run->settings.standby;
    for (size_t i = 0; i < arrlenu(unmet); i++) {
        const Demand *demand = &unmet[i];
        if (!place_is_open(demand->devices) || !pool_is_allowed_on(run, demand->devices))
            continue;
        if (!headroom_has_cpu(run, demand->spec) || !shortage_allows_worker(run))
            return;
        if (pool_is_full(run, demand->devices, each))
            make_room(run, unclaimed, demand->devices);
        else if (pool_count_on(run, run->devices) >= each * run->jobs ||
                 !headroom_has_memory(run, demand->spec))
            make_room(run, unclaimed, run->devices);
        else
            start(run, demand);
    }
}

/* Discards the standbys that can be of no use, and returns an array of the rest. */
static Worker **prune(Run *run)
{
    Worker **kept = NULL;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        const WorkerSpec *spec = worker->spec;
        if (!pool_is_available(worker))
            continue;
        if (spec->tasks == 0 || spec->deferred)
            termination_drain(worker);
        else
            arrput(kept, worker);
    }
    if (arrlenu(kept) > 0 && headroom_is_memory_low(run))
        termination_drain(arrpop(kept));
    return kept;
}

static void match_demand(Run *run)
{
    Worker **unclaimed = prune(run);
    Demand *demands = demand_list(run), *unmet = NULL;
    for (size_t i = 0; i < arrlenu(demands); i++)
        if (!take_matching(unclaimed, &demands[i]))
            arrput(unmet, demands[i]);
    start_unmet(run, unmet, unclaimed);
    arrfree(unclaimed);
    arrfree(demands);
    arrfree(unmet);
}

void refill_pool(Run *run)
{
    Pool *pool = &run->pool;
    if (run->stopping) {
        pool_clear(run, run->devices, NULL);
        return;
    }
    if (!pool->stale && run->now < pool->next_check)
        return;
    pool->next_check = run->now + CHECK_SECONDS;
    headroom_measure(run);
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        if (worker->batch && worker->state == WORKER_STARTING && worker_is_running(worker))
            speed_up_start(run, worker);
    }
    if (pool->open)
        match_demand(run);
    pool->stale = false;
}
