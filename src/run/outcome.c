#include "run/outcome.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/secrets.h"
#include "cause/children.h"
#include "proc/tree.h"
#include "run/pending.h"
#include "run/pool.h"
#include "run/shortage.h"
#include "run/termination.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

/* A record of the span that is ending. */
static Record describe_unsaved_span(const Worker *worker, const char *event)
{
    const Span *span = &worker->span;
    return (Record){
        .event = event,
        .time = clock_wall(),
        .duration = fmin(worker->run->now, span->deadline) - span->began,
        .message = span->message,
        .worker = worker->name,
        .gpu = worker->gpu,
        .arm = worker->spec->arm,
        .output = capture_is_empty(&span->capture) ? NULL : span->output,
    };
}

/* The same, with its output saved in a file of its own. */
static Record describe_span(Worker *worker, const char *event)
{
    run_save(worker->run, &worker->span.capture, worker->span.output, true);
    return describe_unsaved_span(worker, event);
}

/* Adds how the process ended, if it has. The message is stored in `text`. */
static void describe_death(const Worker *worker, Record *record, Buffer *text)
{
    const Child *child = &worker->child;
    record->signal = child_signal(child);
    if (worker->termination == TERMINATION_TIMEOUT && worker->cause.length > 0) {
        buffer_add_text(text, worker->cause.data);
    } else if (worker->termination == TERMINATION_TIMEOUT) {
        buffer_format(text, "timed out after %g s", worker->span.limit);
    } else if (worker->termination == TERMINATION_BAD_MESSAGE) {
        buffer_add_text(text, "something wrote to the descriptor that outlast's agent uses");
    } else if (record->signal) {
        buffer_format(text, "the process died of %s", record->signal);
    } else if (child->reported && WIFEXITED(child->status)) {
        record->exit_status = (Optional){.present = true, .value = WEXITSTATUS(child->status)};
        buffer_format(text, "the process exited with status %d", WEXITSTATUS(child->status));
    }
    /* An earlier exception is more useful than the death that followed it. */
    if (!record->message || worker->termination == TERMINATION_TIMEOUT)
        record->message = text->data;
}

static void classify(Worker *worker, Record *failure)
{
    run_classify(worker->run, failure, &worker->span.capture);
}

static bool needs_check(const Worker *worker, const Record *record)
{
    const Hooks *hooks = &worker->run->hooks;
    return hooks->needs_check(hooks->context, record, worker->span.conditions);
}

bool outcome_collection_needs_check(Worker *worker, const Record *collected, bool is_incomplete)
{
    Record listing = {
        .event = "collected",
        .state = collected->state,
        .message = collected->message,
        .suite = worker->spec->suite,
        .variant = worker->spec->variant,
        .gpu = worker->gpu,
        .suspect = is_incomplete,
    };
    if (!listing.gpu || !listing.suite)
        return false;
    if (listing.state == STATE_ERROR)
        classify(worker, &listing);
    return needs_check(worker, &listing);
}

static void report_listing(Worker *worker, Record *listing)
{
    const Hooks *hooks = &worker->run->hooks;
    listing->suite = worker->spec->suite;
    listing->variant = worker->spec->variant;
    listing->gpu = worker->gpu;
    worker->batch->listing = false;
    if (!worker->run->broken)
        hooks->listed(hooks->context, listing);
}

void outcome_listed_piece(Worker *worker, const Record *piece)
{
    const Hooks *hooks = &worker->run->hooks;
    Record listing = *piece;
    listing.suite = worker->spec->suite;
    hooks->listed(hooks->context, &listing);
}

void outcome_listed(Worker *worker, const Record *collected)
{
    Record listing = *collected;
    if (arrlenu(listing.nodes) > 0 || listing.number > 0)
        worker->spec->failed_starts = 0;
    if (listing.state == STATE_ERROR) {
        listing = describe_span(worker, "collected");
        listing.state = STATE_ERROR;
        listing.reason = worker->hit_shortage ? "no-worker" : collected->reason;
        classify(worker, &listing);
    }
    report_listing(worker, &listing);
}

static Record describe_incident(Worker *worker, const char *reason, Buffer *text)
{
    Record incident = describe_span(worker, "incident");
    incident.reason = reason;
    incident.suite = worker->spec->suite;
    describe_death(worker, &incident, text);
    classify(worker, &incident);
    return incident;
}

static void record_incident(Worker *worker, const char *reason)
{
    Buffer text = {0};
    Record incident = describe_incident(worker, reason, &text);
    if (!worker->batch->best_effort)
        run_journal_and_notify(worker->run, &incident);
    buffer_free(&text);
}

static void give_up_listing(Worker *worker)
{
    const char *reason = worker->termination == TERMINATION_TIMEOUT ? "timeout" : "death";
    Buffer text = {0};
    bool is_own = worker->child.keeper && !worker->child.start_failed && !worker->hit_shortage;
    Record listing = describe_incident(worker, is_own ? reason : "no-worker", &text);
    listing.event = "collected";
    listing.state = STATE_ERROR;
    listing.importing = worker->span.importing;
    report_listing(worker, &listing);
    buffer_free(&text);
}

static void record_mishap(Worker *worker, const Record *collected)
{
    Buffer text = {0};
    Record mishap = describe_incident(worker, worker->was_standby ? "standby" : "beside", &text);
    mishap.event = "mishap";
    mishap.phase = worker->state == WORKER_STARTING ? "start" : NULL;
    mishap.state = worker->termination == TERMINATION_TIMEOUT ? STATE_TIMEDOUT : STATE_NONE;
    if (collected && collected->state != STATE_ERROR)
        mishap.message = "the worker collected fewer tests than expected, or skipped more";
    if (mishap.phase)
        pending_mark_failed_start(worker);
    run_journal_and_notify(worker->run, &mishap);
    buffer_free(&text);
}

/* A failed import prints its cause, so look for a shortage there. Most are the file's own fault. */
static bool output_shows_shortage(Worker *worker, const Record *collected)
{
    static const char *const signs[] = {"temporarily unavailable", "start new thread",
                                        "pthread_create", "hread creation", "open files"};
    Buffer text = {0};
    capture_text(&worker->span.capture, &text);
    buffer_add_text(&text, collected->message ? collected->message : "");
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        found = found || memmem(text.data, text.length, signs[i], strlen(signs[i]));
    buffer_free(&text);
    return found;
}

bool outcome_is_shortage(Worker *worker, const Record *collected)
{
    if (worker->state != WORKER_STARTING || worker->termination != TERMINATION_NONE ||
        worker->child.wedged || (collected && !output_shows_shortage(worker, collected)))
        return false;
    FailureCause cause =
        shortage_find_cause(worker->run, worker->span.began, worker->child.start_failed);
    worker->hit_shortage = cause == CAUSE_LONG_SHORTAGE;
    if (cause == CAUSE_SHORTAGE) /* standbys may be using what it lacked */
        pool_clear(worker->run, worker->run->devices, worker);
    return cause == CAUSE_SHORTAGE;
}

bool outcome_blame_standbys(Worker *worker, const Record *collected)
{
    if (!worker->was_standby && pool_count_on(worker->run, worker->devices) == 0)
        return false;
    /* The death of a worker that had a batch is an incident, whatever the cause. */
    if (worker->was_standby || collected)
        record_mishap(worker, collected);
    else
        record_incident(worker, "start");
    pool_note_mishap(worker);

    /* A standby that failed while waiting says nothing about the next. Otherwise the file may fail
     * when it is imported twice at once, and only a start with no standbys can show that. */
    bool harmed = worker->state == WORKER_WAKING && (!collected || collected->state == STATE_ERROR);
    if (worker->batch && !harmed)
        worker->batch->no_standbys = true;
    return true;
}

void outcome_blocked(Worker *worker)
{
    Record mishap = describe_span(worker, "mishap");
    mishap.reason = "beside";
    mishap.phase = "start";
    mishap.suite = worker->spec->suite;
    mishap.message = "the worker's start was blocked, so the standbys were discarded";
    run_journal_and_notify(worker->run, &mishap);
}

void outcome_failed_start(Worker *worker)
{
    const Batch *batch = worker->batch;
    bool has_reported = worker->failure_recorded; /* it reported its failure, and did not die */
    if ((!has_reported && outcome_is_shortage(worker, NULL)) ||
        outcome_blame_standbys(worker, NULL))
        return;
    batch->spec->failed_starts++;
    record_incident(worker, "start");
    if (batch->listing && (batch->best_effort || run_has_given_up(worker->run, batch->spec)))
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
    bool clean = worker->termination == TERMINATION_NONE && worker->child.status == 0;
    if (!clean && !worker->failure_recorded && worker->batch)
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
        .suite = worker->spec->suite,
        .worker = worker->name,
        .gpu = worker->gpu,
        .arm = worker->spec->arm,
        .keeper = worker->child.wedged ? worker->child.keeper : 0,
    };
    if (worker->state != WORKER_TESTING)
        incident.output = describe_span(worker, "incident").output;
    run_journal_and_notify(worker->run, &incident);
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
    batch_label_record(worker->batch, &abandon);
    abandon.reason = reason;
    abandon.message = NULL;
    run_journal(worker->run, &abandon);
}

/* The record which says that an attempt of the current task does not count. */
static Record describe_abandon(const Worker *worker, const Record *attempt, const char *reason)
{
    Record abandon = *attempt;
    abandon.event = "abandon";
    batch_label_record(worker->batch, &abandon);
    abandon.time = clock_wall();
    abandon.state = STATE_NONE;
    abandon.number = 0;
    abandon.known = abandon.link = NULL;
    abandon.reason = reason;
    return abandon;
}

/* Returns whether the test skipped because it lacked GPUs, so that the skip is not a verdict. Tests
 * that must share a process get more GPUs together. A trial gets more only before any of its tests
 * has run. */
static bool supply_gpus(Worker *worker, const Record *skip)
{
    Run *run = worker->run;
    Batch *batch = worker->batch;
    Need need = run->hooks.need(run->hooks.context, skip);
    bool is_missed = need.no_gpu && skip->state == STATE_SKIPPED &&
                     batch_tries(batch)->result.failure == STATE_NONE;
    if (!is_missed && (need.gpus == 0 || batch_is_partial_trial(batch)))
        return false;
    Record abandon = describe_abandon(worker, skip, is_missed ? "no-gpu" : "needs-gpus");
    abandon.beside = NULL;
    run_journal(run, &abandon);
    worker->attempts++;
    if (is_missed) {
        run_miss(run, batch_split_current(batch), "no-gpu", need.no_gpu);
    } else if (!batch->splittable) {
        batch_set_gpus(batch, need.gpus);
        worker->draining = true;
    } else {
        run_postpone(run, batch, need.gpus);
    }
    return true;
}

static Record describe_attempt(Worker *worker)
{
    Record attempt = describe_unsaved_span(worker, "attempt");
    attempt.node = batch_current(worker->batch)->node;
    batch_label_record(worker->batch, &attempt);
    attempt.number = batch_tries(worker->batch)->result.attempts + 1;
    attempt.state = worker->span.state == STATE_NONE ? STATE_ERROR : worker->span.state;
    attempt.reruns = worker->span.reruns;
    attempt.inherited = worker->span.inherited;
    attempt.signal = worker->span.signal;
    attempt.beside = attempt.state == STATE_PASSED ? NULL : worker->beside;
    return attempt;
}

/* Journals a classified attempt of the current task and, unless it will be retried, the result. A
 * task to be retried stays first in the batch, for the next process. If the current process is
 * kept, the task gets a batch of its own. */
static NextStep journal_attempt(Worker *worker, Record *attempt, bool reusable)
{
    Run *run = worker->run;
    if (attempt->state == STATE_SKIPPED && supply_gpus(worker, attempt))
        return reusable ? STEP_CONTINUE : STEP_EXIT;
    bool bad = record_state_is_failure(attempt->state);
    run->deciding = worker->pending ? &worker->pending->capture : &worker->span.capture;
    Decision decision = run->hooks.decide(run->hooks.context, attempt);
    run->deciding = NULL;
    attempt->retry = bad && decision.retry;
    bool kept = reusable && (!bad || decision.keep_worker);
    worker->attempts++;
    worker->longest_attempt = fmax(worker->longest_attempt, attempt->duration);

    Tries *tries = batch_tries(worker->batch);
    const char *node = batch_current(worker->batch)->node;
    result_add_attempt(&tries->result, attempt);
    tries->seconds += attempt->duration;
    tries->processes += !kept || attempt->retry;
    pool_note_attempt(worker, attempt);
    if (attempt->quarantined)
        arrput(run->quarantined, memory_copy(node));
    if (!attempt->retry) {
        Record result = result_record(&tries->result, node);
        batch_label_record(worker->batch, &result);
        run_journal_with_next(run, attempt);
        run_journal_and_notify(run, &result);
        batch_advance(worker->batch);
        return kept ? STEP_CONTINUE : STEP_EXIT;
    }
    run_journal(run, attempt);
    worker->batch->started_after = decision.freshness >= FRESH_NEW ? clock_steady() : 0;
    worker->batch->no_standbys = decision.freshness == FRESH_NO_STANDBYS;
    if (!kept || batch_remaining(worker->batch) == 1 || worker->batch->alone)
        return STEP_EXIT;
    run_requeue(run, batch_split_retry(worker->batch));
    return STEP_WAIT;
}

/* A bad attempt has a file of its own, for a person to open. So does an attempt that was saved
 * while it ran. */
static void save_output(Worker *worker, Record *attempt)
{
    Capture *capture = &worker->span.capture;
    if (record_state_is_failure(attempt->state) || capture->has_file)
        run_save(worker->run, capture, worker->span.output, true);
    else if (attempt->output)
        worker_log_output(worker, attempt);
}

static NextStep close_attempt(Worker *worker, const Record *raw, bool reusable)
{
    Record attempt = *raw;
    bool bad = record_state_is_failure(attempt.state);
    if (bad && worker->span.children.length > 0)
        capture_note(&worker->span.capture, CHILDREN_NOTE, worker->span.children.data);
    if (bad) {
        capture_note_trace(&worker->span.capture);
        attempt.output = capture_is_empty(&worker->span.capture) ? NULL : worker->span.output;
        classify(worker, &attempt);
        worker->span.conditions.standbys = pool_count_on(worker->run, worker->devices) > 0;
    }
    bool must_check = (bad || attempt.gpu) && needs_check(worker, &attempt);
    if (must_check || worker->child.wedged) {
        run_save(worker->run, &worker->span.capture, worker->span.output, true);
        pending_open(worker, raw);
        return STEP_EXIT;
    }
    save_output(worker, &attempt);
    return journal_attempt(worker, &attempt, reusable);
}

NextStep outcome_finished(Worker *worker, const Record *finished)
{
    /* What follows a failure must wait for its retry. */
    bool reusable =
        !finished->spent && !(finished->continues && record_state_is_failure(finished->state));
    Record attempt = describe_attempt(worker);
    if (finished->duration > 0) /* the agent's, since we may read several verdicts at once */
        attempt.duration = finished->duration;
    if (attempt.state == STATE_PASSED && finished->skipped_parts) {
        char *reasons = memory_copy(finished->skipped_parts);
        secrets_hide_text(reasons);
        Record skip = attempt;
        skip.message = reasons;
        skip.output = NULL;
        bool runs_again = supply_gpus(worker, &skip);
        free(reasons);
        if (runs_again)
            return reusable ? STEP_CONTINUE : STEP_EXIT;
    }
    return close_attempt(worker, &attempt, reusable);
}

NextStep outcome_missed(Worker *worker, const Record *finished)
{
    const char *reason = finished->reason ? finished->reason : "no-worker";
    outcome_abandoned(worker, reason);
    worker->attempts++;
    if (batch_tries(worker->batch)->result.failure != STATE_NONE)
        reason = "not-collected"; /* with this reason, the earlier failure is kept */
    run_miss(worker->run, batch_split_current(worker->batch), reason, worker->span.message);
    return finished->spent ? STEP_EXIT : STEP_CONTINUE;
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
    if (worker->termination == TERMINATION_TIMEOUT)
        attempt.state = STATE_TIMEDOUT;
    else if (worker->termination == TERMINATION_BAD_MESSAGE)
        attempt.state =
            STATE_FAILED; /* it may have continued since, so its phase is not reliable */
    else if (span->state != STATE_FAILED)
        attempt.state = strcmp(span->phase, "call") == 0 ? STATE_FAILED : STATE_ERROR;
    Buffer text = {0};
    describe_death(worker, &attempt, &text);
    close_attempt(worker, &attempt, false);
    buffer_free(&text);
}

static void abandon_and_requeue(Worker *worker, const Record *attempt, Resolution resolution)
{
    const char *reason = resolution == RESOLUTION_NONE ? "interrupted" : "bystander";
    Record abandon = describe_abandon(worker, attempt, reason);
    abandon.suspect = resolution >= RESOLUTION_RERUN_ALONE;
    run_journal_and_notify(worker->run, &abandon);
    worker->batch->no_standbys |= resolution == RESOLUTION_RERUN_NO_STANDBYS;
    if (!abandon.suspect || batch_is_partial_trial(worker->batch))
        return;

    Run *run = worker->run;
    Batch *suspect = batch_split_current(worker->batch);
    suspect->alone = true;
    suspect->urgent = resolution == RESOLUTION_RERUN_ALONE;
    if (suspect->urgent) {
        run_requeue(run, suspect);
        for (size_t i = 0; i < arrlenu(run->workers); i++)
            termination_drain(run->workers[i]);
    } else {
        TAILQ_INSERT_TAIL(&run->queue, suspect, link);
    }
}

void outcome_resolve_pending(Worker *worker)
{
    const PendingAttempt *pending = worker->pending;
    Record attempt = pending_describe(worker);
    if (pending->resolution >= RESOLUTION_RERUN ||
        (pending->resolution == RESOLUTION_NONE && !pending->wedge)) {
        abandon_and_requeue(worker, &attempt, pending->resolution);
        return;
    }
    attempt.quarantined = pending->resolution == RESOLUTION_QUARANTINE || pending->wedge;
    journal_attempt(worker, &attempt, false);
}
