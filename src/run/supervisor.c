#include "run/supervisor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "proc/signals.h"
#include "proc/tree.h"
#include "run/lifecycle.h"
#include "run/monitor.h"
#include "run/outcome.h"
#include "run/pending.h"
#include "run/place.h"
#include "run/pool.h"
#include "run/schedule.h"
#include "run/shortage.h"
#include "run/termination.h"

#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const double TICK_SECONDS = 0.25;
static const double SAVE_SECONDS = 1;

/* A loop iteration that takes this much longer than its wait was stalled: by Ctrl-Z, a slow hook or
 * a busy machine. */
static const double STALL_SECONDS = 0.01;

/* How long a second interruption waits for SIGKILL to work. The keepers finish the cleanup. */
static const double FORCED_EXIT_SECONDS = 1;

struct Supervisor {
    Run run;
    Monitor monitor;
    Timesheet timesheet;
    WorkerSpec **specs; /* an array */
    pid_t *spared;      /* an array: children from before the run, and keepers of wedges */
    int signals;        /* a descriptor */
    int interruption;
    double steady; /* the real clock when run.now was last advanced */
    double next_tick, next_save, exit_at;
};

Supervisor *supervisor_open(const Settings *settings, Error *error)
{
    int signals = signals_watch(error);
    if (signals < 0)
        return NULL;
    /* If a test kills its keeper, the keeper's descendants become our children, and not init's. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    Supervisor *supervisor = memory_zeroed(sizeof *supervisor);
    supervisor->run.settings = *settings;
    TAILQ_INIT(&supervisor->run.queue);
    monitor_open(&supervisor->monitor);
    supervisor->spared = tree_descendants(getpid(), NULL);
    supervisor->signals = signals;
    supervisor->steady = clock_steady();
    supervisor->exit_at = INFINITY;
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

WorkerSpec *supervisor_new_spec(Supervisor *supervisor)
{
    arrput(supervisor->specs, memory_zeroed(sizeof(WorkerSpec)));
    return arrlast(supervisor->specs);
}

Device *supervisor_new_device(Supervisor *supervisor)
{
    arrput(supervisor->run.devices, memory_zeroed(sizeof(Device)));
    return arrlast(supervisor->run.devices);
}

Helper *supervisor_new_helper(Supervisor *supervisor)
{
    Helper *helper = memory_zeroed(sizeof *helper);
    helper->number = ++supervisor->run.helpers_created;
    arrput(supervisor->run.helpers, helper);
    return helper;
}

void supervisor_set_timeout(Supervisor *supervisor, const char *target, double seconds)
{
    memory_position(&supervisor->run.targets, target);
    arrput(supervisor->run.timeouts, seconds);
}

void supervisor_add(Supervisor *supervisor, Batch *batch)
{
    TAILQ_INSERT_TAIL(&supervisor->run.queue, batch, link);
}

void supervisor_defer(Supervisor *supervisor, const char *suite, const char *why)
{
    for (size_t i = 0; i < arrlenu(supervisor->specs); i++) {
        WorkerSpec *spec = supervisor->specs[i];
        if (spec->suite && !spec->deferred && strcmp(spec->suite, suite) == 0)
            spec->deferred = memory_copy(why);
    }
}

void supervisor_stop(Supervisor *supervisor)
{
    supervisor->run.stopping = true;
}

void supervisor_drain(Supervisor *supervisor)
{
    for (size_t i = 0; i < arrlenu(supervisor->run.workers); i++)
        termination_drain(supervisor->run.workers[i]);
}

void supervisor_drain_started(Supervisor *supervisor)
{
    for (size_t i = 0; i < arrlenu(supervisor->run.workers); i++)
        if (!worker_is_starting(supervisor->run.workers[i]))
            termination_drain(supervisor->run.workers[i]);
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

void supervisor_await_helpers(Supervisor *supervisor, double seconds)
{
    const Run *run = &supervisor->run;
    for (size_t i = 0; i < arrlenu(run->helpers); i++) {
        Helper *helper = run->helpers[i];
        double spent = helper->started ? run->now - helper->began : 0;
        helper->timeout = fmin(helper->timeout, spent + seconds);
        helper->background = false;
    }
}

static void retire(Supervisor *supervisor, Device *device)
{
    device->state = DEVICE_RETIRED;
    for (size_t i = 0; i < arrlenu(supervisor->run.workers); i++)
        if (device_is_among(device, supervisor->run.workers[i]->devices))
            termination_on_gpu_lost(supervisor->run.workers[i]);
    /* The retired GPU may have caused earlier start failures, so reset the counters. */
    for (size_t i = 0; i < arrlenu(supervisor->specs); i++)
        supervisor->specs[i]->failed_starts = 0;
}

void supervisor_health_event(Supervisor *supervisor, Device *device, HealthEvent event)
{
    health_apply(&device->health, event);
    Device **all = supervisor->run.devices;
    bool any_recovering = false;
    for (size_t i = 0; i < arrlenu(all); i++)
        any_recovering = any_recovering || all[i]->health == HEALTH_RECOVERING;
    for (size_t i = 0; i < arrlenu(all); i++) {
        Health health = all[i]->health;
        if (!all[i]->name || (health != HEALTH_LOST && health != HEALTH_RECOVERING))
            all[i]->state = health == HEALTH_READY && !any_recovering ? DEVICE_READY : DEVICE_HELD;
        else if (all[i]->state != DEVICE_RETIRED)
            retire(supervisor, all[i]);
    }
}

void supervisor_resolve(Supervisor *supervisor, const char *worker_name, Resolution resolution)
{
    for (size_t i = 0; i < arrlenu(supervisor->run.workers); i++) {
        Worker *worker = supervisor->run.workers[i];
        if (worker->pending && strcmp(worker->name, worker_name) == 0)
            worker->pending->resolution = resolution;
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

const Capture *supervisor_deciding_output(const Supervisor *supervisor)
{
    return supervisor->run.deciding;
}

/* Time during which we could not read a worker's output does not count towards its deadline. */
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
            supervisor->exit_at = fmin(supervisor->exit_at, run->now + FORCED_EXIT_SECONDS);
            continue;
        }
        supervisor->interruption = number;
        run->stopping = true;
        Record record = {.event = "interrupt", .time = clock_wall()};
        record.signal = signals_name(number);
        run_journal(run, &record);
    }
}

static void cancel_unwanted(Supervisor *supervisor)
{
    const Run *run = &supervisor->run;
    bool forced = run->broken || isfinite(supervisor->exit_at);
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        if (forced)
            termination_cancel(worker, STAGE_KILL, "interrupted");
        else if (supervisor->interruption)
            termination_cancel(worker, STAGE_INTERRUPT, "interrupted");
        else if (run->stopping && worker_is_starting(worker))
            termination_drain(worker);
    }
    for (size_t i = 0; i < arrlenu(run->helpers); i++)
        if (forced || (supervisor->interruption && !run->helpers[i]->essential))
            helper_cancel(run->helpers[i], run);
}

/* A child has ended: handles any processes that it left. */
static void clean_up_after(Supervisor *supervisor, const Child *child)
{
    const Run *run = &supervisor->run;
    if (child->wedged)
        arrput(supervisor->spared, child->keeper);
    if (!child->keeper_killed)
        return;
    size_t lasting = arrlenu(supervisor->spared);
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        arrput(supervisor->spared, run->workers[i]->child.keeper);
    for (size_t i = 0; i < arrlenu(run->helpers); i++)
        arrput(supervisor->spared, run->helpers[i]->child.keeper);
    tree_sweep(supervisor->spared);
    arrsetlen(supervisor->spared, lasting);
}

static void remove_worker(Run *run, size_t index)
{
    Worker *worker = run->workers[index];
    if (worker->pending)
        outcome_resolve_pending(worker);
    arrdel(run->workers, index);
    lifecycle_free(worker);
}

/* With no helper left, no resolution can still come. */
static void remove_gone_workers(Run *run)
{
    for (size_t i = 0; i < arrlenu(run->workers);) {
        const Worker *worker = run->workers[i];
        bool awaited =
            worker->pending && !worker->pending->resolution && helper_count_awaited(run) > 0;
        if (worker->state == WORKER_GONE && !awaited)
            remove_worker(run, i);
        else
            i++;
    }
}

static void advance_helpers(Supervisor *supervisor)
{
    Run *run = &supervisor->run;
    for (size_t i = arrlenu(run->helpers); i-- > 0;) {
        Helper *helper = run->helpers[i];
        if (helper_advance(helper, run)) {
            arrdel(run->helpers, i);
            clean_up_after(supervisor, &helper->child);
            helper_report_exit(helper, run);
            helper_free(helper);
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

/* Waits for the next event or deadline, and then advances every child. */
static void serve_children(Supervisor *supervisor)
{
    Run *run = &supervisor->run;
    size_t workers = arrlenu(run->workers), children = workers + arrlenu(run->helpers);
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
                                      : helper_watch(run->helpers[i - workers], watched[i]));
    double began = clock_steady(), longest = fmax(wake - run->now, 0);
    poll_open((struct pollfd *)watched, (children + 1) * CHILD_DESCRIPTORS, longest);
    advance_clock(supervisor, fmin(clock_steady() - began, longest));
    if (watched[children][1].revents)
        writer_clear_event(journal);
    run_check_disk(run);

    /* Signals first. A scheduler's SIGTERM reaches the workers too, and no test must be blamed. */
    take_signals(supervisor);
    cancel_unwanted(supervisor);
    monitor_read_log(&supervisor->monitor, run);
    for (size_t i = workers; i-- > 0;)
        if (lifecycle_advance(run->workers[i], watched[i]))
            clean_up_after(supervisor, &run->workers[i]->child);
    advance_helpers(supervisor);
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
    monitor_find_stuck(&supervisor->monitor, run);
    double jump = run->settings.journal ? clock_follow() : 0;
    if (jump != 0)
        run_journal_and_notify(run,
                               &(Record){.event = "clock", .time = clock_wall(), .jump = jump});

    Activity *activities = NULL;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        if (run->workers[i]->batch)
            arrput(activities, lifecycle_activity(run->workers[i]));
        if (saving)
            worker_save_output(run->workers[i]);
        worker_save_log(run->workers[i]);
    }
    run->hooks.tick(run->hooks.context, activities);
    arrfree(activities);
}

static bool has_more_to_do(const Run *run)
{
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        if (!pool_is_ready(run->workers[i]))
            return true;
    bool is_postponed = shortage_is_waiting(run) && !TAILQ_EMPTY(&run->queue);
    return helper_count_awaited(run) > 0 ||
           (!run->stopping && (place_is_any_held(run) || is_postponed));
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
    while (run->now < supervisor->exit_at) {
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
    if (run->settings.journal) /* for the caller to read. run_check_disk sees a failure */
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
    for (size_t i = 0; i < arrlenu(supervisor->specs); i++)
        batch_free_spec(supervisor->specs[i]);
    for (size_t i = 0; i < arrlenu(run->helpers); i++)
        helper_free(run->helpers[i]);
    for (size_t i = 0; i < arrlenu(run->devices); i++)
        device_free(run->devices[i]);
    arrfree(supervisor->specs);
    arrfree(run->workers);
    arrfree(run->helpers);
    arrfree(run->devices);
    memory_free_strings(run->quarantined);
    shfree(run->targets);
    arrfree(run->timeouts);
    buffer_free(&run->lines);
    arrfree(supervisor->spared);
    monitor_close(&supervisor->monitor);
    saver_close(run->saver);
    folder_end_watch(run->watch);
    if (run->settings.journal)
        clock_release();
    free(supervisor);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    signals_release();
}
