/* The questions that the supervisor asks, and the news that it gives. What a hook is given lasts
 * for that call only. A hook may call anything in supervisor.h but supervisor_run and _close. */
#ifndef OUTLAST_RUN_HOOKS_H
#define OUTLAST_RUN_HOOKS_H

#include "gpu/kernel_log.h"
#include "journal/record.h"

#include <sys/types.h>

/* What process a retry needs. */
typedef enum Freshness {
    FRESH_UNUSED,      /* any that has run no test */
    FRESH_NEW,         /* one that starts after the attempt */
    FRESH_NO_STANDBYS, /* the same, with no standby on its GPU to take up room */
} Freshness;

typedef struct Decision {
    bool retry;
    Freshness freshness;
    bool keep_worker;
} Decision;

/* What a test that skipped was short of. With neither field, the skip stands. */
typedef struct Need {
    size_t gpus;        /* it is to run again with this many */
    const char *no_gpu; /* it is missed, with this message: the run has none to give */
} Need;

/* What bears on whether an attempt's test is to blame. */
typedef struct Conditions {
    double started_at, began; /* when its worker started, and when it did, by clock_steady */
    bool wedged;              /* something of its worker outlived SIGKILL */
    bool stuck_before;        /* but that was stuck before the test began */
    bool stuck_too;           /* another test on its GPU had a thread stuck as well */
    bool shared;              /* another test was in progress on its GPU, or a start failed there */
    bool overlapped;          /* another test was, on any GPU */
    bool standbys;            /* there were some on its GPU when it failed */
} Conditions;

typedef enum Resolution {
    RESOLUTION_NONE, /* it does not count, unless it wedged: the check was interrupted */
    RESOLUTION_COUNTS,
    RESOLUTION_QUARANTINE,        /* it stands, marked as that for `decide` and the record */
    RESOLUTION_RERUN,             /* it does not count: the test was a bystander */
    RESOLUTION_RERUN_NO_STANDBYS, /* nor here: standbys may be the cause, so it runs again with none
                                   */
    RESOLUTION_RERUN_ALONE, /* nor here, but it may be the cause, so it runs next with no other */
    RESOLUTION_RERUN_ALONE_LAST, /* the same, after all else, since it may cost another GPU */
} Resolution;

/* How an errand went. */
typedef struct HelperExit {
    long number;
    double seconds;
    Optional exit_status;
    const char *signal; /* that ended it, unless we sent it */
    bool timed_out, cancelled;
    bool
        hit_shortage; /* it failed while there was a lasting shortage of processes or descriptors */
    pid_t keeper;     /* of whatever outlived SIGKILL, or 0 */
    const Buffer *output;
    const Buffer *report; /* what it wrote to CHILD_CHANNEL */
} HelperExit;

/* What one worker is doing. */
typedef struct Activity {
    const char *suite;
    const char *node; /* NULL between tests */
    const char *gpu;
    const char *doing;
    bool starting;
    double seconds;
} Activity;

typedef struct Hooks {
    void *context;

    /* May set the failure's signature, message, known and link, to strings that last until the next
     * call. */
    void (*classify)(void *context, Record *failure, const Buffer *output);

    /* Sees each bad attempt as it ends, and on a GPU every attempt and collection. Returns whether
     * a sick device may be behind it. If so, the collection is made again, and the attempt is
     * heard. */
    bool (*needs_check)(void *context, const Record *record, Conditions conditions);

    /* A doubted attempt's worker is gone. The attempt stays open, and its devices closed, until
     * supervisor_rule is called or no errand is left. */
    void (*on_pending_attempt)(void *context, const Record *attempt, Conditions conditions);

    /* Sees each skip that no doubt is left about. The answer lasts until the next call. */
    Need (*need)(void *context, const Record *skip);

    /* Sees every other attempt before it is journaled. The answer counts only for a bad one. */
    Decision (*decide)(void *context, const Record *attempt);

    /* A result, an incident, a bystander, a mishap or a jump of the clock was journaled. No test
     * starts before this returns. */
    void (*recorded)(void *context, const Record *record);

    /* What a listing batch collected: `nodes`, or a `state` that says why there are none. */
    void (*listed)(void *context, const Record *listing);

    /* Whose output a new line of the kernel log joins: NULL for nobody's, or else those on the card
     * at that PCI address, where "" is any. The answer lasts until the next call. */
    const char *(*on_kernel_log)(void *context, const KernelLine *line);

    void (*on_helper_exit)(void *context, const HelperExit *helper);

    /* A few times a second. `activities` is an array. */
    void (*tick)(void *context, const Activity *activities);
} Hooks;

#endif
