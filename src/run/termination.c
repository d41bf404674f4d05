#include "run/termination.h"

#include "run/agent.h"
#include "run/ahead.h"

void termination_request_exit(Worker *worker)
{
    const Settings *settings = &worker->run->settings;
    bool unused = worker->state == WORKER_STANDBY;
    ahead_end(worker);
    agent_release(worker);
    worker_enter(worker, WORKER_EXITING,
                 unused ? settings->grace.terminate : settings->timeouts.exit);
}

void termination_begin(Worker *worker, Termination termination, KillStage stage)
{
    if (worker->termination == TERMINATION_NONE) {
        worker->termination = termination;
        agent_take_phase(worker);
        ahead_withdraw(worker);
    }
    child_escalate(&worker->child, stage, worker->run->now);
}

void termination_cancel(Worker *worker, KillStage stage, const char *reason)
{
    if (worker->state == WORKER_GONE ||
        (worker->child.reported && worker->child.stage != STAGE_AWAIT_SIGNAL))
        return; /* it died first, and that is what gets recorded */
    worker->cancel_reason = reason;
    termination_begin(worker, TERMINATION_CANCELLED, stage);
    agent_release(worker);
}

void termination_drain(Worker *worker)
{
    worker->draining = true;
    bool idle = worker->state == WORKER_WAITING || worker->state == WORKER_STANDBY;
    /* Discarding a standby is routine, so it gets SIGINT, which lets its imports clean up. */
    if (worker_is_starting(worker) && worker->termination == TERMINATION_NONE)
        termination_cancel(worker, worker->batch ? STAGE_TERMINATE : STAGE_INTERRUPT, "recalled");
    else if (idle && worker->child.stage == STAGE_RUNNING)
        termination_request_exit(worker);
}

/* Acts as if the deadline were now. `worker->cause` says why. */
static void time_out_now(Worker *worker)
{
    worker->span.deadline = worker->run->now;
    termination_begin(worker, TERMINATION_TIMEOUT, STAGE_STACKS);
}

void termination_on_gpu_lost(Worker *worker)
{
    termination_drain(worker);
    if (worker->state == WORKER_TESTING && worker->child.stage == STAGE_RUNNING) {
        buffer_add_text(&worker->cause, "cut short: its GPU was lost");
        time_out_now(worker);
    }
}

void termination_note_stuck(Worker *worker, const Thread *oldest, double limit)
{
    /* A worker's first test is always blamed. Otherwise, with a thread that gets stuck during
     * import, that test would never get a verdict. */
    bool before = worker->attempts > 0 && oldest->stuck_since <= worker->span.began;
    worker->span.conditions.stuck_before = before;
    if (worker->run->now - oldest->stuck_since < limit)
        return;
    buffer_format(&worker->cause, "stuck in the kernel for %g s: ", limit);
    thread_describe(oldest, &worker->cause);
    if (before && worker->state == WORKER_TESTING)
        termination_cancel(worker, STAGE_TERMINATE, "bystander");
    else
        time_out_now(worker);
}

void termination_on_timeout(Worker *worker)
{
    /* A test is not blamed for the time that earlier tests in its process took. */
    bool by_file = worker->state == WORKER_TESTING && worker->attempts > 0 &&
                   worker->run->now < worker->span.own_deadline;
    if (by_file)
        termination_cancel(worker, STAGE_TERMINATE, "file-timeout");
    else
        termination_begin(worker, TERMINATION_TIMEOUT, STAGE_STACKS);
}
