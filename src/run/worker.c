#include "run/worker.h"

#include "base/clock.h"
#include "base/memory.h"
#include "run/hearing.h"
#include "run/outcome.h"
#include "run/place.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum { MESSAGE_LIMIT = 256 << 20, STACKS_LIMIT = 256 << 10 };

/* Stacks come in many small writes. A pause this long means that they are all there. */
static const double STACKS_PAUSE = 0.1;

static void clear_span(Span *span)
{
    capture_clear(&span->capture);
    free(span->phase);
    free(span->importing);
    free(span->message);
}

static void enter(Worker *worker, WorkerState state, double timeout)
{
    const Run *run = worker->run;
    clear_span(&worker->span);
    worker->state = state;
    worker->span = (Span){
        .began = run->now,
        .deadline = run->now + timeout,
        .capture.output.limits = run->settings.output,
        .circumstances = {.born = worker->born, .began = clock_wall()},
    };
    snprintf(worker->span.output, sizeof worker->span.output, "output/%s-%ld.log", worker->name,
             worker->spans++);
}

static void take_output(Worker *worker)
{
    Buffer printed = {0};
    child_read(&worker->child.output, &printed);
    capture_add(&worker->span.capture, printed.data, printed.length);
    buffer_free(&printed);
}

/* The agent takes the end of its orders as the order to tear down and exit. */
static void end_orders(Worker *worker)
{
    shutdown(worker->child.channel, SHUT_WR);
}

static void retire(Worker *worker)
{
    end_orders(worker);
    enter(worker, WORKER_EXITING, worker->run->settings.timeouts.exit);
}

static void end(Worker *worker, Ending ending, Rung rung)
{
    if (worker->ending == ENDING_NONE)
        worker->ending = ending;
    child_climb(&worker->child, rung, worker->run->now);
}

void worker_dismiss(Worker *worker, Rung rung, const char *reason)
{
    if (worker->state == WORKER_GONE ||
        (worker->child.reported && worker->child.rung != RUNG_LINGER))
        return; /* it died first, and that stands */
    worker->dismissal = reason;
    end(worker, ENDING_DISMISSED, rung);
    end_orders(worker);
}

void worker_recall(Worker *worker)
{
    worker->recalled = true;
    if (worker->state == WORKER_STARTING && worker->ending == ENDING_NONE)
        worker_dismiss(worker, RUNG_TERMINATE, "recalled");
    else if (worker->state == WORKER_WAITING && worker->child.rung == RUNG_RUNNING)
        retire(worker);
}

/* As if its deadline were now. `cause` says why. */
static void cut_short(Worker *worker)
{
    worker->span.deadline = worker->run->now;
    end(worker, ENDING_OVERDUE, RUNG_STACKS);
}

void worker_evict(Worker *worker)
{
    worker_recall(worker);
    if (worker->state == WORKER_TESTING && worker->child.rung == RUNG_RUNNING) {
        buffer_add_text(&worker->cause, "cut short: its GPU was lost");
        cut_short(worker);
    }
}

void worker_note_stuck(Worker *worker, const Thread *oldest, double limit)
{
    /* A first test has no such excuse, or a thread that sticks on import would keep it from ever
     * getting a verdict. */
    bool before = worker->attempts > 0 && oldest->stuck_since <= worker->span.began;
    worker->span.circumstances.stuck_before = before;
    if (worker->run->now - oldest->stuck_since < limit)
        return;
    buffer_format(&worker->cause, "stuck in the kernel for %g s: ", limit);
    thread_describe(oldest, &worker->cause);
    if (before && worker->state == WORKER_TESTING)
        worker_dismiss(worker, RUNG_TERMINATE, "bystander");
    else
        cut_short(worker);
}

static double file_time_left(const Worker *worker)
{
    return worker->first_test_began + worker->run->settings.timeouts.file - worker->run->now;
}

/* Grants the current task and reserves the next: pytest must know it to keep fixtures alive. */
static void grant(Worker *worker)
{
    Run *run = worker->run;
    const Task *task = batch_current(worker->batch);
    enter(worker, WORKER_TESTING, fmin(run->settings.timeouts.test, file_time_left(worker)));
    hearing_note_company(worker);
    Record start = {
        .event = "start",
        .node = task->node,
        .time = clock_wall(),
        .worker = worker->name,
        .gpu = worker->gpu,
        .output = worker->span.output,
    };
    /* A test on a GPU can take the host down at once, and must be known afterwards. */
    if (!run_journal(run, &start) || (worker->gpu && !run_sync(run)))
        return;

    Buffer order = {0};
    buffer_format(&order, "{\"run\":%zu", task->position);
    if (batch_remaining(worker->batch) > 1)
        buffer_format(&order, ",\"next\":%zu", task[1].position);
    buffer_add_text(&order, "}\n");
    /* This fails only if the worker is dead or deaf, which its keeper or its deadline will say. */
    send(worker->child.channel, order.data, order.length, MSG_NOSIGNAL);
    buffer_free(&order);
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
    if (batch_remaining(batch) == 0 || !has_time || batch->recipe->deferred || !is_wanted(worker))
        retire(worker);
    else if (place_is_open(worker->run, worker->devices))
        grant(worker);
    else
        enter(worker, WORKER_PAUSED, INFINITY);
}

static void on_collected(Worker *worker, const Record *collected)
{
    worker->startup_seconds = worker->run->now - worker->span.began;
    worker->first_test_began = worker->run->now;
    worker->excused = collected->state == STATE_ERROR;
    bool falls_short =
        batch_locate(worker->batch, collected->nodes) > 0 || arrlenu(collected->nodes) == 0;
    if (outcome_is_collection_doubted(worker, collected, falls_short)) {
        worker->excused = true;
        retire(worker);
    } else if (worker->batch->listing) {
        outcome_listed(worker, collected);
        retire(worker);
    } else if (collected->state == STATE_ERROR) {
        outcome_failed_start(worker);
        retire(worker);
    } else {
        run_miss(worker->run, batch_split_uncollected(worker->batch), "not-collected",
                 "its worker collected no such ID: does it change from process to process?");
        go_on(worker);
    }
}

static void on_finished(Worker *worker, const Record *finished)
{
    worker->excused = finished->spent;
    memory_assign(&worker->span.message, finished->message);
    Sequel sequel = outcome_finished(worker, !finished->spent);
    if (sequel == SEQUEL_GO_ON)
        go_on(worker);
    else if (sequel == SEQUEL_WAIT)
        enter(worker, WORKER_WAITING, INFINITY);
    else
        retire(worker);
}

static void end_wait(Worker *worker)
{
    worker->first_test_began += worker->run->now - worker->span.began;
    go_on(worker);
}

bool worker_wake(Worker *worker)
{
    const Recipe *recipe = worker->batch->recipe;
    const Run *run = worker->run;
    bool awaited = recipe->retries_apart > 0 && is_wanted(worker) && !run_has_given_up(run, recipe);
    if (worker->state != WORKER_WAITING || worker->child.rung != RUNG_RUNNING || awaited)
        return false;
    end_wait(worker);
    return true;
}

void worker_unpause(Worker *worker)
{
    if (worker->state == WORKER_PAUSED && worker->child.rung == RUNG_RUNNING &&
        (!is_wanted(worker) || place_is_open(worker->run, worker->devices)))
        end_wait(worker);
}

static void on_overdue(Worker *worker)
{
    /* A test is not to blame for the time that others in its process took. */
    bool by_file = worker->state == WORKER_TESTING && worker->attempts > 0 &&
                   worker->run->now < worker->span.began + worker->run->settings.timeouts.test;
    if (by_file)
        worker_dismiss(worker, RUNG_TERMINATE, "file-timeout");
    else
        end(worker, ENDING_OVERDUE, RUNG_STACKS);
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
    [WORKER_TESTING] = {.doing = "testing",
                        .awaited = "finished",
                        .on_awaited = on_finished,
                        .on_gone = outcome_died_testing},
    [WORKER_WAITING] = {.doing = "waiting for a retry in", .on_gone = outcome_died_idle},
    [WORKER_PAUSED] = {.doing = "waiting for a health check in", .on_gone = outcome_died_idle},
    [WORKER_EXITING] = {.doing = "exiting", .on_gone = outcome_exited},
    [WORKER_GONE] = {.doing = "checking health after a failure in"},
};

/* The agent says things as soon as it knows them, since it may not live to say them later. */
static void note_progress(Span *span, const Record *message)
{
    if (message->phase)
        memory_assign(&span->phase, message->phase);
    if (message->importing)
        memory_assign(&span->importing, message->importing);
    if (message->state != STATE_NONE)
        span->state = message->state;
    if (message->message)
        memory_assign(&span->message, message->message);
    if (message->log)
        capture_add(&span->capture, message->log, strlen(message->log));
    if (message->traceback)
        capture_note(&span->capture, "traceback", message->traceback);
    span->reruns += message->reruns;
    span->inherited = span->inherited || message->inherited;
}

static void on_message(Worker *worker, const char *line, size_t length)
{
    const Record *message = &worker->parser.record;
    const char *awaited = states[worker->state].awaited;
    Error ignored;
    bool parsed = parser_read(&worker->parser, line, length, &ignored);
    bool is_awaited = parsed && awaited && record_is(message, awaited);
    if (!is_awaited && !(parsed && record_is(message, "progress"))) {
        end(worker, ENDING_GARBLED, RUNG_TERMINATE);
        return;
    }
    /* After an awaited message the agent waits, so this is all of the span's output and no more. */
    if (is_awaited || message->log)
        take_output(worker);
    note_progress(&worker->span, message);
    if (is_awaited)
        states[worker->state].on_awaited(worker, message);
}

static void take_messages(Worker *worker)
{
    Buffer *inbox = &worker->inbox;
    size_t searched = inbox->length;
    size_t taken = 0;
    child_read(&worker->child.channel, inbox);
    while (worker->ending == ENDING_NONE && searched < inbox->length) {
        char *newline = memchr(inbox->data + searched, '\n', inbox->length - searched);
        if (!newline)
            break;
        *newline = '\0';
        searched = (size_t)(newline - inbox->data) + 1;
        on_message(worker, inbox->data + taken, searched - 1 - taken);
        taken = searched;
    }
    if (inbox->length - taken > MESSAGE_LIMIT)
        end(worker, ENDING_GARBLED, RUNG_TERMINATE);
    buffer_drop(inbox, worker->ending == ENDING_NONE ? taken : inbox->length);
}

static void take_stacks(Worker *worker)
{
    Buffer more = {0};
    child_read(&worker->child.stacks, &more);
    if (more.length > 0 && worker->stacks.length < STACKS_LIMIT) {
        buffer_add(&worker->stacks, more.data, more.length);
        if (worker->child.rung == RUNG_STACKS)
            worker->child.deadline = worker->run->now + STACKS_PAUSE;
    }
    buffer_free(&more);
}

static void on_gone(Worker *worker)
{
    if (worker->ending == ENDING_OVERDUE)
        capture_note(&worker->span.capture, "Python stacks at the deadline",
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
    enter(worker, WORKER_GONE, INFINITY);
    worker->ending = ENDING_NONE;
    if (worker->hearing)
        hearing_begin(worker);
}

bool worker_advance(Worker *worker, const struct pollfd *watched)
{
    if (worker->state == WORKER_GONE)
        return false;
    Child *child = &worker->child;
    bool due = watched[CHILD_WATCH_CONTROL].revents || worker->run->now >= child->deadline;
    /* Death first, so that everything written before it is read after it. */
    bool gone = due && child_advance(child, worker->run->now);
    if (due || watched[CHILD_WATCH_CHANNEL].revents)
        take_messages(worker);
    if (due || watched[CHILD_WATCH_OUTPUT].revents)
        take_output(worker);
    if (due || watched[CHILD_WATCH_STACKS].revents)
        take_stacks(worker);

    if (gone)
        on_gone(worker);
    else if (child->rung == RUNG_RUNNING && worker->run->now >= worker->span.deadline)
        on_overdue(worker);
    return gone;
}

double worker_watch(const Worker *worker, struct pollfd *watched)
{
    double deadline = child_watch(&worker->child, worker->span.deadline, watched);
    return worker->state == WORKER_GONE ? INFINITY : deadline;
}

bool worker_start(Run *run, Batch *batch, Device **devices, bool crowded)
{
    Worker *worker = memory_zeroed(sizeof *worker);
    worker->run = run;
    worker->batch = batch;
    worker->born = clock_wall();
    worker->devices = devices;
    worker->gpu = device_names(devices);
    batch->home = batch->gpus == 1 ? devices[0] : NULL;
    batch->recipe->workers++;
    snprintf(worker->name, sizeof worker->name, "%ld.%ld", run->settings.launch,
             ++run->workers_started);
    enter(worker, WORKER_STARTING, run->settings.timeouts.startup);

    Error error;
    char **pin = device_pin(devices);
    bool started =
        child_start(&worker->child, &batch->recipe->command, pin, run->settings.patience, &error);
    memory_free_strings(pin);
    if (started) {
        arrput(run->workers, worker);
        return true;
    }
    memory_assign(&worker->span.message, error.text);
    if (!crowded)
        outcome_failed_start(worker);
    worker_free(worker);
    return false;
}

void worker_save_output(Worker *worker)
{
    if (worker->state == WORKER_TESTING)
        run_save(worker->run, &worker->span.capture, worker->span.output);
}

Activity worker_activity(const Worker *worker)
{
    return (Activity){
        .suite = worker->batch->recipe->suite,
        .node = worker->state == WORKER_TESTING ? batch_current(worker->batch)->node : NULL,
        .gpu = worker->gpu,
        .starting = worker->state == WORKER_STARTING,
        .doing = worker->ending == ENDING_NONE ? states[worker->state].doing : "ending",
        .seconds = worker->run->now - worker->span.began,
    };
}

void worker_free(Worker *worker)
{
    Batch *batch = worker->batch;
    batch->recipe->workers--;
    if (worker->attempts > 0)
        batch->recipe->failed_starts = 0;
    if (batch->listing || batch_remaining(batch) > 0)
        run_requeue(worker->run, batch);
    else
        batch_free(batch);

    child_close(&worker->child);
    clear_span(&worker->span);
    hearing_free(worker->hearing);
    arrfree(worker->devices);
    arrfree(worker->stuck);
    free(worker->gpu);
    buffer_free(&worker->cause);
    buffer_free(&worker->survivor);
    buffer_free(&worker->inbox);
    buffer_free(&worker->stacks);
    parser_free(&worker->parser);
    free(worker);
}
