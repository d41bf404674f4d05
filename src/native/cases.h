/* Runs a list of a program's cases for the supervisor, in one process if possible.
 *
 * The program is held before each case until the supervisor has granted it. A case lasts until the
 * next case or suite begins, so it has the setup of its suite before it and the teardown after it.
 * If the program dies, this process dies in the same way, as a pytest worker would.
 *
 * Where the preloaded library cannot give a verdict, the case runs alone in another process, and
 * its report is read afterwards. That is so for a static program, for a program that starts other
 * cases than it was given, and for a skip that cannot be told from a failure. */
#ifndef OUTLAST_NATIVE_CASES_H
#define OUTLAST_NATIVE_CASES_H

#include "native/program.h"

typedef enum StartMode {
    START_EARLY,      /* before its cases are known */
    START_WITH_CASES, /* it reads its filter too soon for that */
    START_EACH_CASE,  /* the library does not work in it */
} StartMode;

/* Set the first group of fields and zero the rest. */
typedef struct Cases {
    Program program;
    bool runs_disabled;
    bool ends_worker;       /* with its last case */
    double start_seconds;   /* the deadline for a start within a case */
    double timeout_seconds; /* of each case, or 0 for the policy's */
    void (*revise)(void *context, Verdict *verdict, const Buffer *output); /* or NULL */
    void *context;

    const char *const *names;
    size_t count, index;
    Answer line; /* where the current case is in the link's `names` */
    StartMode mode;
    Report report;
    Frame frame;          /* the last that was read */
    double began;         /* the current case did, by link_time */
    bool awaits_cases;    /* the process has started, and has none yet */
    bool has_begun_any;   /* of the process's cases */
    bool has_any_failure; /* so a bad exit status is no news */
} Cases;

/* Starts the program as far as it can get with no cases. Fails if it cannot be run, and dies with
 * it if it dies. */
bool cases_prepare(Cases *cases, Error *error);

/* As channel_receive, but it follows the program meanwhile. */
bool cases_receive(Cases *cases, Buffer *line);

/* The first case has been granted. Returns when all have a verdict, or the supervisor wants no
 * more. */
void cases_run(Cases *cases, const char *const *names, size_t count);

/* Lets the program exit if it has run all its cases, and kills it otherwise. If it ends badly for
 * no reason that was reported, this process ends in the same way. */
void cases_finish(Cases *cases);

void cases_free(Cases *cases);

#endif
