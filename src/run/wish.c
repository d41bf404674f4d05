#include "run/wish.h"

#include "base/memory.h"
#include "run/headroom.h"
#include "run/place.h"

/* A queued batch is due if its turn will come within this many starts' time. */
static const double DUE_STARTS = 2;

typedef struct Upcoming {
    const Batch *batch;
    const Worker *standby; /* that is there for it already, or NULL */
} Upcoming;

/* The wishes so far. */
typedef struct Draft {
    Wish *wishes;         /* an array */
    Upcoming *upcoming;   /* an array: the front of the queue, less what has been wished for */
    const Worker *worker; /* whose wishes are being added */
    size_t rank;
} Draft;

static bool may_stand_by(const Run *run, const Recipe *recipe)
{
    return !recipe->deferred && !recipe->outdated && recipe->failed_starts == 0 &&
           recipe->mishaps < run->settings.start_attempts;
}

/* Returns false if the worker has had all its wishes. */
static bool add(Draft *draft, Recipe *recipe)
{
    const Run *run = draft->worker->run;
    if (draft->rank >= run->settings.standby)
        return false;
    if (may_stand_by(run, recipe))
        arrput(draft->wishes, ((Wish){recipe, draft->worker->devices, draft->rank++}));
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
            if (!upcoming[j].standby && upcoming[j].batch->recipe == worker->recipe &&
                place_is_in_lane(upcoming[j].batch, worker->devices)) {
                upcoming[j].standby = worker;
                break;
            }
        }
    }
    return upcoming;
}

/* Takes the first upcoming batch that has no standby or lane on other devices, or else NULL. */
static const Batch *take_successor(Draft *draft)
{
    for (size_t i = 0; i < arrlenu(draft->upcoming); i++) {
        Upcoming next = draft->upcoming[i];
        Device *const *own = draft->worker->devices;
        if (!next.batch->exclusive && place_is_in_lane(next.batch, own) &&
            (!next.standby || device_count_shared(next.standby->devices, own) > 0)) {
            arrdel(draft->upcoming, i);
            return next.batch;
        }
    }
    return NULL;
}

static Outlook outlook_of(const Worker *worker)
{
    const Run *run = worker->run;
    size_t remaining = batch_remaining(worker->batch);
    return (Outlook){
        .own = worker->recipe->pace,
        .overall = run->pool.pace,
        .start = headroom_cost(run, worker->recipe),
        .retries = run->pool.retries,
        .remaining = remaining,
        .failures = remaining > 0 ? batch_current(worker->batch)->processes : 0,
        .seconds = worker->state == WORKER_TESTING ? run->now - worker->span.began : 0,
    };
}

static void add_for_worker(Draft *draft)
{
    const Worker *worker = draft->worker;
    Outlook outlook = outlook_of(worker);
    bool hands_over = worker->state == WORKER_EXITING && outlook.remaining > 0;
    size_t spares = forecast_spares(&outlook) + hands_over;
    double wait = forecast_starts_in(&outlook, outlook.remaining);
    const Batch *next = take_successor(draft);

    /* The next batch is sure to need its own, so once it is due the file's spares leave room. */
    size_t limit = worker->run->settings.standby;
    size_t room = limit - (next && wait < DUE_STARTS && limit > 1);
    for (size_t i = 0; i < spares && i < room; i++)
        add(draft, worker->recipe);
    while (next && add(draft, next->recipe)) {
        wait += forecast_starts_in(&outlook, batch_remaining(next));
        next = wait < DUE_STARTS && draft->rank < limit ? take_successor(draft) : NULL;
    }
}

static int compare_ranks(const void *one, const void *other)
{
    return (int)((const Wish *)one)->rank - (int)((const Wish *)other)->rank;
}

Wish *wish_list(const Run *run)
{
    Draft draft = {.upcoming = look_ahead(run)};
    /* Nothing can be judged until one start has been seen. */
    for (size_t i = 0; run->pool.start.seconds > 0 && i < arrlenu(run->workers); i++) {
        draft.worker = run->workers[i];
        draft.rank = 0;
        const Batch *batch = draft.worker->batch;
        if (worker_takes_job(draft.worker) && !batch->alone && batch->gpus == 1)
            add_for_worker(&draft);
    }
    arrfree(draft.upcoming);
    if (draft.wishes)
        qsort(draft.wishes, arrlenu(draft.wishes), sizeof(Wish), compare_ranks);
    return draft.wishes;
}
