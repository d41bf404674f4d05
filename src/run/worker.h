/* A worker: one process of the agent. This file has its data and the simple operations on that
 * data. lifecycle.h has its state machine. */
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
    WORKER_GONE, /* but it may still have a pending attempt */
} WorkerState;

/* Why the supervisor is terminating a worker. From then on its messages are ignored. */
typedef enum Termination {
    TERMINATION_NONE,
    TERMINATION_TIMEOUT,     /* it passed a deadline, or was stopped for `cause` */
    TERMINATION_BAD_MESSAGE, /* it sent an invalid message */
    TERMINATION_CANCELLED,   /* the worker is not at fault */
} Termination;

/* How busy its processes have been lately. */
typedef struct Load {
    double since, cpu; /* the last measurement, and the CPU seconds until then */
    double cores;      /* between the last two measurements */
    bool blocked;      /* its start has been idle for too long */
} Load;

/* See ahead.h. */
typedef struct Ahead {
    size_t granted;  /* how many of the tasks after the current task */
    size_t unsynced; /* of those, how many have no credit yet */
    off_t record;    /* where their `grant` ends in the journal */
    bool is_open;    /* no `withdraw` has followed it */
} Ahead;

/* The output of a worker's good attempts, which share a file. */
typedef struct SharedLog {
    char name[80]; /* in the run folder */
    long size;     /* with `unsaved` */
    long count;    /* of its files so far */
    Buffer unsaved;
} SharedLog;

typedef struct PendingAttempt PendingAttempt;

struct Worker {
    Run *run;
    WorkerSpec *spec;
    Batch *batch;     /* NULL for a standby */
    char name[32];    /* LAUNCH.SERIAL */
    Device **devices; /* an array */
    char *gpu;        /* their names */
    Child child;
    WorkerState state;
    Span span;
    Termination termination;
    const char *cancel_reason; /* with TERMINATION_CANCELLED */
    Buffer cause;              /* why it was stopped early, if it was */
    Buffer survivor;           /* what survived SIGKILL, if anything did */
    Thread *stuck;             /* an array: see thread_track_stuck */
    const char **beside;       /* an array: the last few suites that had a process beside it */
    PendingAttempt *pending;   /* its last attempt, if that is pending */
    bool was_standby;          /* it is or was a standby */
    bool draining;             /* it must start no further test */
    bool failure_recorded;     /* so a bad exit is not recorded as another failure */
    bool hit_shortage;         /* it could not start, in a long shortage */

    Buffer inbox, outbox, stacks;
    bool has_own_stacks; /* its keeper adds those of the rest of its tree */
    Parser parser;
    SharedLog log;

    /* If its spec takes lists. */
    size_t listed;   /* how many tasks of its list are left, with the current task */
    size_t sent;     /* how many names it has been sent */
    bool is_sending; /* there are more */
    bool continues;  /* the task after its last attempt has begun */
    Ahead ahead;

    long spans;
    long attempts;     /* completed */
    double started_at; /* by clock_steady */
    double first_test_began, longest_attempt;
    Load load;
};

/* Takes the batch from a worker that has run no test, which makes the worker a standby. */
Batch *worker_yield(Worker *worker);

/* Fills in CHILD_DESCRIPTORS entries to poll, and returns its next deadline. */
double worker_watch(const Worker *worker, struct pollfd *watched);

/* Also true while it is waking. */
bool worker_is_starting(const Worker *worker);

/* Whether it counts towards the run's jobs, and as a user of its devices. */
bool worker_takes_job(const Worker *worker);

/* Saves what a test in progress has printed so far, in case the host is about to die. */
void worker_save_output(Worker *worker);

/* Puts the output of the span's attempt in the shared log, and says where in the record. The log is
 * written only by worker_save_log. */
void worker_log_output(Worker *worker, Record *attempt);
void worker_save_log(Worker *worker);

/* Whether a record that ends at `position` is safe enough for this worker's test to start. A test
 * on a GPU can crash the host at once, so its record must be on the disk first. */
bool worker_may_rely_on(const Worker *worker, off_t position);

/* Sets the state, and begins a new span with a deadline `timeout` seconds from now. */
void worker_enter(Worker *worker, WorkerState state, double timeout);

/* Whether its process is running, and is not being terminated. */
bool worker_is_running(const Worker *worker);

#endif
