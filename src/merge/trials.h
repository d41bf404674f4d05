/* The table of trials: what the records of an experiment, a search or a run's replays add up to.
 * The table of nodes leaves those records out. A zeroed Trials is empty. */
#ifndef OUTLAST_MERGE_TRIALS_H
#define OUTLAST_MERGE_TRIALS_H

#include "base/input.h"
#include "base/memory.h"
#include "journal/record.h"

/* How a test ended within a trial. It is zeroed until then. */
typedef struct Outcome {
    char *line; /* its attempt or, if it had none, its result */
    char *node;
    char *label; /* a failure's kind, or else why it is missed, or NULL */
    State state;
    bool is_attempt, has_failed, ended_process;
} Outcome;

/* One process that runs one test under one arm, perhaps after some other tests. */
typedef struct Trial {
    char *arm, *node;
    long number;
    Outcome outcome;
    Outcome reached; /* of the last of the other tests that has ended */
    char *start;     /* the record of an attempt that has no end, or NULL */
    bool suspect;    /* it is to run alone */
    bool is_replay;
} Trial;

/* An arm that is named "SEARCH/ARM" belongs to that search, and any other arm to the search "". */
typedef struct Trials {
    Position *searches; /* those whose trials are all about one test */
    char **subjects;    /* an array: that test, for each of them */
    Trial *all;         /* an array */
    Position *positions;
    Position *quarantined; /* the keys are nodes */
} Trials;

/* Other tests in that search's trials then count as running before this test. */
void trials_set_subject(Trials *trials, const char *search, const char *node);

/* Takes any record, and ignores it unless it is part of a trial. */
void trials_add(Trials *trials, const Record *record);

bool trials_read(Trials *trials, Input *journal, bool hidden, Error *error);

/* A trial that has no record yet is added as not begun. Valid until the next trial is added. */
Trial *trials_get(Trials *trials, const char *arm, const char *node, long number);

/* Forgets how it ended, before it runs again. */
void trials_reset(Trial *trial);

/* Whether it is never to run again: it has a verdict, or its process died before its test. A trial
 * that only the end of its launch cut off runs again. */
bool trials_is_over(const Trial *trial);

/* Whether it passed only because a plugin ran it again, as a `flaky` marker does. */
bool trials_was_rerun(const Record *outcome);

/* That counts as a failure too, and so does taking the host down. */
bool trials_has_failed(const Record *outcome);

/* Adds a failure's signature to `out` or, if it has none, its signal or its exception's type.
 * An experiment counts failures by this kind. It does not say whether two are the same. */
void trials_kind(const Record *outcome, Buffer *out);

void trials_free(Trials *trials);

#endif
