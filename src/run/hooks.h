/* The supervisor's callbacks, for decisions and notifications. A hook's arguments are valid only
 * during the call. A hook may call anything in supervisor.h except supervisor_run and _close. */
#ifndef OUTLAST_RUN_HOOKS_H
#define OUTLAST_RUN_HOOKS_H

#include "gpu/kernel_log.h"
#include "journal/record.h"

#include <sys/types.h>

/* What process a retry needs. */
typedef enum Freshness {
    FRESH_UNUSED,      /* any process that has run no test */
    FRESH_NEW,         /* a process that starts after the attempt */
    FRESH_NO_STANDBYS, /* the same, with no standby using memory on its GPU */
} Freshness;

typedef struct Decision {
    bool retry;
    Freshness freshness;
    bool keep_worker;
} Decision;

/* What a skipped test lacked. If neither field is set, the skip is final. */
typedef struct Need {
    size_t gpus;        /* run it again with this many */
    const char *no_gpu; /* record it as missed with this message: the run has no GPU */
} Need;

/* The facts that decide whether a test is blamed for an attempt. */
typedef struct Conditions {
    double started_at, began; /* of its worker, and of the attempt, by clock_steady */
    bool wedged;              /* a process of its worker survived SIGKILL */
    bool stuck_before;        /* but that process was stuck before the test began */
    bool stuck_too;           /* another test on its GPU also had a stuck thread */
    bool shared;              /* its GPU had another running test, or a failed start */
    bool overlapped;          /* another test was running, on any GPU */
    bool standbys;            /* its GPU had standbys when it failed */
} Conditions;

typedef enum Resolution {
    RESOLUTION_NONE, /* the check was interrupted: only a wedge counts */
    RESOLUTION_COUNTS,
    RESOLUTION_QUARANTINE,        /* it counts, and is marked as quarantined */
    RESOLUTION_RERUN,             /* it does not count: the test was a bystander */
    RESOLUTION_RERUN_NO_STANDBYS, /* the same, but standbys may be the cause */
    RESOLUTION_RERUN_ALONE,       /* the test may be the cause: it runs next, alone */
    RESOLUTION_RERUN_ALONE_LAST,  /* the same, but last: it may cost another GPU */
} Resolution;

/* The result of a helper process. */
typedef struct HelperExit {
    long number;
    double seconds;
    Optional exit_status;
    const char *signal; /* that ended it, unless we sent it */
    bool timed_out, cancelled;
    bool hit_shortage; /* it failed in a long shortage of processes or descriptors */
    pid_t keeper;      /* of the processes that survived SIGKILL, or 0 */
    const Buffer *output;
    const Buffer *report; /* what it wrote to CHILD_CHANNEL */
} HelperExit;

/* What one worker is doing. */
typedef struct Activity {
    const char *suite;
    const char *node; /* NULL between tests */
    const char *gpu;
    const char *arm;
    const char *doing;
    bool starting;
    double seconds;
} Activity;

typedef struct Hooks {
    void *context;

    /* May set the failure's signal, signature, message, cause and known issue, to strings that last
     * until the next call. outlast's notes follow the first `printed` bytes of the output. */
    void (*classify)(void *context, Record *failure, const Buffer *output, size_t printed);

    /* Called as each bad attempt ends, and on a GPU for every attempt and collection. Returns
     * whether a faulty device may be the cause. If so, a collection is repeated, and an attempt
     * becomes pending. */
    bool (*needs_check)(void *context, const Record *record, Conditions conditions);

    /* A pending attempt's worker is gone. The attempt stays open, and its devices closed, until
     * supervisor_resolve is called or no helper process is left. */
    void (*on_pending_attempt)(void *context, const Record *attempt, Conditions conditions);

    /* Called for each skip that needs no further check. The answer lasts until the next call. */
    Need (*need)(void *context, const Record *skip);

    /* Called for every other attempt before it is journaled. The answer counts only for a bad
     * attempt. */
    Decision (*decide)(void *context, const Record *attempt);

    /* A result, an incident, a bystander, a mishap or a jump of the clock was journaled. No test
     * starts before this returns. */
    void (*recorded)(void *context, const Record *record);

    /* What a listing batch collected: `nodes`, or a `state` that says why there are none. A long
     * list comes before that instead, in records that have a `piece`. */
    void (*listed)(void *context, const Record *listing);

    /* Returns which workers' output gets a new line of the kernel log: a card's PCI address, "" for
     * all workers, or NULL for none. The answer lasts until the next call. */
    const char *(*on_kernel_log)(void *context, const KernelLine *line);

    void (*on_helper_exit)(void *context, const HelperExit *helper);

    /* A few times a second. `activities` is an array. */
    void (*tick)(void *context, const Activity *activities);
} Hooks;

#endif
