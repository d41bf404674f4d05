#include "run/ahead.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>

/* A grant has about this much work, and after a lost host all of it runs again with a sync each. */
static const double GRANT_SECONDS = 0.25;
static const double MAX_TESTS = 1000, GROWTH = 8;

/* Beside a longer test, a sync is cheap. */
static const double QUICK_SECONDS = 0.02;

void ahead_advance(Worker *worker, bool continues)
{
    Ahead *ahead = &worker->ahead;
    ahead->granted -= ahead->granted > 0;
    if (ahead->unsynced > ahead->granted)
        ahead->unsynced = ahead->granted;
    if (!continues) /* it waits, so it is not reading this */
        worker->child.mark->credit = (unsigned)(ahead->granted - ahead->unsynced);
}

static size_t count_wanted(const Worker *worker)
{
    const Batch *batch = worker->batch;
    const TestStats *stats = &worker->spec->stats;
    double each = stats->seconds / stats->tests;
    if (!worker->child.mark->takes_credit || batch->trial || batch->careful ||
        !(each < QUICK_SECONDS))
        return 0;
    double later = fmin((double)batch_remaining(batch), (double)worker->listed) - 1;
    double quick = fmin(GRANT_SECONDS / each, fmin(GROWTH * (double)worker->attempts, MAX_TESTS));
    return (size_t)fmax(fmin(quick, later), 0);
}

void ahead_grant(Worker *worker)
{
    Ahead *ahead = &worker->ahead;
    size_t wanted = count_wanted(worker);
    if (ahead->unsynced > 0 || wanted == 0 || ahead->granted > (wanted - 1) / 2)
        return;
    Record grant = {
        .event = "grant", .time = clock_wall(), .worker = worker->name, .gpu = worker->gpu};
    const Task *next = batch_current(worker->batch) + 1;
    for (size_t i = ahead->granted; i < wanted; i++)
        arrput(grant.nodes, next[i].node);
    if (run_journal(worker->run, &grant)) {
        ahead->unsynced = arrlenu(grant.nodes);
        ahead->granted = wanted;
        ahead->record = writer_position(worker->run->settings.journal);
        ahead->is_open = true;
    }
    arrfree(grant.nodes);
}

void ahead_give_credit(Worker *worker)
{
    Ahead *ahead = &worker->ahead;
    if (ahead->unsynced > 0 && worker_may_rely_on(worker, ahead->record)) {
        worker->child.mark->credit += (unsigned)ahead->unsynced;
        ahead->unsynced = 0;
    }
}

static void close_grants(Worker *worker)
{
    if (worker->ahead.is_open)
        run_journal(worker->run,
                    &(Record){.event = "withdraw", .time = clock_wall(), .worker = worker->name});
    worker->ahead = (Ahead){0};
}

void ahead_withdraw(Worker *worker)
{
    Ahead *ahead = &worker->ahead;
    if (!ahead->is_open || !worker->child.mark)
        return;
    size_t unused = atomic_exchange(&worker->child.mark->credit, 0) + ahead->unsynced;
    ahead->granted -= unused < ahead->granted ? unused : ahead->granted;
    ahead->unsynced = 0;
    if (ahead->granted == 0)
        close_grants(worker);
}

void ahead_end(Worker *worker)
{
    if (worker->child.mark)
        worker->child.mark->credit = 0;
    close_grants(worker);
}
