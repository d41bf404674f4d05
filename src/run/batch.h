/* The supervisor's unit of work: an ordered list of nodes, and how to launch their worker.
 * A batch belongs to the queue or to one worker, and owns its tasks. */
#ifndef OUTLAST_RUN_BATCH_H
#define OUTLAST_RUN_BATCH_H

#include "journal/result.h"
#include "proc/child.h"
#include "run/device.h"
#include "run/forecast.h"

#include <stdint.h>
#include <sys/queue.h>

/* How to launch a worker, shared by every batch that is launched that way. */
typedef struct WorkerSpec {
    char *suite;   /* NULL for a worker that serves no one file */
    char *variant; /* of that file, or NULL */
    char *arm;     /* whose trials it is for, or NULL */
    Command command;
    int workers;       /* alive now, less standbys */
    int failed_starts; /* since a worker last got as far as a test */
    int split_retries; /* batches with `apart` set */
    char *deferred;    /* why its remaining tests are set aside, or NULL */
    bool outdated;     /* its file has changed, so its remaining tests are left pending */
    size_t tasks;      /* that remain, in all its batches */

    /* For the pool. */
    Optional skips;    /* by the last collection that was believed */
    size_t skips_gpus; /* how many GPUs that collection saw */
    Cost start;
    TestStats stats;
    int mishaps;        /* of its standbys, since one of them last ran a test */
    double last_mishap; /* by clock_steady */
} WorkerSpec;

/* One node, to be attempted until it has a result. */
typedef struct Task {
    char *node;
    Result result;
    double seconds;  /* that its attempts have taken in this launch */
    long processes;  /* and how many they have ended */
    size_t position; /* in what the present worker collected */
} Task;

#define BATCH_ALL_GPUS SIZE_MAX

typedef struct Batch {
    TAILQ_ENTRY(Batch) link;
    WorkerSpec *spec;
    Task *tasks; /* an array; those before `next` are done and freed */
    size_t next;
    size_t gpus;               /* how many its worker gets: from 1, or BATCH_ALL_GPUS */
    size_t most_tasks;         /* that it may grow to, or 0 for any number */
    const Device *last_device; /* where its last worker was, or NULL */
    const Device *lane; /* the one device that it may run on until that is retired, or NULL */
    long trial;         /* if not 0, its number: all of it runs in one process, or not at all */
    bool replay;        /* a trial within an ordinary run */
    bool listing;       /* it has no tasks: its worker only says what it collects */
    bool splittable;    /* idle workers may take a part */
    bool exclusive;     /* no other worker may be on its devices meanwhile */
    bool alone;         /* no other worker may be alive meanwhile */
    bool urgent;        /* and none starts until it has had its turn */
    bool split_retry;   /* a retry that was taken from a kept worker, which waits for it */
    bool best_effort;   /* a listing that gets one try, whose failure is no incident */
    bool kept;          /* a listing whose worker is to stand by afterwards */

    /* These hold until the current task is done. */
    double started_after; /* by clock_steady: no older standby will do for it */
    bool no_standbys;     /* none will, and none may be alive on its devices */
} Batch;

typedef TAILQ_HEAD(Queue, Batch) Queue;

/* An empty batch with the recipe and the flags of `model`. */
Batch *batch_like(const Batch *model);

/* Appends a task. `earlier` is what attempts of an earlier launch came to, or NULL. */
void batch_add(Batch *batch, const char *node, const Result *earlier);

size_t batch_remaining(const Batch *batch);

/* The first task that is not done. There must be one. */
Task *batch_current(const Batch *batch);

/* Says in a record of one of its tasks which trial that is part of, if any. A replay's records
 * get events of their own, so that no reader of a run takes them for verdicts. */
void batch_label_record(const Batch *batch, Record *record);

/* Whether it is a trial that no other process can go on with. */
bool batch_is_partial_trial(const Batch *batch);

/* The current task is done. */
void batch_advance(Batch *batch);

/* Moves the current task into a batch of its own. */
Batch *batch_split_current(Batch *batch);

/* Moves the current task to the end of another batch. */
void batch_move_current(Batch *batch, Batch *other);

/* Gives it that many GPUs, from its next worker on. */
void batch_set_gpus(Batch *batch, size_t gpus);

/* As batch_split_current, for a batch `apart`. */
Batch *batch_split_retry(Batch *batch);

/* Moves the last `count` tasks into a batch of their own. */
Batch *batch_split_tail(Batch *batch, size_t count);

/* Gives each task its position in the array `collected`, or else in the array of their `aliases`.
 * Returns how many are in neither. */
size_t batch_locate(Batch *batch, const char **collected, const char **aliases);

/* Moves those into a batch of their own, which may be empty. */
Batch *batch_split_uncollected(Batch *batch);

/* It can be NULL. */
void batch_free(Batch *batch);
void batch_free_spec(WorkerSpec *spec);

#endif
