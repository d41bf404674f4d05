/* The questions that the supervisor asks, and the news that it gives. What a hook is given lasts
 * for that call only. A hook may call supervisor_add, supervisor_defer and supervisor_stop. */
#ifndef OUTLAST_RUN_HOOKS_H
#define OUTLAST_RUN_HOOKS_H

#include "journal/record.h"

typedef struct Decision {
    bool retry;
    bool keep_worker;
} Decision;

/* What one worker is doing. */
typedef struct Activity {
    const char *suite;
    const char *node; /* NULL between tests */
    const char *doing;
    double seconds;
} Activity;

typedef struct Hooks {
    void *context;

    /* May set the failure's signature and message, to strings that last until the next call. */
    void (*classify)(void *context, Record *failure, const Buffer *output);

    /* Sees every attempt before it is journaled. The answer counts only for a bad one. */
    Decision (*decide)(void *context, const Record *attempt);

    /* A result or an incident was journaled. No test starts before this returns. */
    void (*recorded)(void *context, const Record *record);

    /* What a listing batch collected: `nodes`, or a `state` that says why there are none. */
    void (*listed)(void *context, const Record *listing);

    /* A few times a second. `activities` is an array. */
    void (*tick)(void *context, const Activity *activities);
} Hooks;

#endif
