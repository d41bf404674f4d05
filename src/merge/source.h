/* One source of a merge, and the facts found while reading it, other than its results. */
#ifndef OUTLAST_MERGE_SOURCE_H
#define OUTLAST_MERGE_SOURCE_H

#include "base/excerpt.h"
#include "merge/table.h"

#include <pthread.h>

/* How much of an attempt's output is kept, if the source itself has the output. */
#define SOURCE_OUTPUT_KEPT ((ExcerptLimits){.head = 16 << 10, .tail = 48 << 10})

typedef enum SourceKind {
    SOURCE_UNKNOWN,
    SOURCE_JOURNAL,
    SOURCE_JSON_LINES,
    SOURCE_JUNIT,
    SOURCE_JSON_REPORT,
    SOURCE_RUN_TESTS,
} SourceKind;

/* Counts of a source's results, whether or not they won. It starts zeroed. */
typedef struct SourceCounts {
    long planned, completed, settled; /* distinct nodes: all, with a verdict, not pending */
    long undated;                     /* verdicts */
    long restarts, recovered;         /* as in a Tally */
    double first_time, last_time;     /* of verdicts */
} SourceCounts;

/* Something that was skipped, and that the user must be told about. */
typedef struct Warning {
    char *text;
    size_t line; /* where it was first seen, or 0 */
    long count;
} Warning;

typedef struct Source {
    char *name; /* as the user gave it */
    char *path; /* of the file to read */
    size_t number;
    bool is_found;   /* it was not named, but is in a folder of reports */
    SourceKind kind; /* stays unknown for a file that was found, and is no report */
    Input input;
    bool is_open; /* any idle thread may help to read it */

    pthread_mutex_t lock; /* protects `input` while it is open, and the fields below */
    SourceCounts counts;
    long unnamed;   /* tests that it says were planned, and never names */
    bool cut_short; /* it shows that its tests did not all run, and does not name the rest */
    bool is_pipe;
    bool local_time;   /* its times name no zone */
    History history;   /* of a journal */
    Warning *warnings; /* an array */
    char *problem;     /* why it cannot be read, or NULL */
    size_t problem_line;
} Source;

/* The Source never moves in memory. */
Source *source_new(const char *name, const char *path, size_t number);

/* Opens the source, and detects its kind from its first bytes. */
bool source_open(Source *source, Error *error);

/* Adds the reason in the text that pytest gives a skip: Python's repr of (path, line, "Skipped:
 * REASON"). */
void source_add_skip_reason(const char *longrepr, Buffer *out);

void source_count(SourceCounts *counts, const Record *result);

/* Any thread can call these. Of several errors, the error on the earliest line is kept. A killed
 * job leaves a damaged report among the others, so a file that was found is only cut short. */
void source_add_counts(Source *source, const SourceCounts *counts);
void source_warn(Source *source, size_t line, const char *text);
void source_fail(Source *source, size_t line, const Error *error);

void source_free(Source *source);

#endif
