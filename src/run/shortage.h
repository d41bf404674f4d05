/* Waiting for processes and descriptors. A start that fails because they have run out is not the
 * fault of a test, a file or a GPU, so it is repeated. */
#ifndef OUTLAST_RUN_SHORTAGE_H
#define OUTLAST_RUN_SHORTAGE_H

#include "run/run.h"

void shortage_open(Run *run);

/* Whether another child can be started now. The last slot is kept for helpers, since workers wait
 * for helpers. */
bool shortage_allows_worker(const Run *run);
bool shortage_allows_helper(Run *run);

typedef enum FailureCause {
    CAUSE_OWN,           /* there was no shortage */
    CAUSE_SHORTAGE,      /* start the child again, once that is allowed */
    CAUSE_LONG_SHORTAGE, /* it has not ended, and no running test could end it */
} FailureCause;

/* A child that was started at `began` has failed. The shortage is `certain` if its process could
 * not be created. */
FailureCause shortage_find_cause(Run *run, double began, bool certain);

/* A child has started successfully. */
void shortage_note_success(Run *run);

/* Whether starts are being delayed. */
bool shortage_is_waiting(const Run *run);

#endif
