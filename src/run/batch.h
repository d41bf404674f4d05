/* The supervisor's unit of work: an ordered list of nodes, and how to launch their worker.
 * A batch belongs to the queue or to one worker, and owns its tasks. */
#ifndef OUTLAST_RUN_BATCH_H
#define OUTLAST_RUN_BATCH_H

#include "base/memory.h"
#include "journal/result.h"
#include "proc/child.h"
#include "run/device.h"
#include "run/forecast.h"
#include "run/trace.h"

#include <stdint.h>
#include <sys/queue.h>

/* How to launch a worker. All batches that are launched in the same way share a spec. */
typedef struct WorkerSpec {
    char *suite;   /* NULL if the worker is not for a single file */
    char *variant; /* of that file, or NULL */
    char *arm;     /* that its trials belong to, or NULL */
    Command command;
    TraceSettings trace;
    bool takes_lists;  /* its workers do not collect, and get their tests by name */
    size_t list_size;  /* the longest list for its next worker, or 0 for no limit */
    Position *names;   /* copies of the nodes that its tasks could not borrow */
    int workers;       /* alive now, not counting standbys */
    int failed_starts; /* since a worker last reached a test */
    int split_retries; /* batches with `split_retry` set */
    char *deferred;    /* why its remaining tests are deferred, or NULL */
    bool outdated;     /* its file has changed, so its remaining tests are left pending */
    size_t tasks;      /* that remain, in all its batches */

    /* For the pool. */
    Optional skips;    /* in the last accepted collection */
    size_t skips_gpus; /* how many GPUs that collection saw */
    Cost start;
    TestStats stats;
    int mishaps;        /* of its standbys, since a standby last ran a test */
    double last_mishap; /* by clock_steady */
} WorkerSpec;

/* A task's attempts so far. */
typedef struct Tries {
    Result result;
    double seconds; /* total time of its attempts in this launch */
    long processes; /* how many processes those attempts ended */
} Tries;

/* One node, to be attempted until it has a result. */
typedef struct Task {
    const char *node; /* borrowed */
    Tries *tries;     /* NULL until batch_tries is called, since a run can have a million tasks */
    size_t position;  /* index in the current worker's collection */
} Task;

#define BATCH_ALL_GPUS SIZE_MAX

typedef struct Batch {
    TAILQ_ENTRY(Batch) link;
    WorkerSpec *spec;
    Task *tasks; /* an array; those before `next` are done and freed */
    size_t next;
    size_t gpus;                   /* how many its worker gets: from 1, or BATCH_ALL_GPUS */
    size_t max_tasks;              /* the size limit, or 0 for no limit */
    const Device *last_device;     /* where its last worker ran, or NULL */
    const Device *required_device; /* until that is retired; or NULL */
    long trial;       /* the trial number, or 0. A trial must run in a single process */
    bool replay;      /* a trial within an ordinary run */
    bool listing;     /* it has no tasks: its worker only reports what it collects */
    bool splittable;  /* idle workers may take a part */
    bool exclusive;   /* no other worker may be on its devices meanwhile */
    bool alone;       /* no other worker may be alive meanwhile */
    bool careful;     /* its workers must not run ahead: see ahead.h */
    bool urgent;      /* with `alone`: no other batch starts before this batch */
    bool split_retry; /* a retry taken from a kept worker, which waits for it */
    bool best_effort; /* a listing with one try, whose failure is not an incident */
    bool kept;        /* a listing whose worker then becomes a standby */

    /* These two apply until the current task is done. */
    double started_after; /* by clock_steady: an older standby must not run the task */
    bool no_standbys;     /* no standby may run it, or be alive on its devices */
} Batch;

typedef TAILQ_HEAD(Queue, Batch) Queue;

/* An empty batch with the spec and the flags of `model`. */
Batch *batch_like(const Batch *model);

/* Appends a task, whose node must last as long as the supervisor runs. `earlier` is the result of
 * its attempts in an earlier launch, or NULL. */
void batch_add(Batch *batch, const char *node, const Result *earlier);

/* The same with a copy of the node. */
void batch_add_copy(Batch *batch, const char *node);

size_t batch_remaining(const Batch *batch);

/* The first task that is not done. There must be one. */
Task *batch_current(const Batch *batch);

Tries *batch_tries(const Batch *batch); /* of that task */

/* Adds the batch's trial, if any, to a record of one of its tasks. A replay's records get their own
 * event names, so that no reader mistakes them for verdicts. */
void batch_label_record(const Batch *batch, Record *record);

/* Whether the batch is a trial that is partly done. No other process can continue such a trial. */
bool batch_is_partial_trial(const Batch *batch);

/* Marks the current task as done. */
void batch_advance(Batch *batch);

/* Moves the current task into a batch of its own. */
Batch *batch_split_current(Batch *batch);

/* Moves the current task to the end of another batch. */
void batch_move_current(Batch *batch, Batch *other);

/* Sets the number of GPUs for the batch's next workers. */
void batch_set_gpus(Batch *batch, size_t gpus);

/* Like batch_split_current, and sets `split_retry` on the new batch. */
Batch *batch_split_retry(Batch *batch);

/* Moves the last `count` tasks into a batch of their own. */
Batch *batch_split_tail(Batch *batch, size_t count);

/* Gives each task its position in the array `collected`, or else in the array `aliases`. Returns
 * how many tasks are in neither array. */
size_t batch_locate(Batch *batch, const char **collected, const char **aliases);

/* Moves the tasks that batch_locate did not find into a new batch, which may be empty. */
Batch *batch_split_uncollected(Batch *batch);

/* `batch` can be NULL. */
void batch_free(Batch *batch);
void batch_free_spec(WorkerSpec *spec);

#endif
