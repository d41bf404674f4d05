/* One line of a journal, or one message from a worker's agent: a flat JSON object.
 * docs/formats.md says which event has which fields. A Record borrows all that it points to. */
#ifndef OUTLAST_JOURNAL_RECORD_H
#define OUTLAST_JOURNAL_RECORD_H

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

enum { RECORD_FORMAT = 2 }; /* the journal's format version */

typedef enum State {
    STATE_NONE,
    STATE_PASSED,
    STATE_SKIPPED,
    STATE_XFAILED,
    STATE_FAILED,
    STATE_ERROR,
    STATE_TIMEDOUT,
    STATE_MISSED,
    STATE_COUNT,
} State;

typedef struct Optional {
    bool present;
    long value;
} Optional;

typedef struct Record {
    const char *event;
    const char *node;
    State state;
    double time;
    double duration;
    long number;   /* of an attempt, from 1 */
    long attempts; /* of a result */
    bool flaky;
    bool order_dependent; /* it fails after the tests that ran before it, and passes alone */
    bool predates_change; /* its file, or the build, has changed since */
    long failed_earlier;  /* in a merge: how many failed verdicts this pass or skip replaced */
    const char **signals; /* an array */
    const char *signal;
    Optional exit_status;
    const char *reason;
    const char *phase;
    const char *signature;
    const char *message;
    const char *cause_id, *cause, *cause_name, *kernel; /* see cause/cause.h, as for the next */
    Optional rank;
    const char *known; /* the reason that a policy gives for this known failure */
    const char *link;  /* and where to read more */
    bool quarantined;
    State revises; /* the state that this result withdraws, in the same run */
    const char *suite;
    const char *variant; /* of that file, in a listing */
    const char *worker;
    const char *gpu;    /* its index, or several with commas between */
    long keeper;        /* the pid that the survivors of a wedge are below */
    const char *output; /* a path within the run folder */
    long offset, bytes; /* the part of that file, if it has several attempts' output */
    const char *arm;    /* in an experiment or a bisection */
    long trial;         /* the trial's number: from 1, for each test and arm */
    long reruns;        /* made inside the attempt by a pytest plugin */
    bool inherited;     /* a new process could not repeat it: see docs/policies.md, Retries */
    bool retry;         /* another attempt is to follow */
    bool suspect;       /* it may have crashed the host or a GPU */
    long format;
    double jump;         /* of the system's clock, in seconds */
    const char **nodes;  /* an array */
    long piece;          /* from 1, if a long list of nodes takes several records */
    const char **suites; /* an array */
    const char **stale;  /* an array: the suites whose verdicts predate a survey's changes */
    const char **beside; /* an array: suites that had a process alive beside an attempt's */

    /* Where a merged result was first recorded, and on what. */
    const char *source, *runner, *architecture, *hip, *framework, *build_id, *program;
    const char **failed_at; /* an array: see merge/earlier.h */

    /* From agents, and from sources that hold their own output. */
    const char *traceback;
    const char *log;           /* output that pytest had captured */
    const char *importing;     /* the file that it is about to import */
    const char *skipped_parts; /* why subtests skipped, in a test that passed */
    long skips;      /* of the tests that it collected, how many are marked to be skipped */
    double deadline; /* for its test: seconds from now or, if negative, the policy's */
    bool linked;     /* its tests say that they need each other */
    bool changed;    /* its file is no longer the one that the survey saw */
    bool spent;      /* the process must not run another test */
    bool continues;  /* the next test has begun: see run/ahead.h */

    const char *line; /* the text that it was parsed from, with the fields not listed here */
} Record;

/* The fields, in the order in which they are written, so that the writer, the parser and the Lua
 * binding need no list of their own. */
typedef enum FieldType {
    FIELD_TEXT,
    FIELD_STATE,
    FIELD_TIME, /* written exactly, since it decides merges */
    FIELD_SECONDS,
    FIELD_COUNT,
    FIELD_OPTIONAL,
    FIELD_FLAG,
    FIELD_LIST,
} FieldType;

typedef struct Field {
    const char *name; /* NULL ends record_fields */
    size_t name_length;
    char key[24]; /* the name in quotes, and a colon */
    size_t offset;
    FieldType type;
    bool in_every_result; /* even when it is zero, false or empty */
} Field;

extern const Field record_fields[];

/* The field of that name, or NULL. */
const Field *record_field(const char *name, size_t length);

/* Whether the field is written for this record. */
bool record_has(const Record *record, const Field *field);

/* The field's member within `record`. */
const void *record_member(const Record *record, const Field *field);

bool record_is(const Record *record, const char *event);
bool record_has_reason(const Record *record, const char *reason);
bool record_is_missed_as(const Record *result, const char *reason);

/* Whether its ID, its times and its counts are within the limits that every reader relies on. */
bool record_check(const Record *record, Error *error);

/* Adds the record to `out` as one line of JSON. */
void record_write(const Record *record, Buffer *out);

const char *record_state_name(State state);

/* In any letter case. STATE_NONE for an unknown name. */
State record_state_named(const char *name);

/* Failed, error or timed out: how a bad attempt ends. */
bool record_state_is_failure(State state);

/* A failure, or missed for any reason except "excluded". `reason` can be NULL. */
bool record_state_is_bad(State state, const char *reason);

/* Whether a test must not run again. It may or may not have a verdict. `is_marked` is its result's
 * `quarantined`. */
bool record_is_quarantined(bool is_marked, const char *reason);

/* The two numbers in a worker's name, LAUNCH.SERIAL. A number that the record lacks is 0. */
typedef struct WorkerId {
    long launch;
    int serial;
} WorkerId;

WorkerId record_worker_id(const Record *record);

#endif
