/* One process of the agent, taking one batch through these states:
 *
 *     STARTING --collected--> TESTING --nothing more to grant--> EXITING
 *
 * A worker that is kept after a bad attempt is WAITING while a fresh one makes the retry, so that
 * tests still complete in their order. In each state it can send a message, pass its deadline, or
 * be gone. docs/architecture.md has the protocol. What remains of the batch when the worker is gone
 * returns to the front of the queue. */
#ifndef OUTLAST_RUN_WORKER_H
#define OUTLAST_RUN_WORKER_H

#include "journal/parser.h"
#include "run/run.h"

#include <poll.h>

typedef enum WorkerState {
    WORKER_STARTING,
    WORKER_TESTING,
    WORKER_WAITING,
    WORKER_EXITING
} WorkerState;

/* Why the supervisor is ending a worker. From then on its messages count for nothing. */
typedef enum Ending {
    ENDING_NONE,
    ENDING_OVERDUE,   /* it passed a deadline */
    ENDING_GARBLED,   /* it sent something that is no message */
    ENDING_DISMISSED, /* through no fault of its own */
} Ending;

/* The stretch of a worker's life that one capture and one deadline cover: its start, one attempt,
 * or its exit. */
typedef struct Span {
    double began, deadline;
    char output[64]; /* where in the run folder the capture is saved */
    Capture capture;

    /* What the agent has said so far. The strings are owned. */
    char *phase; /* NULL until it has begun the test */
    char *importing;
    State state;
    char *message;
    long reruns;
    bool inherited;
} Span;

typedef struct Worker {
    Run *run;
    Batch *batch;
    char name[32]; /* LAUNCH.SERIAL */
    Child child;
    WorkerState state;
    Span span;
    Ending ending;
    const char *dismissal; /* the reason, with ENDING_DISMISSED */
    bool excused;          /* what went wrong is on record, so a bad exit is no news */

    Buffer inbox, stacks;
    Parser parser;

    long spans;
    long attempts; /* completed */
    double startup_seconds, first_test_began, longest_attempt;
} Worker;

enum { WORKER_DESCRIPTORS = 4 };

/* Takes the batch. If no process can be made, requeues it and returns NULL. That counts as a failed
 * start, unless we are `crowded`: other workers are alive, and will give back what they hold. */
Worker *worker_start(Run *run, Batch *batch, bool crowded);

/* Lets a waiting worker go on, if its wait is over. Returns whether it did. */
bool worker_wake(Worker *worker);

/* Fills in WORKER_DESCRIPTORS entries to poll, and returns its next deadline. */
double worker_watch(const Worker *worker, struct pollfd *watched);

/* Acts on whatever has happened. `watched` is what poll made of worker_watch's entries.
 * Returns true once the worker is gone, and all that this means is recorded. */
bool worker_advance(Worker *worker, const struct pollfd *watched);

/* Ends the worker from `rung` on. A test in progress is abandoned for `reason`, not blamed. */
void worker_dismiss(Worker *worker, Rung rung, const char *reason);

/* Saves what a test in progress has printed so far, in case the host is about to die. */
void worker_save_output(Worker *worker);

Activity worker_activity(const Worker *worker);

/* Requeues what remains of the batch. */
void worker_free(Worker *worker);

#endif
