/* A pending attempt is kept out of the journal until its GPU has been checked. Only then is it
 * known whether the test failed, lost the GPU and must not be retried on the next GPU, or was only
 * running when another test caused a reset. If the host dies meanwhile, the attempt stays open, and
 * the resume decides how it counts. */
#ifndef OUTLAST_RUN_PENDING_H
#define OUTLAST_RUN_PENDING_H

#include "run/worker.h"

struct PendingAttempt {
    Parser attempt;  /* as the worker left it, unclassified */
    Capture capture; /* the kernel log can still add to it */
    Conditions conditions;
    char *wedge; /* the message, if the test is blamed for a wedge */
    Resolution resolution;
};

/* Call this when the worker is granted a test. Marks this test and every concurrent test as
 * overlapping. */
void pending_mark_overlap(Worker *worker);

/* Call this when the worker's start fails. Marks the tests on its GPUs, which it may have
 * harmed. */
void pending_mark_failed_start(const Worker *worker);

/* Takes a copy of the attempt, and the capture of the worker's span. */
void pending_open(Worker *worker, const Record *attempt);

/* Call this when the worker is gone. Asks the hooks to check the GPU and resolve the attempt. */
void pending_request_check(Worker *worker);

/* The attempt's current record. Also saves its output. */
Record pending_describe(Worker *worker);

void pending_free(PendingAttempt *pending);

#endif
