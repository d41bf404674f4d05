/* What the supervisor shares with its workers: the settings, the queue, the clock, the journal. */
#ifndef OUTLAST_RUN_RUN_H
#define OUTLAST_RUN_RUN_H

#include "journal/writer.h"
#include "run/batch.h"
#include "run/capture.h"
#include "run/folder.h"
#include "run/hooks.h"
#include "run/saver.h"

typedef struct Timeouts {
    double startup; /* from exec until the tests are collected */
    double test;
    double file; /* from a process's first test */
    double exit;
    double stuck; /* the longest that a worker's thread may stay in state D */
} Timeouts;

typedef struct Settings {
    Folder folder; /* these three are borrowed, and zero if only helpers run */
    Writer *journal;
    const char *outlived; /* the file that keepers write workers' names to: see proc/keeper.h */
    long launch;          /* 1 for a new run, 2 for its first resume: makes worker names unique */
    Timeouts timeouts;
    GracePeriods grace;
    ExcerptLimits output;
    size_t jobs, standby; /* jobs that run tests, and the most standbys for each job */
    long start_attempts;  /* consecutive failed starts after which a spec is dropped */
} Settings;

/* See pool.h. */
typedef struct Pool {
    bool open;      /* while false, no standby is started */
    double retries; /* that the rules allow */
    bool stale;     /* a worker has done something other than begin its next test */
    double next_check, next_measure;
    double cores, bytes; /* available to us; the bytes as if there were no standbys */
    Cost start;          /* the latest, of any spec */
    TestStats stats;     /* of all specs */
} Pool;

/* See shortage.h. The times are of Run.now. */
typedef struct Shortage {
    size_t max_children;
    double seen_at; /* when a shortage was last seen */
    double since;   /* when it began or a test last ran, or infinite */
    double pause, retry_at;
    long waits;
} Shortage;

typedef struct Helper Helper;

typedef struct Run {
    Settings settings;
    Hooks hooks;
    Queue queue;
    Pool pool;
    Shortage shortage;
    Saver *saver; /* these two are NULL if only helpers run */
    FolderWatch *watch;
    const Capture *deciding; /* of the attempt that the `decide` hook is called for */
    Device **devices;        /* these three are arrays */
    Worker **workers;
    Helper **helpers;
    char **quarantined; /* an array: nodes whose further trials must not start */
    Position *targets;  /* that have a timeout of their own */
    double *timeouts;   /* an array: that timeout, for each of them */
    size_t jobs;
    double now; /* the clock for deadlines, which stops while the supervisor is stalled */
    long workers_started, helpers_created;
    bool stopping; /* no further test may start */
    bool broken;   /* the run folder could not be written, as `error` says */
    Error error;
    Buffer lines; /* not yet passed to the journal */
} Run;

/* Journals the record. Returns false if the run is broken, or if the write fails and breaks it. */
bool run_journal(Run *run, const Record *record);

/* Keeps the record for the next run_journal, so that both records are in one write. */
void run_journal_with_next(Run *run, const Record *record);

/* Marks the run as broken if the journal or an output could not be written, or if the folder's
 * check failed. */
void run_check_disk(Run *run);

/* Journals a record, and tells the hooks. */
void run_journal_and_notify(Run *run, const Record *record);

/* Asks the hooks to classify the failure, from the output in `capture`. */
void run_classify(Run *run, Record *failure, const Capture *capture);

/* Puts a batch at the front of the queue, behind the urgent batches. */
void run_requeue(Run *run, Batch *batch);

/* Moves the batch's current task to the back of the queue, to run with that many GPUs. Tasks of one
 * spec share a batch there. */
void run_postpone(Run *run, Batch *batch, size_t gpus);

/* Gives each remaining task of the batch the result `missed`, and frees the batch. A task that has
 * failed, and is not collected for its retry, keeps its failure. */
void run_miss(Run *run, Batch *batch, const char *reason, const char *message);

/* Saves a capture under `name` in the run folder, if it has grown since the last save. Unless the
 * save is `final`, it is skipped while the disk is still busy with the last save. */
void run_save(Run *run, Capture *capture, const char *name, bool final);

/* Takes `bytes`, and adds them to that file in the run folder. */
void run_append_output(Run *run, const char *name, Buffer *bytes);

/* Whether the batch has a current task whose node was quarantined after it was queued. */
bool run_has_quarantined(const Run *run, const Batch *batch);

/* The timeout of the narrowest target that contains the node, or else the run's. */
double run_test_timeout(Run *run, const char *node);

/* Whether workers of this spec have failed to start as often as is allowed. */
bool run_has_given_up(const Run *run, const WorkerSpec *spec);

#endif
