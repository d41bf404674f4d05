/* An attempt that is kept out of the journal until its GPU has been checked. Only then is it known
 * whether the test failed, lost the GPU and must not be retried on the next one, or was merely
 * there when another test had it reset. If the host dies meanwhile, the attempt is left open, and
 * the resume draws its own conclusion. For outcome.c and worker.c. */
#ifndef OUTLAST_RUN_PENDING_H
#define OUTLAST_RUN_PENDING_H

#include "run/worker.h"

struct PendingAttempt {
    Parser attempt;  /* as the worker left it, unclassified */
    Capture capture; /* which the kernel log still adds to */
    Conditions conditions;
    char *wedge; /* the message, if the test is to answer for one */
    Resolution resolution;
};

/* The worker has been granted a test: notes who else is at one, on both sides. */
void pending_mark_overlap(Worker *worker);

/* The worker's start went wrong, and may have harmed the GPU under a test that is in progress. */
void pending_mark_failed_start(const Worker *worker);

/* Takes a copy of the attempt, and the capture of the worker's span. */
void pending_open(Worker *worker, const Record *attempt);

/* The worker is gone: puts the case to the hooks. */
void pending_request_check(Worker *worker);

/* The attempt as things now stand, with its output saved. */
Record pending_describe(Worker *worker);

void pending_free(PendingAttempt *pending);

#endif
