#include "run/demand.h"

#include "base/memory.h"
#include "run/headroom.h"
#include "run/place.h"

/* A queued batch is due if it will begin within this multiple of the time of one start. */
static const double DUE_STARTS = 2;

typedef struct Upcoming {
    const Batch *batch;
    const Worker *standby; /* that already exists for it, or NULL */
} Upcoming;

/* The list while it is built. */
typedef struct DemandList {
    Demand *demands;      /* an array */
    Upcoming *upcoming;   /* an array: the first queued batches with no demand yet */
    const Worker *worker; /* whose demands are being added */
    size_t rank;
} DemandList;

static bool may_stand_by(const Run *run, const WorkerSpec *spec)
{
    return !spec->deferred && !spec->outdated && spec->failed_starts == 0 &&
           spec->mishaps < run->settings.start_attempts;
}

/* Returns false if the worker has reached its limit of demands. */
static bool add(DemandList *list, WorkerSpec *spec)
{
    const Run *run = list->worker->run;
    if (list->rank >= run->settings.standby)
        return false;
    if (may_stand_by(run, spec))
        arrput(list->demands, ((Demand){spec, list->worker->devices, list->rank++}));
    return true;
}

static Upcoming *look_ahead(const Run *run)
{
    Upcoming *upcoming = NULL;
    for (const Batch *batch = TAILQ_FIRST(&run->queue);
         batch && !batch->alone && arrlenu(upcoming) < run->settings.standby * run->jobs;
         batch = TAILQ_NEXT(batch, link))
        arrput(upcoming, ((Upcoming){.batch = batch}));
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        const Worker *worker = run->workers[i];
        for (size_t j = 0; !worker->batch && j < arrlenu(upcoming); j++) {
            if (!upcoming[j].standby && upcoming[j].batch->spec == worker->spec &&
                place_has_required_device(upcoming[j].batch, worker->devices)) {
                upcoming[j].standby = worker;
                break;
            }
        }
    }
    return upcoming;
}

/* Takes the first upcoming batch that can run on this worker's devices, and that has no standby
 * elsewhere. NULL if there is none. */
static const Batch *take_successor(DemandList *list)
{
    for (size_t i = 0; i < arrlenu(list->upcoming); i++) {
        Upcoming next = list->upcoming[i];
        Device *const *own = list->worker->devices;
        if (!next.batch->exclusive && place_has_required_device(next.batch, own) &&
            (!next.standby || device_count_shared(next.standby->devices, own) > 0)) {
            arrdel(list->upcoming, i);
            return next.batch;
        }
    }
    return NULL;
}

static ForecastInput forecast_input_of(const Worker *worker)
{
    const Run *run = worker->run;
    size_t remaining = batch_remaining(worker->batch);
    return (ForecastInput){
        .own = worker->spec->stats,
        .overall = run->pool.stats,
        .start = headroom_cost(run, worker->spec),
        .retries = run->pool.retries,
        .remaining = remaining,
        .failures = remaining > 0 ? batch_tries(worker->batch)->processes : 0,
        .seconds = worker->state == WORKER_TESTING ? run->now - worker->span.began : 0,
    };
}

static void add_for_worker(DemandList *list)
{
    const Worker *worker = list->worker;
    ForecastInput input = forecast_input_of(worker);
    bool needs_successor = worker->state == WORKER_EXITING && input.remaining > 0;
    size_t spares = forecast_spares(&input) + needs_successor;
    double wait = forecast_starts_in(&input, input.remaining);
    const Batch *next = take_successor(list);

    /* The next batch is sure to need a standby, so once it is due, keep one slot for it. */
    size_t limit = worker->run->settings.standby;
    size_t room = limit - (next && wait < DUE_STARTS && limit > 1);
    for (size_t i = 0; i < spares && i < room; i++)
        add(list, worker->spec);
    while (next && add(list, next->spec)) {
        wait += forecast_starts_in(&input, batch_remaining(next));
        next = wait < DUE_STARTS && list->rank < limit ? take_successor(list) : NULL;
    }
}

static int compare_ranks(const void *one, const void *other)
{
    return (int)((const Demand *)one)->rank - (int)((const Demand *)other)->rank;
}

Demand *demand_list(const Run *run)
{
    DemandList list = {.upcoming = look_ahead(run)};
    /* No forecast is possible until one start has been measured. */
    for (size_t i = 0; run->pool.start.seconds > 0 && i < arrlenu(run->workers); i++) {
        list.worker = run->workers[i];
        list.rank = 0;
        const Batch *batch = list.worker->batch;
        if (worker_takes_job(list.worker) && !batch->alone && batch->gpus == 1)
            add_for_worker(&list);
    }
    arrfree(list.upcoming);
    if (list.demands)
        qsort(list.demands, arrlenu(list.demands), sizeof(Demand), compare_ranks);
    return list.demands;
}
