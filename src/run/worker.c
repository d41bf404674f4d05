#include "run/worker.h"

#include "base/clock.h"

#include <math.h>
#include <stdio.h>

/* A bundle can then leave out a part of a process's output. */
enum { LOG_BYTES = 8 << 20, UNSAVED_BYTES = 256 << 10 };

void worker_enter(Worker *worker, WorkerState state, double timeout)
{
    Run *run = worker->run;
    span_free(&worker->span);
    run->pool.stale |= state != WORKER_TESTING || worker->state != WORKER_TESTING;
    worker->state = state;
    worker->span = (Span){
        .began = run->now,
        .deadline = run->now + timeout,
        .limit = timeout,
        .capture.output.limits = run->settings.output,
        .capture.trace.settings = worker->spec->trace,
        .conditions = {.started_at = worker->started_at, .began = clock_steady()},
    };
    snprintf(worker->span.output, sizeof worker->span.output, "output/%s-%ld.log", worker->name,
             worker->spans++);
}

Batch *worker_yield(Worker *worker)
{
    Batch *batch = worker->batch;
    worker->batch = NULL;
    worker->was_standby = true;
    worker->spec->workers -= batch != NULL;
    return batch;
}

double worker_watch(const Worker *worker, struct pollfd *watched)
{
    double deadline = child_watch(&worker->child, worker->span.deadline, watched);
    watched[CHILD_WATCH_CHANNEL].events |= worker->outbox.length > 0 ? POLLOUT : 0;
    return worker->state == WORKER_GONE ? INFINITY : deadline;
}

bool worker_is_starting(const Worker *worker)
{
    return worker->state == WORKER_STARTING || worker->state == WORKER_WAKING;
}

bool worker_takes_job(const Worker *worker)
{
    return worker->batch && worker->state != WORKER_WAITING;
}

void worker_save_output(Worker *worker)
{
    if (worker->state == WORKER_TESTING)
        run_save(worker->run, &worker->span.capture, worker->span.output, false);
}

void worker_save_log(Worker *worker)
{
    run_append_output(worker->run, worker->log.name, &worker->log.unsaved);
}

void worker_log_output(Worker *worker, Record *attempt)
{
    SharedLog *log = &worker->log;
    if (log->count == 0 || log->size > LOG_BYTES) {
        worker_save_log(worker);
        snprintf(log->name, sizeof log->name, "output/%s-all-%ld.log", worker->name, ++log->count);
        log->size = 0;
    }
    Buffer text = {0};
    capture_whole(&worker->span.capture, &text);
    buffer_add(&log->unsaved, text.data, text.length);
    attempt->output = log->name;
    attempt->offset = log->size;
    attempt->bytes = (long)text.length;
    log->size += attempt->bytes;
    buffer_free(&text);
    if (log->unsaved.length > UNSAVED_BYTES)
        worker_save_log(worker);
}

bool worker_may_rely_on(const Worker *worker, off_t position)
{
    Durability needed = worker->gpu ? FILE_SYNCED : FILE_CACHED;
    return writer_has_reached(worker->run->settings.journal, position, needed);
}

bool worker_is_running(const Worker *worker)
{
    return worker->termination == TERMINATION_NONE && worker->child.stage == STAGE_RUNNING;
}
