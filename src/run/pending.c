#include "run/pending.h"

#include "base/memory.h"

/* A test with a pending attempt has ended, but its effect on the GPUs is not known yet. */
void pending_mark_overlap(Worker *worker)
{
    const Run *run = worker->run;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *other = run->workers[i];
        if (other == worker || (other->state != WORKER_TESTING && !other->pending))
            continue;
        bool shared = device_count_shared(worker->devices, other->devices) > 0;
        worker->span.conditions.overlapped = other->span.conditions.overlapped = true;
        worker->span.conditions.shared |= shared;
        other->span.conditions.shared |= shared;
    }
}

void pending_mark_failed_start(const Worker *worker)
{
    const Run *run = worker->run;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *other = run->workers[i];
        other->span.conditions.shared |= device_count_shared(worker->devices, other->devices) > 0;
    }
}

/* Once a test has wedged a GPU, the other tests on it get stuck too, and the first is not known. */
static void note_stuck_neighbours(Worker *worker)
{
    const Run *run = worker->run;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *other = run->workers[i];
        if (other != worker && other->state == WORKER_TESTING && arrlenu(other->stuck) > 0 &&
            device_count_shared(worker->devices, other->devices) > 0)
            worker->pending->conditions.stuck_too = other->span.conditions.stuck_too = true;
    }
}

void pending_open(Worker *worker, const Record *attempt)
{
    PendingAttempt *pending = worker->pending = memory_zeroed(sizeof *pending);
    Record kept = *attempt;
    kept.output = worker->span.output; /* the kernel log may still add output */
    Buffer line = {0};
    Error never;
    record_write(&kept, &line);
    parser_read(&pending->attempt, line.data, line.length, &never);
    pending->attempt.record.line = NULL;
    buffer_free(&line);

    pending->capture = worker->span.capture;
    worker->span.capture = (Capture){.output.limits = pending->capture.output.limits};
    pending->conditions = worker->span.conditions;
    if (worker->gpu)
        note_stuck_neighbours(worker);
}

Record pending_describe(Worker *worker)
{
    PendingAttempt *pending = worker->pending;
    Record attempt = pending->attempt.record;
    run_save(worker->run, &pending->capture, attempt.output, true);
    if (capture_is_empty(&pending->capture))
        attempt.output = NULL;
    if (pending->wedge) {
        attempt.state = STATE_TIMEDOUT;
        attempt.signature = "wedge";
        attempt.message = pending->wedge;
    }
    if (record_state_is_failure(attempt.state))
        run_classify(worker->run, &attempt, &pending->capture);
    return attempt;
}

void pending_request_check(Worker *worker)
{
    PendingAttempt *pending = worker->pending;
    pending->conditions.wedged = worker->child.wedged;
    if (worker->child.wedged && !pending->conditions.stuck_before)
        pending->wedge = memory_copy(worker->survivor.data);
    Record attempt = pending_describe(worker);
    const Hooks *hooks = &worker->run->hooks;
    hooks->on_pending_attempt(hooks->context, &attempt, pending->conditions);
}

void pending_free(PendingAttempt *pending)
{
    if (!pending)
        return;
    parser_free(&pending->attempt);
    capture_clear(&pending->capture);
    free(pending->wedge);
    free(pending);
}
