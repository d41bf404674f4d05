/* One process of the agent, taking one batch through these states:
 *
 *     STARTING --collected--> TESTING --nothing more to grant--> EXITING --> GONE
 *
 * A worker that is kept after a bad attempt is WAITING while a fresh one makes the retry, so that
 * tests still complete in their order. One whose GPU is being checked is PAUSED. In each state it
 * can send a message, pass its deadline, or be gone. docs/architecture.md has the protocol. What
 * remains of the batch when the worker is gone returns to the front of the queue. */
#ifndef OUTLAST_RUN_WORKER_H
#define OUTLAST_RUN_WORKER_H

#include "journal/parser.h"
#include "proc/thread.h"
#include "run/run.h"

typedef enum WorkerState {
    WORKER_STARTING,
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

/* The stretch of a worker's life that one capture and one deadline cover: its start, one attempt,
 * or its exit. */
typedef struct Span {
    double began, deadline;
    char output[64]; /* where in the run folder the capture is saved */
    Capture capture;
    Circumstances circumstances; /* for a hearing, should it come to one */

    /* What the agent has said so far. The strings are owned. */
    char *phase; /* NULL until it has begun the test */
    char *importing;
    State state;
    char *message;
    long reruns;
    bool inherited;
} Span;

typedef struct Hearing Hearing;

struct Worker {
    Run *run;
    Batch *batch;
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
    Hearing *hearing;      /* of its last attempt, or NULL */
    bool recalled;         /* it is to start no further test */
    bool excused;          /* what went wrong is on record, so a bad exit is no news */

    Buffer inbox, stacks;
    Parser parser;

    long spans;
    long attempts; /* completed */
    double born;   /* since the epoch */
    double startup_seconds, first_test_began, longest_attempt;
};

/* Takes the batch and the array `devices`, and joins `run->workers`. If no process can be made,
 * requeues the batch and returns false. That counts as a failed start, unless we are `crowded`:
 * other workers are alive, and will give back what they hold. */
bool worker_start(Run *run, Batch *batch, Device **devices, bool crowded);

/* Lets a waiting worker go on, if its wait is over. Returns whether it did. */
bool worker_wake(Worker *worker);

/* Lets a paused worker go on, if its devices are open again. */
void worker_unpause(Worker *worker);

/* Fills in CHILD_DESCRIPTORS entries to poll, and returns its next deadline. */
double worker_watch(const Worker *worker, struct pollfd *watched);

/* Acts on whatever has happened. `watched` is what poll made of worker_watch's entries.
 * Returns true on the call in which the worker becomes GONE. */
bool worker_advance(Worker *worker, const struct pollfd *watched);

/* Ends the worker from `rung` on. A test in progress is abandoned for `reason`, not blamed. */
void worker_dismiss(Worker *worker, Rung rung, const char *reason);

/* Has it start no further test. One that is still starting is dismissed. */
void worker_recall(Worker *worker);

/* The same, and cuts a test in progress short: its GPU is lost. */
void worker_evict(Worker *worker);

/* `oldest` is the thread of its tree that has been in state D longest. Ends it after `limit`. */
void worker_note_stuck(Worker *worker, const Thread *oldest, double limit);

/* Saves what a test in progress has printed so far, in case the host is about to die. */
void worker_save_output(Worker *worker);

Activity worker_activity(const Worker *worker);

/* Requeues what remains of the batch. */
void worker_free(Worker *worker);

#endif
