/* Waiting for processes and descriptors. A start that fails for want of them is no fault of a test,
 * a file or a GPU, so it is made again. */
#ifndef OUTLAST_RUN_SHORTAGE_H
#define OUTLAST_RUN_SHORTAGE_H

#include "run/run.h"

void shortage_open(Run *run);

/* Whether another can be started now. The last place is kept for errands, since workers wait for
 * those. */
bool shortage_allows_worker(const Run *run);
bool shortage_allows_helper(Run *run);

typedef enum FailureCause {
    CAUSE_OWN,           /* there was no shortage */
    CAUSE_SHORTAGE,      /* it is to be started again, once that is allowed */
    CAUSE_LONG_SHORTAGE, /* the shortage has not ended, and no test is running that could end it */
} FailureCause;

/* A child that was started at `began` has failed. It is `certain` if it could not even be made. */
FailureCause shortage_find_cause(Run *run, double began, bool certain);

/* A child has started well. */
void shortage_note_success(Run *run);

/* Whether starts are being put off. */
bool shortage_is_waiting(const Run *run);

#endif
