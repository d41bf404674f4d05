/* What the supervisor looks out for on its workers' behalf: the kernel log, and threads that are
 * stuck in the kernel. For supervisor.c. */
#ifndef OUTLAST_RUN_VIGIL_H
#define OUTLAST_RUN_VIGIL_H

#include "run/run.h"

typedef struct Vigil {
    KernelLog log;
    double next_look;
} Vigil;

void vigil_open(Vigil *vigil);

/* Hands new lines to the workers that they concern. Call it before the workers are heard, so that
 * a line joins the attempt during which it came. */
void vigil_read_log(Vigil *vigil, Run *run);

/* Now and then, ends each worker that has had a thread in state D for `timeouts.stuck`. */
void vigil_look_for_stuck(Vigil *vigil, Run *run);

void vigil_close(Vigil *vigil);

#endif
