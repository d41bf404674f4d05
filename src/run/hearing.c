#include "run/hearing.h"

#include "base/memory.h"

/* A test that is being heard has ended, but what it did to the GPUs is not known yet. */
void hearing_note_company(Worker *worker)
{
    const Run *run = worker->run;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *other = run->workers[i];
        if (other == worker || (other->state != WORKER_TESTING && !other->hearing))
            continue;
        bool shared = device_count_shared(worker->devices, other->devices) > 0;
        worker->span.circumstances.crowded = other->span.circumstances.crowded = true;
        worker->span.circumstances.shared |= shared;
        other->span.circumstances.shared |= shared;
    }
}

void hearing_note_intruder(const Worker *worker)
{
    const Run *run = worker->run;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *other = run->workers[i];
        other->span.circumstances.shared |=
            device_count_shared(worker->devices, other->devices) > 0;
    }
}

/* Once one test has wedged a GPU, its neighbours stick too, and none can say who was first. */
static void note_stuck_neighbours(Worker *worker)
{
    const Run *run = worker->run;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *other = run->workers[i];
        if (other != worker && other->state == WORKER_TESTING && arrlenu(other->stuck) > 0 &&
            device_count_shared(worker->devices, other->devices) > 0)
            worker->hearing->circumstances.stuck_too = other->span.circumstances.stuck_too = true;
    }
}

void hearing_open(Worker *worker, const Record *attempt)
{
    Hearing *hearing = worker->hearing = memory_zeroed(sizeof *hearing);
    Record kept = *attempt;
    kept.output = worker->span.output; /* the kernel log may yet give it one */
    Buffer line = {0};
    Error never;
    record_write(&kept, &line);
    parser_read(&hearing->attempt, line.data, line.length, &never);
    hearing->attempt.record.line = NULL;
    buffer_free(&line);

    hearing->capture = worker->span.capture;
    worker->span.capture = (Capture){.output.limits = hearing->capture.output.limits};
    hearing->circumstances = worker->span.circumstances;
    if (worker->gpu)
        note_stuck_neighbours(worker);
}

Record hearing_describe(Worker *worker)
{
    Hearing *hearing = worker->hearing;
    Record attempt = hearing->attempt.record;
    run_save(worker->run, &hearing->capture, attempt.output, true);
    if (capture_is_empty(&hearing->capture))
        attempt.output = NULL;
    if (hearing->wedge) {
        attempt.state = STATE_TIMEDOUT;
        attempt.signature = "wedge";
        attempt.message = hearing->wedge;
    }
    if (record_state_is_failure(attempt.state))
        run_classify(worker->run, &attempt, &hearing->capture);
    return attempt;
}

void hearing_begin(Worker *worker)
{
    Hearing *hearing = worker->hearing;
    hearing->circumstances.wedged = worker->child.wedged;
    if (worker->child.wedged && !hearing->circumstances.stuck_before)
        hearing->wedge = memory_copy(worker->survivor.data);
    Record attempt = hearing_describe(worker);
    const Hooks *hooks = &worker->run->hooks;
    hooks->hear(hooks->context, &attempt, hearing->circumstances);
}

void hearing_free(Hearing *hearing)
{
    if (!hearing)
        return;
    parser_free(&hearing->attempt);
    capture_clear(&hearing->capture);
    free(hearing->wedge);
    free(hearing);
}
