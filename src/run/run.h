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
    double stuck; /* for any thread of a worker to stay in state D */
} Timeouts;

typedef struct Settings {
    Folder folder; /* these three are borrowed, and zero where there are only errands */
    Writer *journal;
    const char *outlived; /* the file that keepers name their workers in: see proc/keeper.h */
    long launch;          /* 1 for a new run, 2 for its first resume: keeps workers' names apart */
    Timeouts timeouts;
    GracePeriods grace;
    ExcerptLimits output;
    size_t jobs, standby; /* that will run tests, and the most standbys for each */
    long start_attempts;  /* failed starts in a row after which a recipe is given up */
} Settings;

/* See pool.h. */
typedef struct Pool {
    bool open;      /* until then, standbys only wait */
    double retries; /* that the rules allow */
    bool stale;     /* a worker has done something other than go on to its next test */
    double next_check, next_measure;
    double cores, bytes; /* that the machine has for us; the bytes as if there were no standbys */
    Cost start;          /* the latest, of any recipe */
    TestStats stats;     /* of all recipes */
} Pool;

/* See shortage.h. The times are of Run.now. */
typedef struct Shortage {
    size_t most_children;
    double seen_at; /* when there last was one */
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
    Saver *saver; /* these two are NULL where there are only errands */
    FolderWatch *watch;
    const Capture *deciding; /* of the attempt that the `decide` hook is being asked about */
    Device **devices;        /* these three are arrays */
    Worker **workers;
    Helper **helpers;
    char **quarantined; /* an array: nodes whose further trials must not start */
    size_t jobs;
    double now; /* the deadlines' clock, which stands still while the supervisor does */
    long workers_started, helpers_created;
    bool stopping; /* no further test may start */
    bool broken;   /* the run folder could not be written, as `error` says */
    Error error;
    Buffer lines; /* on their way to the journal */
} Run;

/* Journals the record, unless the run is broken or this breaks it. */
bool run_journal(Run *run, const Record *record);

/* The same, in one write with the record that must follow at once. */
void run_journal_with_next(Run *run, const Record *record);

/* Breaks the run if the journal or an output could not be written, or the folder is not sound. */
void run_check_disk(Run *run);

/* Journals a record, and tells the hooks. */
void run_journal_and_notify(Run *run, const Record *record);

/* Has the hooks say what kind of failure this is, from the output in `capture`. */
void run_classify(Run *run, Record *failure, const Capture *capture);

/* Puts a batch at the front of the queue, behind those that are urgent. */
void run_requeue(Run *run, Batch *batch);

/* Moves the batch's current task to the back of the queue, to run with that many GPUs. Tasks of one
 * recipe share a batch there. */
void run_postpone(Run *run, Batch *batch, size_t gpus);

/* Gives each remaining task of the batch the result `missed`, and frees the batch. A task that has
 * failed, and is not collected for its retry, ends as its failure. */
void run_miss(Run *run, Batch *batch, const char *reason, const char *message);

/* Has a capture saved under `name` in the run folder, if anything came since the last time. Unless
 * it is `final`, that is left out while the disk is still busy with the last. */
void run_save(Run *run, Capture *capture, const char *name, bool final);

/* Whether the batch's current task, if it has one, is of a node that has been quarantined since. */
bool run_has_quarantined(const Run *run, const Batch *batch);

/* Whether workers of this recipe have failed to start as often as is allowed. */
bool run_has_given_up(const Run *run, const WorkerSpec *spec);

#endif
