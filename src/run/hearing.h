/* An attempt that is kept out of the journal until its GPU has been checked. Only then is it known
 * whether the test failed, lost the GPU and must not be retried on the next one, or was merely
 * there when another test had it reset. If the host dies meanwhile, the attempt is left open, and
 * the resume draws its own conclusion. For outcome.c and worker.c. */
#ifndef OUTLAST_RUN_HEARING_H
#define OUTLAST_RUN_HEARING_H

#include "run/worker.h"

struct Hearing {
    Parser attempt;  /* as the worker left it, unclassified */
    Capture capture; /* which the kernel log still adds to */
    Circumstances circumstances;
    char *wedge; /* the message, if the test is to answer for one */
    Ruling ruling;
};

/* The worker has been granted a test: notes who else is at one, on both sides. */
void hearing_note_company(Worker *worker);

/* The worker's start went wrong, and may have harmed the GPU under a test that is in progress. */
void hearing_note_intruder(const Worker *worker);

/* Takes a copy of the attempt, and the capture of the worker's span. */
void hearing_open(Worker *worker, const Record *attempt);

/* The worker is gone: puts the case to the hooks. */
void hearing_begin(Worker *worker);

/* The attempt as things now stand, with its output saved. */
Record hearing_describe(Worker *worker);

void hearing_free(Hearing *hearing);

#endif
