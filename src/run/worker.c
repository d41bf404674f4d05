#include "run/worker.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"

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

bool worker_is_running(const Worker *worker)
{
    return worker->termination == TERMINATION_NONE && worker->child.stage == STAGE_RUNNING;
}
