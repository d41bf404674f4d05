#include "run/outcome.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/secrets.h"
#include "proc/tree.h"
#include "run/ending.h"
#include "run/hearing.h"
#include "run/pool.h"
#include "run/shortage.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

/* A record of the span that is ending, with its output saved. */
static Record describe_span(Worker *worker, const char *event)
{
    Span *span = &worker->span;
    run_save(worker->run, &span->capture, span->output, true);
    return (Record){
        .event = event,
        .time = clock_wall(),
        .duration = fmin(worker->run->now, span->deadline) - span->began,
        .message = span->message,
        .worker = worker->name,
        .gpu = worker->gpu,
        .arm = worker->recipe->arm,
        .output = capture_is_empty(&span->capture) ? NULL : span->output,
    };
}

/* Adds how the process ended, if it has. The message is kept in `words`. */
static void describe_death(const Worker *worker, Record *record, Buffer *words)
{
    const Child *child = &worker->child;
    record->signal = child_signal(child);
    if (worker->ending == ENDING_OVERDUE && worker->cause.length > 0) {
        buffer_add_text(words, worker->cause.data);
    } else if (worker->ending == ENDING_OVERDUE) {
        buffer_format(words, "timed out after %g s", worker->span.limit);
    } else if (worker->ending == ENDING_GARBLED) {
        buffer_add_text(words, "something wrote to the descriptor that outlast's agent uses");
    } else if (record->signal) {
        buffer_format(words, "the process died of %s", record->signal);
    } else if (child->reported && WIFEXITED(child->status)) {
        record->exit_status = (Optional){.present = true, .value = WEXITSTATUS(child->status)};
        buffer_format(words, "the process exited with status %d", WEXITSTATUS(child->status));
    }
    /* An exception that came first says more than the death that followed it. */
    if (!record->message || worker->ending == ENDING_OVERDUE)
        record->message = words->data;
}

static void classify(Worker *worker, Record *failure)
{
    run_classify(worker->run, failure, &worker->span.capture);
}

static bool is_doubted(const Worker *worker, const Record *record)
{
    const Hooks *hooks = &worker->run->hooks;
    return hooks->doubt(hooks->context, record, worker->span.circumstances);
}

bool outcome_is_collection_doubted(Worker *worker, const Record *collected, bool falls_short)
{
    Record listing = {
        .event = "collected",
        .state = collected->state,
        .message = collected->message,
        .suite = worker->recipe->suite,
        .variant = worker->recipe->variant,
        .gpu = worker->gpu,
        .suspect = falls_short,
    };
    if (!listing.gpu || !listing.suite)
        return false;
    if (listing.state == STATE_ERROR)
        classify(worker, &listing);
    return is_doubted(worker, &listing);
}

static void hand_over_listing(Worker *worker, Record *listing)
{
    const Hooks *hooks = &worker->run->hooks;
    listing->suite = worker->recipe->suite;
    listing->variant = worker->recipe->variant;
    listing->gpu = worker->gpu;
    worker->batch->listing = false;
    if (!worker->run->broken)
        hooks->listed(hooks->context, listing);
}

void outcome_listed(Worker *worker, const Record *collected)
{
    Record listing = *collected;
    if (arrlenu(listing.nodes) > 0)
        worker->recipe->failed_starts = 0;
    if (listing.state == STATE_ERROR) {
        listing = describe_span(worker, "collected");
        listing.state = STATE_ERROR;
        listing.reason = worker->starved ? "no-worker" : collected->reason;
        classify(worker, &listing);
    }
    hand_over_listing(worker, &listing);
}

static Record describe_incident(Worker *worker, const char *reason, Buffer *words)
{
    Record incident = describe_span(worker, "incident");
    incident.reason = reason;
    incident.suite = worker->recipe->suite;
    describe_death(worker, &incident, words);
    classify(worker, &incident);
    return incident;
}

static void record_incident(Worker *worker, const char *reason)
{
    Buffer words = {0};
    Record incident = describe_incident(worker, reason, &words);
    if (!worker->batch->expendable)
        run_announce(worker->run, &incident);
    buffer_free(&words);
}

static void give_up_listing(Worker *worker)
{
    const char *reason = worker->ending == ENDING_OVERDUE ? "timeout" : "death";
    Buffer words = {0};
    bool is_own = worker->child.keeper && !worker->child.unmade && !worker->starved;
    Record listing = describe_incident(worker, is_own ? reason : "no-worker", &words);
    listing.event = "collected";
    listing.state = STATE_ERROR;
    listing.importing = worker->span.importing;
    hand_over_listing(worker, &listing);
    buffer_free(&words);
}

static void record_mishap(Worker *worker, const Record *collected)
{
    Buffer words = {0};
    Record mishap = describe_incident(worker, worker->stood_by ? "standby" : "beside", &words);
    mishap.event = "mishap";
    mishap.phase = worker->state == WORKER_STARTING ? "start" : NULL;
    mishap.state = worker->ending == ENDING_OVERDUE ? STATE_TIMEDOUT : STATE_NONE;
    if (collected && collected->state != STATE_ERROR)
        mishap.message = "it collected fewer tests than were expected, or skipped more";
    if (mishap.phase)
        hearing_note_intruder(worker);
    run_announce(worker->run, &mishap);
    buffer_free(&words);
}

/* An import that fails says why, so most such failures are plainly the file's own. */
static bool tells_of_shortage(Worker *worker, const Record *collected)
{
    static const char *const signs[] = {"temporarily unavailable", "start new thread",
                                        "pthread_create", "hread creation", "open files"};
    Buffer text = {0};
    capture_text(&worker->span.capture, &text);
    buffer_add_text(&text, collected->message ? collected->message : "");
    bool tells = false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        tells = tells || memmem(text.data, text.length, signs[i], strlen(signs[i]));
    buffer_free(&text);
    return tells;
}

bool outcome_is_starved(Worker *worker, const Record *collected)
{
    if (worker->state != WORKER_STARTING || worker->ending != ENDING_NONE || worker->child.wedged ||
        (collected && !tells_of_shortage(worker, collected)))
        return false;
    Blame blame = shortage_judge(worker->run, worker->span.began, worker->child.unmade);
    worker->starved = blame == BLAME_LASTING;
    if (blame == BLAME_SHORTAGE) /* standbys may hold what it lacked */
        pool_clear(worker->run, worker->run->devices, worker);
    return blame == BLAME_SHORTAGE;
}

bool outcome_excuse_start(Worker *worker, const Record *collected)
{
    if (!worker->stood_by && pool_count_on(worker->run, worker->devices) == 0)
        return false;
    /* The death of a worker that was needed is an incident, whatever else may be to blame. */
    if (worker->stood_by || collected)
        record_mishap(worker, collected);
    else
        record_incident(worker, "start");
    pool_note_mishap(worker);

    /* One that came to grief while waiting says nothing about the next. Otherwise the file may not
     * bear being imported twice at once, and only a start by itself can show that. */
    bool harmed = worker->state == WORKER_WAKING && (!collected || collected->state == STATE_ERROR);
    if (worker->batch && !harmed)
        worker->batch->solitary = true;
    return true;
}

void outcome_blocked(Worker *worker)
{
    Record mishap = describe_span(worker, "mishap");
    mishap.reason = "beside";
    mishap.phase = "start";
    mishap.suite = worker->recipe->suite;
    mishap.message = "its start had come to a halt, so the standbys were discarded";
    run_announce(worker->run, &mishap);
}

void outcome_failed_start(Worker *worker)
{
    const Batch *batch = worker->batch;
    bool is_judged = worker->excused; /* it has said that it failed, and not died */
    if ((!is_judged && outcome_is_starved(worker, NULL)) || outcome_excuse_start(worker, NULL))
        return;
    batch->recipe->failed_starts++;
    record_incident(worker, "start");
    if (batch->listing && (batch->expendable || run_has_given_up(worker->run, batch->recipe)))
        give_up_listing(worker);
}

void outcome_died_idle(Worker *worker)
{
    if (worker->attempts == 0)
        outcome_failed_start(worker);
    else
        record_incident(worker, "between-tests");
}

void outcome_exited(Worker *worker)
{
    bool clean = worker->ending == ENDING_NONE && worker->child.status == 0;
    if (!clean && !worker->excused && worker->batch)
        record_incident(worker, "exit");
}

static void record_stuck(Worker *worker, const char *reason, const Buffer *message)
{
    Record incident = {
        .event = "incident",
        .time = clock_wall(),
        .reason = reason,
        .phase = worker->state == WORKER_STARTING ? "start" : NULL,
        .message = message->data,
        .suite = worker->recipe->suite,
        .worker = worker->name,
        .gpu = worker->gpu,
        .arm = worker->recipe->arm,
        .keeper = worker->child.wedged ? worker->child.keeper : 0,
    };
    if (worker->state != WORKER_TESTING)
        incident.output = describe_span(worker, "incident").output;
    run_announce(worker->run, &incident);
}

void outcome_stuck(Worker *worker)
{
    record_stuck(worker, "stuck", &worker->cause);
}

void outcome_wedged(Worker *worker)
{
    buffer_add_text(&worker->survivor, "a process outlived SIGKILL: ");
    tree_describe_survivor(worker->child.keeper, &worker->survivor);
    record_stuck(worker, "wedge", &worker->survivor);
}

void outcome_abandoned(Worker *worker, const char *reason)
{
    Record abandon = describe_span(worker, "abandon");
    abandon.node = batch_current(worker->batch)->node;
    batch_stamp(worker->batch, &abandon);
    abandon.reason = reason;
    abandon.message = NULL;
    run_journal(worker->run, &abandon);
}

/* The record that says that an attempt of the current task does not count. */
static Record describe_abandon(const Worker *worker, const Record *attempt, const char *reason)
{
    Record abandon = *attempt;
    abandon.event = "abandon";
    batch_stamp(worker->batch, &abandon);
    abandon.time = clock_wall();
    abandon.state = STATE_NONE;
    abandon.number = 0;
    abandon.known = abandon.link = NULL;
    abandon.reason = reason;
    return abandon;
}

/* Returns whether the skip was for want of GPUs, and so is no verdict. Tests that must share a
 * process get more GPUs together, and a trial only before any of its tests has run. */
static bool supply_gpus(Worker *worker, const Record *skip)
{
    Run *run = worker->run;
    Batch *batch = worker->batch;
    Need need = run->hooks.need(run->hooks.context, skip);
    bool is_missed = need.no_gpu && skip->state == STATE_SKIPPED &&
                     batch_current(batch)->result.failure == STATE_NONE;
    if (!is_missed && (need.gpus == 0 || batch_is_spoilt(batch)))
        return false;
    Record abandon = describe_abandon(worker, skip, is_missed ? "no-gpu" : "needs-gpus");
    abandon.beside = NULL;
    run_journal(run, &abandon);
    worker->attempts++;
    if (is_missed) {
        run_miss(run, batch_split_current(batch), "no-gpu", need.no_gpu);
    } else if (!batch->splittable) {
        batch_set_gpus(batch, need.gpus);
        worker->recalled = true;
    } else {
        run_postpone(run, batch, need.gpus);
    }
    return true;
}

static Record describe_attempt(Worker *worker)
{
    const Task *task = batch_current(worker->batch);
    Record attempt = describe_span(worker, "attempt");
    attempt.node = task->node;
    batch_stamp(worker->batch, &attempt);
    attempt.number = task->result.attempts + 1;
    attempt.state = worker->span.state == STATE_NONE ? STATE_ERROR : worker->span.state;
    attempt.reruns = worker->span.reruns;
    attempt.inherited = worker->span.inherited;
    attempt.signal = worker->span.signal;
    attempt.beside = attempt.state == STATE_PASSED ? NULL : worker->beside;
    return attempt;
}

/* A task to be retried stays first in the batch, for the next process. If this one is kept, the
 * task gets a batch of its own. */
static Sequel journal_attempt(Worker *worker, Record *attempt, bool fit)
{
    Run *run = worker->run;
    if (attempt->state == STATE_SKIPPED && supply_gpus(worker, attempt))
        return fit ? SEQUEL_GO_ON : SEQUEL_RETIRE;
    bool bad = record_state_is_failure(attempt->state);
    run->settling = worker->hearing ? &worker->hearing->capture : &worker->span.capture;
    Decision decision = run->hooks.decide(run->hooks.context, attempt);
    run->settling = NULL;
    attempt->retry = bad && decision.retry;
    bool kept = fit && (!bad || decision.keep_worker);
    worker->attempts++;
    worker->longest_attempt = fmax(worker->longest_attempt, attempt->duration);

    Task *task = batch_current(worker->batch);
    result_add_attempt(&task->result, attempt);
    task->seconds += attempt->duration;
    task->processes += !kept || attempt->retry;
    pool_note_attempt(worker, attempt);
    if (attempt->quarantined)
        arrput(run->quarantined, memory_copy(task->node));
    if (!attempt->retry) {
        Record result = result_record(&task->result, task->node);
        batch_stamp(worker->batch, &result);
        run_journal_with_next(run, attempt);
        run_announce(run, &result);
        batch_advance(worker->batch);
        return kept ? SEQUEL_GO_ON : SEQUEL_RETIRE;
    }
    run_journal(run, attempt);
    worker->batch->born_after = decision.freshness >= FRESH_NEW ? clock_steady() : 0;
    worker->batch->solitary = decision.freshness == FRESH_SOLITARY;
    if (!kept || batch_remaining(worker->batch) == 1 || worker->batch->alone)
        return SEQUEL_RETIRE;
    run_requeue(run, batch_split_retry(worker->batch));
    return SEQUEL_WAIT;
}

static Sequel close_attempt(Worker *worker, const Record *raw, bool fit)
{
    Record attempt = *raw;
    bool bad = record_state_is_failure(attempt.state);
    if (bad) {
        classify(worker, &attempt);
        worker->span.circumstances.standbys = pool_count_on(worker->run, worker->devices) > 0;
    }
    bool doubted = (bad || attempt.gpu) && is_doubted(worker, &attempt);
    if (!doubted && !worker->child.wedged)
        return journal_attempt(worker, &attempt, fit);
    hearing_open(worker, raw);
    return SEQUEL_RETIRE;
}

Sequel outcome_finished(Worker *worker, const Record *finished)
{
    bool fit = !finished->spent;
    Record attempt = describe_attempt(worker);
    if (attempt.state == STATE_PASSED && finished->skipped_parts) {
        char *reasons = memory_copy(finished->skipped_parts);
        secrets_hide_text(reasons);
        Record skip = attempt;
        skip.message = reasons;
        bool runs_again = supply_gpus(worker, &skip);
        free(reasons);
        if (runs_again)
            return fit ? SEQUEL_GO_ON : SEQUEL_RETIRE;
    }
    return close_attempt(worker, &attempt, fit);
}

Sequel outcome_missed(Worker *worker, const Record *finished)
{
    const char *reason = finished->reason ? finished->reason : "no-worker";
    outcome_abandoned(worker, reason);
    worker->attempts++;
    if (batch_current(worker->batch)->result.failure != STATE_NONE)
        reason = "not-collected"; /* for which a failure stands */
    run_miss(worker->run, batch_split_current(worker->batch), reason, worker->span.message);
    return finished->spent ? SEQUEL_RETIRE : SEQUEL_GO_ON;
}

void outcome_died_testing(Worker *worker)
{
    const Span *span = &worker->span;
    if (!span->phase) {
        outcome_abandoned(worker, "not-begun");
        if (!worker->child.wedged)
            outcome_died_idle(worker);
        return;
    }

    Record attempt = describe_attempt(worker);
    attempt.phase = span->phase;
    attempt.beside = worker->beside;
    if (!record_state_is_failure(span->state))
        attempt.message = NULL; /* at most the reason for a skip */
    if (worker->ending == ENDING_OVERDUE)
        attempt.state = STATE_TIMEDOUT;
    else if (worker->ending == ENDING_GARBLED)
        attempt.state = STATE_FAILED; /* it may have moved on since, so its phase says nothing */
    else if (span->state != STATE_FAILED)
        attempt.state = strcmp(span->phase, "call") == 0 ? STATE_FAILED : STATE_ERROR;
    Buffer words = {0};
    describe_death(worker, &attempt, &words);
    close_attempt(worker, &attempt, false);
    buffer_free(&words);
}

static void excuse(Worker *worker, const Record *attempt, Ruling ruling)
{
    const char *reason = ruling == RULING_NONE ? "interrupted" : "bystander";
    Record abandon = describe_abandon(worker, attempt, reason);
    abandon.suspect = ruling >= RULING_ALONE;
    run_announce(worker->run, &abandon);
    worker->batch->solitary |= ruling == RULING_SOLITARY;
    if (!abandon.suspect || batch_is_spoilt(worker->batch))
        return;

    Run *run = worker->run;
    Batch *suspect = batch_split_current(worker->batch);
    suspect->alone = true;
    suspect->urgent = ruling == RULING_ALONE;
    if (suspect->urgent) {
        run_requeue(run, suspect);
        for (size_t i = 0; i < arrlenu(run->workers); i++)
            ending_recall(run->workers[i]);
    } else {
        TAILQ_INSERT_TAIL(&run->queue, suspect, link);
    }
}

void outcome_resolve_pending(Worker *worker)
{
    const Hearing *hearing = worker->hearing;
    Record attempt = hearing_describe(worker);
    if (hearing->ruling >= RULING_AGAIN || (hearing->ruling == RULING_NONE && !hearing->wedge)) {
        excuse(worker, &attempt, hearing->ruling);
        return;
    }
    attempt.quarantined = hearing->ruling == RULING_QUARANTINE || hearing->wedge;
    journal_attempt(worker, &attempt, false);
}
