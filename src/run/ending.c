#include "run/ending.h"

#include "run/agent.h"

void ending_request_exit(Worker *worker)
{
    const Settings *settings = &worker->run->settings;
    bool unused = worker->state == WORKER_STANDBY;
    agent_release(worker);
    worker_enter(worker, WORKER_EXITING,
                 unused ? settings->patience.terminate : settings->timeouts.exit);
}

void ending_begin(Worker *worker, Ending ending, Rung rung)
{
    if (worker->ending == ENDING_NONE) {
        worker->ending = ending;
        agent_take_phase(worker);
    }
    child_climb(&worker->child, rung, worker->run->now);
}

void ending_dismiss(Worker *worker, Rung rung, const char *reason)
{
    if (worker->state == WORKER_GONE ||
        (worker->child.reported && worker->child.rung != RUNG_LINGER))
        return; /* it died first, and that stands */
    worker->dismissal = reason;
    ending_begin(worker, ENDING_DISMISSED, rung);
    agent_release(worker);
}

void ending_recall(Worker *worker)
{
    worker->recalled = true;
    bool idle = worker->state == WORKER_WAITING || worker->state == WORKER_STANDBY;
    /* A standby goes in the ordinary course of things, so its imports get to clear up after them.
     */
    if (worker_is_starting(worker) && worker->ending == ENDING_NONE)
        ending_dismiss(worker, worker->batch ? RUNG_TERMINATE : RUNG_INTERRUPT, "recalled");
    else if (idle && worker->child.rung == RUNG_RUNNING)
        ending_request_exit(worker);
}

/* As if its deadline were now. `cause` says why. */
static void cut_short(Worker *worker)
{
    worker->span.deadline = worker->run->now;
    ending_begin(worker, ENDING_OVERDUE, RUNG_STACKS);
}

void ending_evict(Worker *worker)
{
    ending_recall(worker);
    if (worker->state == WORKER_TESTING && worker->child.rung == RUNG_RUNNING) {
        buffer_add_text(&worker->cause, "cut short: its GPU was lost");
        cut_short(worker);
    }
}

void ending_note_stuck(Worker *worker, const Thread *oldest, double limit)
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
        ending_dismiss(worker, RUNG_TERMINATE, "bystander");
    else
        cut_short(worker);
}

void ending_overdue(Worker *worker)
{
    /* A test is not to blame for the time that others in its process took. */
    bool by_file = worker->state == WORKER_TESTING && worker->attempts > 0 &&
                   worker->run->now < worker->span.own_deadline;
    if (by_file)
        ending_dismiss(worker, RUNG_TERMINATE, "file-timeout");
    else
        ending_begin(worker, ENDING_OVERDUE, RUNG_STACKS);
}
