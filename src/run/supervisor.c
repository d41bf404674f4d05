#include "run/supervisor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "proc/signals.h"
#include "proc/tree.h"
#include "run/schedule.h"

#include <math.h>
#include <string.h>
#include <sys/prctl.h>

static const double TICK_SECONDS = 0.25;
static const double SAVE_SECONDS = 1;

/* A turn of the loop that takes this long was held up: by Ctrl-Z, a slow hook, a slow disk. */
static const double STALL_SECONDS = 1;

/* How long a second interruption waits for SIGKILL to work. The keepers see to the rest. */
static const double HASTE_SECONDS = 1;

struct Supervisor {
    Run run;
    Recipe **recipes; /* an array */
    Worker **workers; /* an array */
    pid_t *inherited; /* an array: children from before the run, such as a shell's `tee` */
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
    supervisor->inherited = tree_descendants(NULL);
    supervisor->signals = signals;
    supervisor->steady = clock_steady();
    supervisor->leave_at = INFINITY;
    return supervisor;
}

Recipe *supervisor_new_recipe(Supervisor *supervisor)
{
    arrput(supervisor->recipes, memory_zeroed(sizeof(Recipe)));
    return arrlast(supervisor->recipes);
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

int supervisor_interruption(const Supervisor *supervisor)
{
    return supervisor->interruption;
}

/* Time during which we were not reading a worker's output is not held against it. */
static void advance_clock(Supervisor *supervisor)
{
    double steady = clock_steady();
    supervisor->run.now += fmin(steady - supervisor->steady, STALL_SECONDS);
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
    for (size_t i = 0; i < arrlenu(supervisor->workers); i++) {
        Worker *worker = supervisor->workers[i];
        if (run->broken || isfinite(supervisor->leave_at))
            worker_dismiss(worker, RUNG_KILL, "interrupted");
        else if (supervisor->interruption)
            worker_dismiss(worker, RUNG_INTERRUPT, "interrupted");
        else if (run->stopping && worker->state == WORKER_STARTING)
            worker_dismiss(worker, RUNG_TERMINATE, "stopped");
    }
}

static size_t count_working(const Supervisor *supervisor)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(supervisor->workers); i++)
        count += supervisor->workers[i]->state != WORKER_WAITING;
    return count;
}

/* Puts one more worker to work, if it can. A waiting one comes before a new one. */
static bool fill_slot(Supervisor *supervisor)
{
    for (size_t i = 0; i < arrlenu(supervisor->workers); i++)
        if (worker_wake(supervisor->workers[i]))
            return true;
    bool crowded = count_working(supervisor) > 0;
    for (Batch *batch; (batch = schedule_next(&supervisor->run, supervisor->workers));) {
        Worker *worker = worker_start(&supervisor->run, batch, crowded);
        if (worker)
            arrput(supervisor->workers, worker);
        if (worker || crowded)
            return worker != NULL;
    }
    return false;
}

static void sweep_strays(const Supervisor *supervisor)
{
    pid_t *spared = NULL;
    for (size_t i = 0; i < arrlenu(supervisor->inherited); i++)
        arrput(spared, supervisor->inherited[i]);
    for (size_t i = 0; i < arrlenu(supervisor->workers); i++)
        arrput(spared, supervisor->workers[i]->child.keeper);
    tree_sweep(spared);
    arrfree(spared);
}

static void remove_worker(Supervisor *supervisor, size_t index)
{
    Worker *worker = supervisor->workers[index];
    arrdel(supervisor->workers, index);
    if (worker->child.unkept)
        sweep_strays(supervisor);
    worker_free(worker);
}

/* Waits for the next event or deadline, and lets every worker act on it. */
static void serve_workers(Supervisor *supervisor)
{
    size_t count = arrlenu(supervisor->workers);
    size_t descriptors = count * WORKER_DESCRIPTORS;
    struct pollfd *watched = memory_zeroed((descriptors + 1) * sizeof *watched);
    watched[descriptors] = (struct pollfd){.fd = supervisor->signals, .events = POLLIN};
    double wake = supervisor->next_tick;
    for (size_t i = 0; i < count; i++)
        wake = fmin(wake, worker_watch(supervisor->workers[i], &watched[i * WORKER_DESCRIPTORS]));
    poll(watched, descriptors + 1, (int)ceil(fmax(wake - supervisor->run.now, 0) * 1000));
    advance_clock(supervisor);

    /* Signals first. A scheduler's SIGTERM reaches the workers too, and no test is to blame. */
    take_signals(supervisor);
    dismiss_unwanted(supervisor);
    for (size_t i = count; i-- > 0;)
        if (worker_advance(supervisor->workers[i], &watched[i * WORKER_DESCRIPTORS]))
            remove_worker(supervisor, i);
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

    Activity *activities = NULL;
    for (size_t i = 0; i < arrlenu(supervisor->workers); i++) {
        arrput(activities, worker_activity(supervisor->workers[i]));
        if (saving)
            worker_save_output(supervisor->workers[i]);
    }
    run->hooks.tick(run->hooks.context, activities);
    arrfree(activities);
}

bool supervisor_run(Supervisor *supervisor, size_t jobs, Hooks hooks, Error *error)
{
    Run *run = &supervisor->run;
    run->hooks = hooks;
    advance_clock(supervisor);
    take_signals(supervisor);
    supervisor->next_tick = run->now;
    while (run->now < supervisor->leave_at) {
        tick(supervisor);
        while (count_working(supervisor) < jobs && fill_slot(supervisor))
            continue;
        if (arrlenu(supervisor->workers) == 0)
            break;
        serve_workers(supervisor);
    }
    while (arrlenu(supervisor->workers) > 0)
        remove_worker(supervisor, 0);
    *error = run->error;
    return !run->broken;
}

void supervisor_close(Supervisor *supervisor)
{
    for (Batch *batch = TAILQ_FIRST(&supervisor->run.queue), *next; batch; batch = next) {
        next = TAILQ_NEXT(batch, link);
        batch_free(batch);
    }
    for (size_t i = 0; i < arrlenu(supervisor->recipes); i++)
        batch_free_recipe(supervisor->recipes[i]);
    arrfree(supervisor->recipes);
    arrfree(supervisor->workers);
    arrfree(supervisor->inherited);
    free(supervisor);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    signals_release();
}
