/* The part of a worker's life that one capture and one deadline cover: its start, one attempt, a
 * wait, or its exit. */
#ifndef OUTLAST_RUN_SPAN_H
#define OUTLAST_RUN_SPAN_H

#include "run/capture.h"
#include "run/hooks.h"

typedef struct Span {
    double began, deadline;
    double own_deadline; /* of its test; the file's deadline may be earlier */
    double limit;        /* the last timeout that was set, in seconds */
    char output[64];     /* where in the run folder the capture is saved */
    Capture capture;
    Conditions conditions; /* used if the attempt becomes pending */

    off_t start_record; /* where that record ends in the journal, while the test waits; or 0 */

    /* The test's phase when the worker died or its termination began. NULL before the test
     * began. */
    const char *phase;

    /* What the agent has reported so far. The strings are owned. */
    char *importing;
    State state;
    char *message;
    char *signal;    /* that ended a child in which a plugin ran the test */
    Buffer children; /* see cause/children.h */
    long reruns;
    bool inherited;
} Span;

/* Stores the facts in a message. The agent reports each fact as soon as it knows it, since it may
 * die at any time. */
void span_note(Span *span, const Record *message);

void span_free(Span *span);

#endif
