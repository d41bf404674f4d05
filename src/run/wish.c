#include "run/wish.h"

#include "base/memory.h"
#include "run/headroom.h"

/* A queued batch is due if its turn will come within this many starts' time. */
static const double DUE_STARTS = 2;

/* The wishes so far. */
typedef struct Draft {
    Wish *wishes;           /* an array */
    const Batch **upcoming; /* an array: the front of the queue, less what has been wished for */
    const Worker *worker;   /* whose wishes are being added */
    size_t rank;
} Draft;

static bool may_stand_by(const Run *run, const Recipe *recipe)
{
    return !recipe->deferred && recipe->failed_starts == 0 &&
           recipe->mishaps < run->settings.start_attempts;
}

/* Returns false if the worker has had all its wishes. */
static bool add(Draft *draft, Recipe *recipe)
{
    const Run *run = draft->worker->run;
    if (draft->rank >= run->pool.limit)
        return false;
    if (may_stand_by(run, recipe))
        arrput(draft->wishes, ((Wish){recipe, draft->worker->devices, draft->rank++}));
    return true;
}

static bool has_standby_on(const Run *run, const Recipe *recipe, Device *const *devices)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        const Worker *worker = run->workers[i];
        if (!worker->batch && worker->recipe == recipe &&
            device_count_shared(worker->devices, devices) > 0)
            return true;
    }
    return false;
}

/* Takes the batch that will follow on the worker's device: as the scheduler would choose, the first
 * with a standby there. Failing that, the first with none anywhere. NULL if there is neither. */
static const Batch *take_successor(Draft *draft)
{
    const Run *run = draft->worker->run;
    size_t count = arrlenu(draft->upcoming), chosen = count;
    for (size_t i = count; i-- > 0;)
        if (arrlenu(run->devices) == 1 ||
            !has_standby_on(run, draft->upcoming[i]->recipe, run->devices))
            chosen = i;
    for (size_t i = count; arrlenu(run->devices) > 1 && i-- > 0;)
        if (has_standby_on(run, draft->upcoming[i]->recipe, draft->worker->devices))
            chosen = i;
    if (chosen == count)
        return NULL;
    const Batch *batch = draft->upcoming[chosen];
    arrdel(draft->upcoming, chosen);
    return batch;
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
    size_t limit = worker->run->pool.limit;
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
    Draft draft = {0};
    for (const Batch *batch = TAILQ_FIRST(&run->queue);
         batch && !batch->alone && arrlenu(draft.upcoming) < run->pool.limit * run->jobs;
         batch = TAILQ_NEXT(batch, link))
        arrput(draft.upcoming, batch);
    /* Nothing can be judged until one start has been seen. */
    for (size_t i = 0; run->pool.start.seconds > 0 && i < arrlenu(run->workers); i++) {
        draft.worker = run->workers[i];
        draft.rank = 0;
        if (worker_takes_job(draft.worker) && !draft.worker->batch->alone)
            add_for_worker(&draft);
    }
    arrfree(draft.upcoming);
    if (draft.wishes)
        qsort(draft.wishes, arrlenu(draft.wishes), sizeof(Wish), compare_ranks);
    return draft.wishes;
}
