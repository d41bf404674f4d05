/* One process of the agent, taking one batch through these states:
 *
 *     STARTING --collected--> TESTING --nothing more to grant--> EXITING --> GONE
 *         |                      ^
 *         +--> STANDBY --> WAKING
 *
 * One that has no batch when it has collected is a STANDBY until it is given one: see pool.h. A
 * worker that is kept after a bad attempt is WAITING while a fresh one makes the retry, so that
 * tests still complete in their order. One whose GPU is being checked is PAUSED. In each state it
 * can send a message, pass its deadline, or be gone. What remains of the batch when the worker is
 * gone returns to the front of the queue. */
#ifndef OUTLAST_RUN_WORKER_H
#define OUTLAST_RUN_WORKER_H

#include "journal/parser.h"
#include "proc/thread.h"
#include "run/run.h"
#include "run/span.h"

typedef enum WorkerState {
    WORKER_STARTING,
    WORKER_STANDBY,
    WORKER_WAKING,
    WORKER_TESTING,
    WORKER_WAITING,
    WORKER_PAUSED,
    WORKER_EXITING,
    WORKER_GONE, /* but perhaps with a hearing still to come */
} WorkerState;

/* Why the supervisor is ending a worker. From then on its messages count for nothing. */
typedef enum Ending {
    ENDING_NONE,
    ENDING_OVERDUE,   /* it passed a deadline, or was cut short for `cause` */
    ENDING_GARBLED,   /* it sent something that is no message */
    ENDING_DISMISSED, /* through no fault of its own */
} Ending;

/* How busy its processes have been lately. */
typedef struct Load {
    double since, cpu; /* the last look, and the seconds of CPU until then */
    double cores;      /* between the last two looks */
    bool blocked;      /* its start has been idle for too long */
} Load;

typedef struct Hearing Hearing;

struct Worker {
    Run *run;
    Recipe *recipe;
    Batch *batch;     /* NULL for a standby */
    char name[32];    /* LAUNCH.SERIAL */
    Device **devices; /* an array */
    char *gpu;        /* their names */
    Child child;
    WorkerState state;
    Span span;
    Ending ending;
    const char *dismissal; /* the reason, with ENDING_DISMISSED */
    Buffer cause;          /* why it was cut short, if it was */
    Buffer survivor;       /* what outlived SIGKILL, if anything did */
    Thread *stuck;         /* an array: see thread_track_stuck */
    const char **beside;   /* an array: the last few suites that had a process beside it */
    Hearing *hearing;      /* of its last attempt, or NULL */
    bool stood_by;         /* it is a standby, or was one */
    bool recalled;         /* it is to start no further test */
    bool excused;          /* what went wrong is on record, so a bad exit is no news */
    bool starved;          /* it could not start, in a shortage that has lasted */

    Buffer inbox, stacks;
    Parser parser;

    long spans;
    long attempts; /* completed */
    double born;   /* by clock_steady */
    double first_test_began, longest_attempt;
    Load load;
};

/* Takes the array `devices` and the batch, if any, and joins `run->workers`. If no process can be
 * made, that is a failed start: it requeues the batch. */
void worker_start(Run *run, Recipe *recipe, Batch *batch, Device **devices);

/* Gives a batch to a standby, which may still be starting. */
void worker_assign(Worker *worker, Batch *batch);

/* Takes the batch from one that has run no test, which makes it a standby. */
Batch *worker_yield(Worker *worker);

/* Lets a waiting worker go on, if its wait is over. Returns whether it did. */
bool worker_resume(Worker *worker);

/* Lets a paused worker go on, if its devices are open again. */
void worker_unpause(Worker *worker);

/* Has a test begin that was waiting for the disk, if that wait is over. */
void worker_begin_test(Worker *worker);

/* Fills in CHILD_DESCRIPTORS entries to poll, and returns its next deadline. */
double worker_watch(const Worker *worker, struct pollfd *watched);

/* Acts on whatever has happened. `watched` is what poll made of worker_watch's entries.
 * Returns true on the call in which the worker becomes GONE. */
bool worker_advance(Worker *worker, const struct pollfd *watched);

/* Between tests: has it tear down and exit. */
void worker_retire(Worker *worker);

/* Or waking. */
bool worker_is_starting(const Worker *worker);

/* Whether it counts towards the run's jobs, and as a user of its devices. */
bool worker_takes_job(const Worker *worker);

/* Saves what a test in progress has printed so far, in case the host is about to die. */
void worker_save_output(Worker *worker);

Activity worker_activity(const Worker *worker);

/* Requeues what remains of the batch, unless that is a spoilt trial. */
void worker_free(Worker *worker);

#endif
