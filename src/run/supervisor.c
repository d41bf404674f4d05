#include "run/supervisor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "proc/signals.h"
#include "proc/tree.h"
#include "run/ending.h"
#include "run/hearing.h"
#include "run/lifecycle.h"
#include "run/outcome.h"
#include "run/place.h"
#include "run/pool.h"
#include "run/schedule.h"
#include "run/shortage.h"
#include "run/vigil.h"

#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const double TICK_SECONDS = 0.25;
static const double SAVE_SECONDS = 1;

/* A turn of the loop that takes this much longer than its wait was held up: by Ctrl-Z, a slow hook
 * or a busy machine. */
static const double STALL_SECONDS = 0.01;

/* How long a second interruption waits for SIGKILL to work. The keepers see to the rest. */
static const double HASTE_SECONDS = 1;

struct Supervisor {
    Run run;
    Vigil vigil;
    Timesheet timesheet;
    Recipe **recipes; /* an array */
    pid_t *spared;    /* an array: children from before the run, and keepers of wedges */
    int signals;      /* a descriptor */
    int interruption;
    double steady; /* the real clock when run.now was last advanced */
    double next_tick, next_save, leave_at;
};

Supervisor *supervisor_open(const Settings *settings, Error *error)
{
    int signals = signals_watch(error);
    if (signals < 0)
        return NULL;
    /* If a test kills its keeper, what that kept comes to us instead of escaping to init. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    Supervisor *supervisor = memory_zeroed(sizeof *supervisor);
    supervisor->run.settings = *settings;
    TAILQ_INIT(&supervisor->run.queue);
    vigil_open(&supervisor->vigil);
    supervisor->spared = tree_descendants(getpid(), NULL);
    supervisor->signals = signals;
    supervisor->steady = clock_steady();
    supervisor->leave_at = INFINITY;
    Run *run = &supervisor->run;
    shortage_open(run);
    if (!settings->journal)
        return supervisor;
    clock_hold();
    run->saver = saver_open(error);
    run->watch = run->saver ? folder_watch(&settings->folder, error) : NULL;
    if (run->watch)
        return supervisor;
    supervisor_close(supervisor);
    return NULL;
}

Recipe *supervisor_new_recipe(Supervisor *supervisor)
{
    arrput(supervisor->recipes, memory_zeroed(sizeof(Recipe)));
    return arrlast(supervisor->recipes);
}

Device *supervisor_new_device(Supervisor *supervisor)
{
    arrput(supervisor->run.devices, memory_zeroed(sizeof(Device)));
    return arrlast(supervisor->run.devices);
}

Errand *supervisor_new_errand(Supervisor *supervisor)
{
    Errand *errand = memory_zeroed(sizeof *errand);
    errand->number = ++supervisor->run.errands_sent;
    arrput(supervisor->run.errands, errand);
    return errand;
}

void supervisor_add(Supervisor *supervisor, Batch *batch)
{
    TAILQ_INSERT_TAIL(&supervisor->run.queue, batch, link);
}

void supervisor_defer(Supervisor *supervisor, const char *suite, const char *why)
{
    for (size_t i = 0; i < arrlenu(supervisor->recipes); i++) {
        Recipe *recipe = supervisor->recipes[i];
        if (recipe->suite && !recipe->deferred && strcmp(recipe->suite, suite) == 0)
            recipe->deferred = memory_copy(why);
    }
}

void supervisor_stop(Supervisor *supervisor)
{
    supervisor->run.stopping = true;
}

void supervisor_recall(Supervisor *supervisor)
{
    for (size_t i = 0; i < arrlenu(supervisor->run.workers); i++)
        ending_recall(supervisor->run.workers[i]);
}

void supervisor_recall_started(Supervisor *supervisor)
{
    for (size_t i = 0; i < arrlenu(supervisor->run.workers); i++)
        if (!worker_is_starting(supervisor->run.workers[i]))
            ending_recall(supervisor->run.workers[i]);
}

void supervisor_open_pool(Supervisor *supervisor, double retries)
{
    pool_open(&supervisor->run, retries);
}

void supervisor_close_pool(Supervisor *supervisor)
{
    supervisor->run.pool.open = false;
    supervisor_discard_standbys(supervisor, NULL);
}

void supervisor_discard_standbys(Supervisor *supervisor, Device *device)
{
    Device **only = NULL;
    arrput(only, device);
    pool_clear(&supervisor->run, device ? only : supervisor->run.devices, NULL);
    arrfree(only);
}

void supervisor_await_errands(Supervisor *supervisor, double seconds)
{
    const Run *run = &supervisor->run;
    for (size_t i = 0; i < arrlenu(run->errands); i++) {
        Errand *errand = run->errands[i];
        double spent = errand->started ? run->now - errand->began : 0;
        errand->timeout = fmin(errand->timeout, spent + seconds);
        errand->background = false;
    }
}

void supervisor_retire(Supervisor *supervisor, Device *device)
{
    device->state = DEVICE_RETIRED;
    for (size_t i = 0; i < arrlenu(supervisor->run.workers); i++)
        if (device_is_among(device, supervisor->run.workers[i]->devices))
            ending_evict(supervisor->run.workers[i]);
    /* Whatever failed to start may have had this device to thank for it. */
    for (size_t i = 0; i < arrlenu(supervisor->recipes); i++)
        supervisor->recipes[i]->failed_starts = 0;
}

void supervisor_rule(Supervisor *supervisor, const char *worker_name, Ruling ruling)
{
    for (size_t i = 0; i < arrlenu(supervisor->run.workers); i++) {
        Worker *worker = supervisor->run.workers[i];
        if (worker->hearing && strcmp(worker->name, worker_name) == 0)
            worker->hearing->ruling = ruling;
    }
}

int supervisor_interruption(const Supervisor *supervisor)
{
    return supervisor->interruption;
}

Timesheet supervisor_timesheet(const Supervisor *supervisor)
{
    Timesheet timesheet = supervisor->timesheet;
    timesheet.processes = supervisor->run.workers_started;
    return timesheet;
}

Saver *supervisor_saver(const Supervisor *supervisor)
{
    return supervisor->run.saver;
}

long long supervisor_free_bytes(const Supervisor *supervisor)
{
    return folder_free_bytes(supervisor->run.watch);
}

const Shortage *supervisor_shortage(const Supervisor *supervisor)
{
    return &supervisor->run.shortage;
}

const Capture *supervisor_settling(const Supervisor *supervisor)
{
    return supervisor->run.settling;
}

/* Time during which we were not ready to read a worker's output is not held against it. */
static void advance_clock(Supervisor *supervisor, double waited)
{
    double steady = clock_steady();
    timesheet_charge(&supervisor->timesheet, &supervisor->run, steady - supervisor->steady);
    supervisor->run.now += fmin(steady - supervisor->steady, waited + STALL_SECONDS);
    supervisor->steady = steady;
}

static void take_signals(Supervisor *supervisor)
{
    Run *run = &supervisor->run;
    for (int number; (number = signals_take()) != 0;) {
        if (supervisor->interruption) {
            supervisor->leave_at = fmin(supervisor->leave_at, run->now + HASTE_SECONDS);
            continue;
        }
        supervisor->interruption = number;
        run->stopping = true;
        Record record = {.event = "interrupt", .time = clock_wall()};
        record.signal = signals_name(number);
        run_journal(run, &record);
    }
}

static void dismiss_unwanted(Supervisor *supervisor)
{
    const Run *run = &supervisor->run;
    bool hasty = run->broken || isfinite(supervisor->leave_at);
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        if (hasty)
            ending_dismiss(worker, RUNG_KILL, "interrupted");
        else if (supervisor->interruption)
            ending_dismiss(worker, RUNG_INTERRUPT, "interrupted");
        else if (run->stopping && worker_is_starting(worker))
            ending_recall(worker);
    }
    for (size_t i = 0; i < arrlenu(run->errands); i++)
        if (hasty || (supervisor->interruption && !run->errands[i]->essential))
            errand_cancel(run->errands[i], run);
}

/* A child is over: deals with whatever it has left behind. */
static void clear_up_after(Supervisor *supervisor, const Child *child)
{
    const Run *run = &supervisor->run;
    if (child->wedged)
        arrput(supervisor->spared, child->keeper);
    if (!child->unkept)
        return;
    size_t lasting = arrlenu(supervisor->spared);
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        arrput(supervisor->spared, run->workers[i]->child.keeper);
    for (size_t i = 0; i < arrlenu(run->errands); i++)
        arrput(supervisor->spared, run->errands[i]->child.keeper);
    tree_sweep(supervisor->spared);
    arrsetlen(supervisor->spared, lasting);
}

static void remove_worker(Run *run, size_t index)
{
    Worker *worker = run->workers[index];
    if (worker->hearing)
        outcome_resolve_pending(worker);
    arrdel(run->workers, index);
    lifecycle_free(worker);
}

/* With no errand left, no ruling can be on its way. */
static void remove_gone_workers(Run *run)
{
    for (size_t i = 0; i < arrlenu(run->workers);) {
        const Worker *worker = run->workers[i];
        bool awaited = worker->hearing && !worker->hearing->ruling && errand_count_awaited(run) > 0;
        if (worker->state == WORKER_GONE && !awaited)
            remove_worker(run, i);
        else
            i++;
    }
}

static void advance_errands(Supervisor *supervisor)
{
    Run *run = &supervisor->run;
    for (size_t i = arrlenu(run->errands); i-- > 0;) {
        Errand *errand = run->errands[i];
        if (errand_advance(errand, run)) {
            arrdel(run->errands, i);
            clear_up_after(supervisor, &errand->child);
            errand_return(errand, run);
            errand_free(errand);
        }
    }
}

/* poll refuses more entries than there can be descriptors, even if they are unused. */
static void poll_open(struct pollfd *entries, size_t count, double seconds)
{
    struct pollfd *open = memory_resize(NULL, count * sizeof *open);
    size_t used = 0;
    for (size_t i = 0; i < count; i++)
        if (entries[i].fd >= 0 && entries[i].events)
            open[used++] = entries[i];
    poll(open, used, (int)ceil(seconds * 1000));
    for (size_t i = count; i-- > 0;)
        if (entries[i].fd >= 0 && entries[i].events)
            entries[i] = open[--used];
    free(open);
}

/* Waits for the next event or deadline, and lets every child act on it. */
static void serve_children(Supervisor *supervisor)
{
    Run *run = &supervisor->run;
    size_t workers = arrlenu(run->workers), children = workers + arrlenu(run->errands);
    struct pollfd(*watched)[CHILD_DESCRIPTORS] = memory_zeroed((children + 1) * sizeof *watched);
    Writer *journal = run->settings.journal;
    watched[children][0] = (struct pollfd){.fd = supervisor->signals, .events = POLLIN};
    if (journal)
        watched[children][1] = (struct pollfd){.fd = writer_descriptor(journal), .events = POLLIN};
    double wake = supervisor->next_tick;
    if (run->saver && saver_is_behind(run->saver))
        wake = fmin(wake, run->now + STALL_SECONDS);
    for (size_t i = 0; i < children; i++)
        wake = fmin(wake, i < workers ? worker_watch(run->workers[i], watched[i])
                                      : errand_watch(run->errands[i - workers], watched[i]));
    double began = clock_steady(), longest = fmax(wake - run->now, 0);
    poll_open((struct pollfd *)watched, (children + 1) * CHILD_DESCRIPTORS, longest);
    advance_clock(supervisor, fmin(clock_steady() - began, longest));
    if (watched[children][1].revents)
        writer_take_news(journal);
    run_check_disk(run);

    /* Signals first. A scheduler's SIGTERM reaches the workers too, and no test is to blame. */
    take_signals(supervisor);
    dismiss_unwanted(supervisor);
    vigil_read_log(&supervisor->vigil, run);
    for (size_t i = workers; i-- > 0;)
        if (lifecycle_advance(run->workers[i], watched[i]))
            clear_up_after(supervisor, &run->workers[i]->child);
    advance_errands(supervisor);
    remove_gone_workers(run);
    free(watched);
}

static void tick(Supervisor *supervisor)
{
    Run *run = &supervisor->run;
    if (run->now < supervisor->next_tick)
        return;
    supervisor->next_tick = run->now + TICK_SECONDS;
    bool saving = run->now >= supervisor->next_save;
    if (saving)
        supervisor->next_save = run->now + SAVE_SECONDS;
    vigil_look_for_stuck(&supervisor->vigil, run);
    double jump = run->settings.journal ? clock_follow() : 0;
    if (jump != 0)
        run_announce(run, &(Record){.event = "clock", .time = clock_wall(), .jump = jump});

    Activity *activities = NULL;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        if (run->workers[i]->batch)
            arrput(activities, lifecycle_activity(run->workers[i]));
        if (saving)
            worker_save_output(run->workers[i]);
    }
    run->hooks.tick(run->hooks.context, activities);
    arrfree(activities);
}

static bool has_more_to_do(const Run *run)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        if (!pool_is_ready(run->workers[i]))
            return true;
    bool is_put_off = shortage_is_waiting(run) && !TAILQ_EMPTY(&run->queue);
    return errand_count_awaited(run) > 0 ||
           (!run->stopping && (place_is_any_held(run) || is_put_off));
}

bool supervisor_run(Supervisor *supervisor, size_t jobs, Hooks hooks, Error *error)
{
    Run *run = &supervisor->run;
    run->hooks = hooks;
    run->jobs = jobs;
    advance_clock(supervisor, 0);
    run_check_disk(run);
    take_signals(supervisor);
    supervisor->next_tick = run->now;
    while (run->now < supervisor->leave_at) {
        tick(supervisor);
        schedule_fill(run);
        if (!has_more_to_do(run))
            break;
        serve_children(supervisor);
    }
    for (size_t i = 0; i < arrlenu(run->workers);) {
        if (pool_is_ready(run->workers[i]))
            i++;
        else
            remove_worker(run, i);
    }
    if (run->settings.journal) /* so that the caller can read it. A failure is seen next */
        writer_flush(run->settings.journal, error);
    run_check_disk(run);
    *error = run->error;
    return !run->broken;
}

void supervisor_close(Supervisor *supervisor)
{
    Run *run = &supervisor->run;
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        lifecycle_free(run->workers[i]);
    for (Batch *batch = TAILQ_FIRST(&run->queue), *next; batch; batch = next) {
        next = TAILQ_NEXT(batch, link);
        batch_free(batch);
    }
    for (size_t i = 0; i < arrlenu(supervisor->recipes); i++)
        batch_free_recipe(supervisor->recipes[i]);
    for (size_t i = 0; i < arrlenu(run->errands); i++)
        errand_free(run->errands[i]);
    for (size_t i = 0; i < arrlenu(run->devices); i++)
        device_free(run->devices[i]);
    arrfree(supervisor->recipes);
    arrfree(run->workers);
    arrfree(run->errands);
    arrfree(run->devices);
    memory_free_strings(run->quarantined);
    buffer_free(&run->lines);
    arrfree(supervisor->spared);
    vigil_close(&supervisor->vigil);
    saver_close(run->saver);
    folder_end_watch(run->watch);
    if (run->settings.journal)
        clock_release();
    free(supervisor);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    signals_release();
}
