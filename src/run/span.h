/* The stretch of a worker's life that one capture and one deadline cover: its start, one attempt,
 * a wait, or its exit. */
#ifndef OUTLAST_RUN_SPAN_H
#define OUTLAST_RUN_SPAN_H

#include "run/capture.h"
#include "run/hooks.h"

typedef struct Span {
    double began, deadline;
    double own_deadline; /* of its test, which the file's deadline may come before */
    double limit;        /* the seconds that it was last given */
    char output[64];     /* where in the run folder the capture is saved */
    Capture capture;
    Conditions conditions; /* for a hearing, should it come to one */

    off_t start_record; /* where that ends in the journal, while the test waits for it; or 0 */

    /* Of its test, when it died or we began to end it. NULL if it had not begun. */
    const char *phase;

    /* What the agent has said so far. The strings are owned. */
    char *importing;
    State state;
    char *message;
    char *signal; /* that ended a child in which a plugin ran the test */
    long reruns;
    bool inherited;
} Span;

/* Keeps what a message says. The agent says things as soon as it knows them, since it may not live
 * to say them later. */
void span_note(Span *span, const Record *message);

void span_free(Span *span);

#endif
