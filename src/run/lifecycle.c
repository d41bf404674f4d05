#include "run/lifecycle.h"

#include "base/clock.h"
#include "base/memory.h"
#include "journal/aliases.h"
#include "run/agent.h"
#include "run/ending.h"
#include "run/hearing.h"
#include "run/outcome.h"
#include "run/place.h"
#include "run/pool.h"
#include "run/shortage.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A standby has only to wait for an idle device. One that takes this long is better replaced. */
static const double WAKE_SECONDS = 10;

enum { MOST_NEIGHBOURS = 3 };

static double file_time_left(const Worker *worker)
{
    return worker->first_test_began + worker->run->settings.timeouts.file - worker->run->now;
}

/* Gives the test in progress `seconds` from now. */
static void set_deadline(Worker *worker, double seconds)
{
    Span *span = &worker->span;
    span->limit = fmin(seconds, file_time_left(worker));
    span->own_deadline = worker->run->now + seconds;
    span->deadline = worker->run->now + span->limit;
}

static void grant(Worker *worker)
{
    Run *run = worker->run;
    const Task *task = batch_current(worker->batch);
    worker_enter(worker, WORKER_TESTING, INFINITY);
    *worker->child.mark = 0;
    hearing_note_company(worker);
    Record start = {
        .event = "start",
        .node = task->node,
        .time = clock_wall(),
        .worker = worker->name,
        .gpu = worker->gpu,
        .output = worker->span.output,
    };
    batch_stamp(worker->batch, &start);
    if (run_journal(run, &start))
        worker->span.start_record = writer_position(run->settings.journal);
}

void lifecycle_begin_test(Worker *worker)
{
    Run *run = worker->run;
    Span *span = &worker->span;
    /* A test on a GPU can take the host down at once, and must be known afterwards. */
    Durability needed = worker->gpu ? FILE_SYNCED : FILE_CACHED;
    if (span->start_record == 0 || worker->child.rung != RUNG_RUNNING || run->broken ||
        !writer_has_reached(run->settings.journal, span->start_record, needed) ||
        saver_is_behind(run->saver))
        return;
    worker->first_test_began += run->now - span->began;
    span->began = run->now;
    span->start_record = 0;
    set_deadline(worker, run->settings.timeouts.test);
    agent_grant(worker);
}

static bool is_wanted(const Worker *worker)
{
    return !worker->run->stopping && !worker->recalled;
}

static void go_on(Worker *worker)
{
    const Batch *batch = worker->batch;
    /* Better to change process between two tests than to have the deadline cut one short. */
    bool has_time = worker->attempts == 0 || file_time_left(worker) > worker->longest_attempt;
    bool held = batch->recipe->deferred || run_has_quarantined(worker->run, batch);
    if (batch_remaining(batch) == 0 || !has_time || held || !is_wanted(worker))
        ending_request_exit(worker);
    else if (place_is_open(worker->devices))
        grant(worker);
    else
        worker_enter(worker, WORKER_PAUSED, INFINITY);
}

static Batch *stand_by(Worker *worker)
{
    worker_enter(worker, WORKER_STANDBY, INFINITY);
    return worker_yield(worker);
}

void lifecycle_assign(Worker *worker, Batch *batch)
{
    worker->batch = batch;
    worker->recipe->workers++;
    worker->run->pool.stale = true;
    batch->home = batch->gpus == 1 ? worker->devices[0] : NULL;
    if (worker->state == WORKER_STANDBY) {
        worker_enter(worker, WORKER_WAKING,
                     fmin(WAKE_SECONDS, worker->run->settings.timeouts.startup));
        agent_wake(worker);
    }
}

/* Takes what the worker collected for its batch. */
static void take_up(Worker *worker, const Record *collected, const char **true_ids)
{
    Batch *batch = worker->batch;
    worker->first_test_began = worker->run->now;
    if (collected->changed && !batch->listing) {
        worker->recipe->outdated = worker->excused = true;
        ending_request_exit(worker);
        return;
    }
    bool falls_short =
        batch_locate(batch, true_ids, collected->nodes) > 0 || arrlenu(true_ids) == 0;
    Optional *skips = &worker->recipe->skips;
    bool skips_more = skips->present && collected->skips > skips->value &&
                      arrlenu(worker->devices) >= worker->recipe->skips_gpus;
    if (((falls_short || skips_more) && outcome_excuse_start(worker, collected)) ||
        outcome_is_collection_doubted(worker, collected, falls_short)) {
        worker->excused = true;
        ending_request_exit(worker);
        return;
    }
    *skips = (Optional){.present = !falls_short, .value = collected->skips};
    worker->recipe->skips_gpus = arrlenu(worker->devices);
    if (batch->listing) {
        outcome_listed(worker, collected);
        bool is_fit = !falls_short && !collected->spent;
        if (batch->kept && is_fit && is_wanted(worker) && pool_can_keep(worker))
            batch_free(stand_by(worker));
        else
            ending_request_exit(worker);
    } else if (collected->state == STATE_ERROR) {
        outcome_failed_start(worker);
        ending_request_exit(worker);
    } else {
        run_miss(
            worker->run, batch_split_uncollected(batch), "not-collected",
            "its worker collected no such ID: its parameters may differ from process to process");
        go_on(worker);
    }
}

/* From here on a test is known by an ID that has no secret. Orders go by its position. */
static void take_up_hidden(Worker *worker, const Record *collected)
{
    Aliases aliases = {.keeps_paths = true};
    Record hidden = *collected;
    hidden.message = collected->message ? worker->span.message : NULL;
    hidden.nodes = NULL;
    for (size_t i = 0; i < arrlenu(collected->nodes); i++)
        arrput(hidden.nodes, aliases_of(&aliases, collected->nodes[i]));
    take_up(worker, &hidden, collected->nodes);
    arrfree(hidden.nodes);
    aliases_free(&aliases);
}

static void on_collected(Worker *worker, const Record *collected)
{
    bool has_tests = arrlenu(collected->nodes) > 0;
    worker->excused = collected->state == STATE_ERROR;
    if (has_tests && worker->state == WORKER_STARTING) {
        pool_note_start(worker);
        shortage_note_success(worker->run);
    }
    if (collected->state == STATE_ERROR && !collected->reason &&
        outcome_is_starved(worker, collected)) {
        ending_request_exit(worker);
    } else if (worker->batch) {
        take_up_hidden(worker, collected);
    } else if (collected->changed) {
        worker->recipe->outdated = true;
        ending_request_exit(worker);
    } else if (has_tests) {
        stand_by(worker);
    } else {
        outcome_excuse_start(worker, collected);
        ending_request_exit(worker);
    }
}

static void on_finished(Worker *worker, const Record *finished)
{
    worker->excused = finished->spent && record_state_is_failure(finished->state);
    if (!finished->message) /* otherwise the span has noted it */
        memory_assign(&worker->span.message, NULL);
    Sequel sequel = finished->state == STATE_MISSED ? outcome_missed(worker, finished)
                                                    : outcome_finished(worker, finished);
    if (sequel == SEQUEL_GO_ON)
        go_on(worker);
    else if (sequel == SEQUEL_WAIT)
        worker_enter(worker, WORKER_WAITING, INFINITY);
    else
        ending_request_exit(worker);
}

static void end_wait(Worker *worker)
{
    worker->first_test_began += worker->run->now - worker->span.began;
    go_on(worker);
}

bool lifecycle_resume(Worker *worker)
{
    const Recipe *recipe = worker->recipe;
    const Run *run = worker->run;
    bool awaited = recipe->retries_apart > 0 && is_wanted(worker) && !run_has_given_up(run, recipe);
    if (worker->state != WORKER_WAITING || worker->child.rung != RUNG_RUNNING || awaited)
        return false;
    end_wait(worker);
    return true;
}

void lifecycle_unpause(Worker *worker)
{
    if (worker->state == WORKER_PAUSED && worker->child.rung == RUNG_RUNNING &&
        (!is_wanted(worker) || place_is_open(worker->devices)))
        end_wait(worker);
}

static const struct {
    const char *doing;
    const char *awaited; /* the message that ends the state */
    void (*on_awaited)(Worker *, const Record *);
    void (*on_gone)(Worker *);
} states[] = {
    [WORKER_STARTING] = {.doing = "collecting",
                         .awaited = "collected",
                         .on_awaited = on_collected,
                         .on_gone = outcome_failed_start},
    [WORKER_STANDBY] = {.doing = "standing by for", .on_gone = outcome_failed_start},
    [WORKER_WAKING] = {.doing = "waking a standby for",
                       .awaited = "collected",
                       .on_awaited = on_collected,
                       .on_gone = outcome_failed_start},
    [WORKER_TESTING] = {.doing = "testing",
                        .awaited = "finished",
                        .on_awaited = on_finished,
                        .on_gone = outcome_died_testing},
    [WORKER_WAITING] = {.doing = "waiting for a retry in", .on_gone = outcome_died_idle},
    [WORKER_PAUSED] = {.doing = "waiting for a health check in", .on_gone = outcome_died_idle},
    [WORKER_EXITING] = {.doing = "exiting", .on_gone = outcome_exited},
    [WORKER_GONE] = {.doing = "checking health after a failure in"},
};

static bool on_message(Worker *worker, const Record *message)
{
    const char *awaited = states[worker->state].awaited;
    bool is_awaited = awaited && record_is(message, awaited);
    if (!is_awaited && !record_is(message, "progress"))
        return false;
    /* After an awaited message the agent waits, so this is all of the span's output and no more. */
    if (is_awaited || message->log)
        agent_take_output(worker);
    span_note(&worker->span, message);
    if (message->deadline != 0 && worker->state == WORKER_TESTING)
        set_deadline(worker, message->deadline > 0 ? message->deadline
                                                   : worker->run->settings.timeouts.test);
    if (is_awaited)
        states[worker->state].on_awaited(worker, message);
    return true;
}

static void add_neighbour(Worker *worker, const char *suite)
{
    for (size_t i = arrlenu(worker->beside); i-- > 0;)
        if (strcmp(worker->beside[i], suite) == 0)
            arrdel(worker->beside, i);
    arrput(worker->beside, suite);
    if (arrlenu(worker->beside) > MOST_NEIGHBOURS)
        arrdel(worker->beside, 0);
}

/* The worker is starting, or has exited. That can harm the tests of any other process. */
static void note_neighbours(Worker *worker)
{
    for (size_t i = 0; i < arrlenu(worker->run->workers); i++) {
        Worker *other = worker->run->workers[i];
        if (other != worker && other->state != WORKER_GONE && other->recipe->suite &&
            worker->recipe->suite) {
            add_neighbour(other, worker->recipe->suite);
            add_neighbour(worker, other->recipe->suite);
        }
    }
}

static void on_gone(Worker *worker)
{
    note_neighbours(worker);
    if (worker->ending == ENDING_NONE)
        agent_take_phase(worker);
    if (worker->ending == ENDING_OVERDUE)
        capture_note(&worker->span.capture, "stacks at the deadline",
                     worker->stacks.length > 0
                         ? worker->stacks.data
                         : "None came: the process blocks signals, or is stuck in the kernel.");
    if (worker->child.wedged)
        outcome_wedged(worker);
    else if (worker->ending == ENDING_DISMISSED && worker->cause.length > 0)
        outcome_stuck(worker);

    /* Being interrupted does not excuse a wedge: the resume would only repeat it. */
    bool wedged_by_test = worker->child.wedged && !worker->span.circumstances.stuck_before;
    bool testing = worker->state == WORKER_TESTING;
    if (testing && worker->ending == ENDING_DISMISSED && !wedged_by_test)
        outcome_abandoned(worker, worker->dismissal);
    else if (testing || (worker->ending != ENDING_DISMISSED && !worker->child.wedged))
        states[worker->state].on_gone(worker);

    child_close(&worker->child);
    worker_enter(worker, WORKER_GONE, INFINITY);
    worker->ending = ENDING_NONE;
    if (worker->hearing)
        hearing_begin(worker);
}

bool lifecycle_advance(Worker *worker, const struct pollfd *watched)
{
    if (worker->state == WORKER_GONE)
        return false;
    Child *child = &worker->child;
    bool due = watched[CHILD_WATCH_CONTROL].revents || worker->run->now >= child->deadline;
    /* Death first, so that everything written before it is read after it. */
    bool gone = due && child_advance(child, worker->run->now);
    if ((due || watched[CHILD_WATCH_CHANNEL].revents) && !agent_take_messages(worker, on_message))
        ending_begin(worker, ENDING_GARBLED, RUNG_TERMINATE);
    if (due || watched[CHILD_WATCH_OUTPUT].revents)
        agent_take_output(worker);
    if (due || watched[CHILD_WATCH_STACKS].revents)
        agent_take_stacks(worker);

    if (gone)
        on_gone(worker);
    else if (child->rung == RUNG_RUNNING && worker->run->now >= worker->span.deadline)
        ending_overdue(worker);
    return gone;
}

void lifecycle_start(Run *run, Recipe *recipe, Batch *batch, Device **devices)
{
    Worker *worker = memory_zeroed(sizeof *worker);
    worker->run = run;
    worker->recipe = recipe;
    worker->born = clock_steady();
    worker->devices = devices;
    worker->gpu = device_names(devices);
    worker->stood_by = !batch;
    worker->load = (Load){.since = run->now, .cores = 1};
    snprintf(worker->name, sizeof worker->name, "%ld.%ld", run->settings.launch,
             ++run->workers_started);
    worker_enter(worker, WORKER_STARTING, run->settings.timeouts.startup);
    if (batch)
        lifecycle_assign(worker, batch);

    Error error;
    char line[sizeof worker->name + 1];
    snprintf(line, sizeof line, "%s\n", worker->name);
    ChildOptions options = {
        .variables = device_pin(devices),
        .patience = run->settings.patience,
        .outlived_file = (char *)run->settings.outlived,
        .outlived_line = line,
    };
    bool started = child_start(&worker->child, &recipe->command, &options, &error);
    memory_free_strings(options.variables);
    if (started) {
        note_neighbours(worker);
        arrput(run->workers, worker);
        for (size_t i = 0; i < arrlenu(devices); i++)
            arrput(devices[i]->workers, worker);
        return;
    }
    memory_assign(&worker->span.message, error.text);
    outcome_failed_start(worker);
    lifecycle_free(worker);
}

Activity lifecycle_activity(const Worker *worker)
{
    return (Activity){
        .suite = worker->recipe->suite,
        .node = worker->state == WORKER_TESTING ? batch_current(worker->batch)->node : NULL,
        .gpu = worker->gpu,
        .starting = worker->state == WORKER_STARTING,
        .doing = worker->ending == ENDING_NONE ? states[worker->state].doing : "ending",
        .seconds = worker->run->now - worker->span.began,
    };
}

static void leave_devices(Worker *worker)
{
    for (size_t i = 0; i < arrlenu(worker->devices); i++) {
        Device *device = worker->devices[i];
        for (size_t j = arrlenu(device->workers); j-- > 0;)
            if (device->workers[j] == worker)
                arrdel(device->workers, j);
    }
    arrfree(worker->devices);
}

void lifecycle_free(Worker *worker)
{
    Batch *batch = worker_yield(worker);
    worker->run->pool.stale = true;
    if (worker->attempts > 0)
        worker->recipe->failed_starts = 0;
    if (batch && (batch->listing || batch_remaining(batch) > 0) && !batch_is_spoilt(batch))
        run_requeue(worker->run, batch);
    else
        batch_free(batch);

    child_close(&worker->child);
    span_free(&worker->span);
    hearing_free(worker->hearing);
    leave_devices(worker);
    arrfree(worker->stuck);
    arrfree(worker->beside);
    free(worker->gpu);
    buffer_free(&worker->cause);
    buffer_free(&worker->survivor);
    buffer_free(&worker->inbox);
    buffer_free(&worker->stacks);
    parser_free(&worker->parser);
    free(worker);
}
