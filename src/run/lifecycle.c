#include "run/lifecycle.h"

#include "base/clock.h"
#include "base/memory.h"
#include "journal/aliases.h"
#include "proc/tree.h"
#include "run/agent.h"
#include "run/ahead.h"
#include "run/outcome.h"
#include "run/pending.h"
#include "run/place.h"
#include "run/pool.h"
#include "run/shortage.h"
#include "run/termination.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Waking only waits for the device to be idle. A standby that takes this long is replaced. */
static const double WAKE_SECONDS = 10;

/* No test may run ahead after a test that has taken this long. */
static const double SLOW_SECONDS = 0.1;

enum { MAX_NEIGHBOURS = 3, SHORTEST_LIST = 16384, LIST_GROWTH = 8 };

static double file_time_left(const Worker *worker)
{
    return worker->first_test_began + worker->run->settings.timeouts.file - worker->run->now;
}

static double test_timeout(const Worker *worker)
{
    return run_test_timeout(worker->run, batch_current(worker->batch)->node);
}

/* Gives the test in progress `seconds` from now. */
static void set_deadline(Worker *worker, double seconds)
{
    Span *span = &worker->span;
    span->limit = fmin(seconds, file_time_left(worker));
    span->own_deadline = worker->run->now + seconds;
    span->deadline = worker->run->now + span->limit;
}

static bool is_wanted(const Worker *worker)
{
    return !worker->run->stopping && !worker->draining;
}

/* Change process between two tests, so that the file's deadline does not interrupt a test. */
static bool may_continue(const Worker *worker)
{
    bool has_time = worker->attempts == 0 || file_time_left(worker) > worker->longest_attempt;
    return has_time && is_wanted(worker) && !worker->spec->deferred;
}

static void review_credit(Worker *worker)
{
    const Run *run = worker->run;
    bool is_slow = worker->span.start_record == 0 && run->now - worker->span.began > SLOW_SECONDS;
    if (is_slow || !may_continue(worker) || !place_is_open(worker->devices) ||
        saver_is_behind(run->saver))
        ahead_withdraw(worker);
    else
        ahead_give_credit(worker);
}

/* Each process costs a start, but so does a long list if its process soon dies. */
static void choose_list(Worker *worker)
{
    size_t limit = worker->batch->trial ? 0 : worker->spec->list_size;
    worker->listed = batch_remaining(worker->batch);
    worker->listed = limit > 0 && limit < worker->listed ? limit : worker->listed;
}

static void grant(Worker *worker)
{
    Run *run = worker->run;
    worker_enter(worker, WORKER_TESTING, INFINITY);
    pending_mark_overlap(worker);
    if (worker->spec->takes_lists && worker->sent == 0)
        choose_list(worker);
    ahead_advance(worker, worker->continues);
    if (may_continue(worker) && place_is_open(worker->devices))
        ahead_grant(worker);
    Record start = {
        .event = "start",
        .node = batch_current(worker->batch)->node,
        .time = clock_wall(),
        .worker = worker->name,
        .gpu = worker->gpu,
        .output = worker->span.output,
    };
    batch_label_record(worker->batch, &start);
    bool is_journaled = run_journal(run, &start);
    if (worker->continues) {
        set_deadline(worker, test_timeout(worker));
    } else {
        worker->child.mark->phase = PHASE_NONE;
        worker->span.start_record = is_journaled ? writer_position(run->settings.journal) : 0;
    }
}

void lifecycle_begin_test(Worker *worker)
{
    Run *run = worker->run;
    Span *span = &worker->span;
    if (worker->state != WORKER_TESTING || worker->child.stage != STAGE_RUNNING || run->broken)
        return;
    bool may_begin = span->start_record > 0 && worker_may_rely_on(worker, span->start_record) &&
                     !saver_is_behind(run->saver);
    if (worker->ahead.is_open)
        review_credit(worker);
    if (!may_begin)
        return;
    worker->first_test_began += run->now - span->began;
    span->began = run->now;
    span->start_record = 0;
    set_deadline(worker, test_timeout(worker));
    agent_grant(worker);
}

static void advance_batch(Worker *worker)
{
    const Batch *batch = worker->batch;
    bool has_more = batch_remaining(batch) > 0 && (worker->sent == 0 || worker->listed > 0) &&
                    !run_has_quarantined(worker->run, batch);
    if (!has_more || !(worker->continues || may_continue(worker))) {
        termination_request_exit(worker);
    } else if (worker->continues || place_is_open(worker->devices)) {
        grant(worker);
    } else {
        ahead_end(worker);
        worker_enter(worker, WORKER_PAUSED, INFINITY);
    }
}

static Batch *stand_by(Worker *worker)
{
    /* A start often waits for the disk or in vfork, and the next scan may be seconds away. */
    if (arrlenu(worker->stuck) > 0) {
        pid_t *processes = tree_descendants(worker->child.keeper, NULL);
        thread_track_stuck(&worker->stuck, processes, worker->run->now);
        arrfree(processes);
    }
    worker_enter(worker, WORKER_STANDBY, INFINITY);
    return worker_yield(worker);
}

void lifecycle_assign(Worker *worker, Batch *batch)
{
    worker->batch = batch;
    worker->spec->workers++;
    worker->run->pool.stale = true;
    batch->last_device = batch->gpus == 1 ? worker->devices[0] : NULL;
    if (worker->state == WORKER_STANDBY) {
        worker_enter(worker, WORKER_WAKING,
                     fmin(WAKE_SECONDS, worker->run->settings.timeouts.startup));
        agent_wake(worker);
    }
}

/* An agent that takes lists sends their number, or 1 if it has only got ready. */
static bool has_tests(const Record *collected)
{
    return arrlenu(collected->nodes) > 0 || collected->number > 0;
}

/* Takes what the worker collected for its batch. */
static void accept_collection(Worker *worker, const Record *collected, const char **true_ids)
{
    Batch *batch = worker->batch;
    worker->first_test_began = worker->run->now;
    if (collected->changed && !batch->listing) {
        worker->spec->outdated = worker->failure_recorded = true;
        termination_request_exit(worker);
        return;
    }
    bool lacks_any =
        !worker->spec->takes_lists && batch_locate(batch, true_ids, collected->nodes) > 0;
    bool is_incomplete = lacks_any || !has_tests(collected);
    Optional *skips = &worker->spec->skips;
    bool skips_more = skips->present && collected->skips > skips->value &&
                      arrlenu(worker->devices) >= worker->spec->skips_gpus;
    if (((is_incomplete || skips_more) && outcome_blame_standbys(worker, collected)) ||
        outcome_collection_needs_check(worker, collected, is_incomplete)) {
        worker->failure_recorded = true;
        termination_request_exit(worker);
        return;
    }
    *skips = (Optional){.present = !is_incomplete, .value = collected->skips};
    worker->spec->skips_gpus = arrlenu(worker->devices);
    if (batch->listing) {
        outcome_listed(worker, collected);
        bool reusable = !is_incomplete && !collected->spent && !worker->spec->takes_lists;
        if (batch->kept && reusable && is_wanted(worker) && pool_can_keep(worker))
            batch_free(stand_by(worker));
        else
            termination_request_exit(worker);
    } else if (collected->state == STATE_ERROR) {
        outcome_failed_start(worker);
        termination_request_exit(worker);
    } else {
        if (lacks_any)
            run_miss(worker->run, batch_split_uncollected(batch), "not-collected",
                     "its worker collected no such ID: its parameters may differ from process to "
                     "process");
        advance_batch(worker);
    }
}

/* From here on a test's ID has its secrets masked. Commands to the agent use its position. */
static void accept_masked(Worker *worker, const Record *collected)
{
    Aliases aliases = {.keeps_paths = true};
    Record hidden = *collected;
    hidden.message = collected->message ? worker->span.message : NULL;
    hidden.nodes = NULL;
    for (size_t i = 0; i < arrlenu(collected->nodes); i++)
        arrput(hidden.nodes, aliases_of(&aliases, collected->nodes[i]));
    if (collected->piece > 0)
        outcome_listed_piece(worker, &hidden);
    else
        accept_collection(worker, &hidden, collected->nodes);
    arrfree(hidden.nodes);
    aliases_free(&aliases);
}

static void on_collected(Worker *worker, const Record *collected)
{
    worker->failure_recorded = collected->state == STATE_ERROR;
    if (has_tests(collected) && worker->state == WORKER_STARTING) {
        pool_note_start(worker);
        shortage_note_success(worker->run);
    }
    if (collected->state == STATE_ERROR && !collected->reason &&
        outcome_is_shortage(worker, collected)) {
        termination_request_exit(worker);
    } else if (worker->batch) {
        accept_masked(worker, collected);
    } else if (collected->changed) {
        worker->spec->outdated = true;
        termination_request_exit(worker);
    } else if (has_tests(collected)) {
        stand_by(worker);
    } else {
        outcome_blame_standbys(worker, collected);
        termination_request_exit(worker);
    }
}

static void on_finished(Worker *worker, const Record *finished)
{
    worker->failure_recorded = finished->spent && record_state_is_failure(finished->state);
    worker->continues = finished->continues;
    worker->listed -= worker->listed > 0;
    if (!finished->message) /* otherwise span_note has stored it */
        memory_assign(&worker->span.message, NULL);
    NextStep step = finished->state == STATE_MISSED ? outcome_missed(worker, finished)
                                                    : outcome_finished(worker, finished);
    if (step == STEP_CONTINUE) {
        advance_batch(worker);
    } else if (step == STEP_WAIT) {
        ahead_end(worker);
        worker_enter(worker, WORKER_WAITING, INFINITY);
    } else {
        termination_request_exit(worker);
    }
}

static void end_wait(Worker *worker)
{
    worker->first_test_began += worker->run->now - worker->span.began;
    advance_batch(worker);
}

bool lifecycle_resume(Worker *worker)
{
    const WorkerSpec *spec = worker->spec;
    const Run *run = worker->run;
    bool awaited = spec->split_retries > 0 && is_wanted(worker) && !run_has_given_up(run, spec);
    if (worker->state != WORKER_WAITING || worker->child.stage != STAGE_RUNNING || awaited)
        return false;
    end_wait(worker);
    return true;
}

void lifecycle_unpause(Worker *worker)
{
    if (worker->state == WORKER_PAUSED && worker->child.stage == STAGE_RUNNING &&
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
    bool is_listing = worker->state == WORKER_STARTING && worker->batch && worker->batch->listing;
    if (is_listing && record_is(message, "listed") && message->piece > 0) {
        accept_masked(worker, message);
        return true;
    }
    if (!is_awaited && !record_is(message, "progress")) /* a test that ran ahead will run again */
        return worker->continues && worker->state == WORKER_EXITING;
    /* After an awaited message the agent waits, so this is all of the span's output and no more. An
     * agent that runs ahead has its output in its messages. */
    if ((is_awaited || message->log) && !message->continues)
        agent_take_output(worker);
    if (is_awaited && !worker->spec->takes_lists)
        agent_take_stacks(worker);
    span_note(&worker->span, message);
    if (message->deadline != 0 && worker->state == WORKER_TESTING)
        set_deadline(worker, message->deadline > 0 ? message->deadline : test_timeout(worker));
    else if (message->deadline > 0 && is_listing) /* it lists another program */
        worker->span.deadline = worker->run->now + message->deadline;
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
    if (arrlenu(worker->beside) > MAX_NEIGHBOURS)
        arrdel(worker->beside, 0);
}

/* The worker is starting, or has exited. That can harm the tests of any other process. */
static void note_neighbours(Worker *worker)
{
    for (size_t i = 0; i < arrlenu(worker->run->workers); i++) {
        Worker *other = worker->run->workers[i];
        if (other != worker && other->state != WORKER_GONE && other->spec->suite &&
            worker->spec->suite) {
            add_neighbour(other, worker->spec->suite);
            add_neighbour(worker, other->spec->suite);
        }
    }
}

static void on_gone(Worker *worker)
{
    note_neighbours(worker);
    if (worker->termination == TERMINATION_NONE)
        agent_take_phase(worker);
    if (worker->termination == TERMINATION_TIMEOUT)
        agent_note_stacks(worker);
    if (worker->child.wedged)
        outcome_wedged(worker);
    else if (worker->termination == TERMINATION_CANCELLED && worker->cause.length > 0)
        outcome_stuck(worker);

    /* A wedge is blamed on the test even after an interruption, or the resume would repeat it. */
    bool wedged_by_test = worker->child.wedged && !worker->span.conditions.stuck_before;
    bool testing = worker->state == WORKER_TESTING;
    if (testing && worker->termination == TERMINATION_CANCELLED && !wedged_by_test)
        outcome_abandoned(worker, worker->cancel_reason);
    else if (testing || (worker->termination != TERMINATION_CANCELLED && !worker->child.wedged))
        states[worker->state].on_gone(worker);

    ahead_end(worker);
    worker_save_log(worker);
    child_close(&worker->child);
    worker_enter(worker, WORKER_GONE, INFINITY);
    worker->termination = TERMINATION_NONE;
    if (worker->pending)
        pending_request_check(worker);
}

bool lifecycle_advance(Worker *worker, const struct pollfd *watched)
{
    if (worker->state == WORKER_GONE)
        return false;
    Child *child = &worker->child;
    bool due = watched[CHILD_WATCH_CONTROL].revents || worker->run->now >= child->deadline;
    /* Check for death first, so that the reads below get everything that the worker wrote. */
    bool gone = due && child_advance(child, worker->run->now);
    if ((due || watched[CHILD_WATCH_CHANNEL].revents) && !agent_take_messages(worker, on_message))
        termination_begin(worker, TERMINATION_BAD_MESSAGE, STAGE_TERMINATE);
    if (watched[CHILD_WATCH_CHANNEL].revents & POLLOUT)
        agent_send_more(worker);
    if (due || watched[CHILD_WATCH_OUTPUT].revents)
        agent_take_output(worker);
    if (due || watched[CHILD_WATCH_STACKS].revents)
        agent_take_stacks(worker);

    if (gone)
        on_gone(worker);
    else if (child->stage == STAGE_RUNNING && worker->run->now >= worker->span.deadline)
        termination_on_timeout(worker);
    return gone;
}

void lifecycle_start(Run *run, WorkerSpec *spec, Batch *batch, Device **devices)
{
    Worker *worker = memory_zeroed(sizeof *worker);
    worker->run = run;
    worker->spec = spec;
    worker->started_at = clock_steady();
    worker->devices = devices;
    worker->gpu = device_names(devices);
    worker->was_standby = !batch;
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
        .grace = run->settings.grace,
        .outlived_file = (char *)run->settings.outlived,
        .outlived_line = line,
    };
    bool started = child_start(&worker->child, &spec->command, &options, &error);
    memory_free_strings(options.variables);
    if (started) {
        agent_greet(worker);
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
        .suite = worker->spec->suite,
        .node = worker->state == WORKER_TESTING ? batch_current(worker->batch)->node : NULL,
        .gpu = worker->gpu,
        .arm = worker->spec->arm,
        .starting = worker->state == WORKER_STARTING,
        .doing = worker->termination == TERMINATION_NONE ? states[worker->state].doing : "ending",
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
        worker->spec->failed_starts = 0;
    if (worker->sent > 0 && batch && batch_remaining(batch) > 0)
        worker->spec->list_size = MAX(SHORTEST_LIST, LIST_GROWTH * (size_t)worker->attempts);
    if (batch && (batch->listing || batch_remaining(batch) > 0) && !batch_is_partial_trial(batch))
        run_requeue(worker->run, batch);
    else
        batch_free(batch);

    worker_save_log(worker);
    child_close(&worker->child);
    span_free(&worker->span);
    pending_free(worker->pending);
    leave_devices(worker);
    arrfree(worker->stuck);
    arrfree(worker->beside);
    free(worker->gpu);
    buffer_free(&worker->cause);
    buffer_free(&worker->survivor);
    buffer_free(&worker->inbox);
    buffer_free(&worker->outbox);
    buffer_free(&worker->stacks);
    parser_free(&worker->parser);
    free(worker);
}
