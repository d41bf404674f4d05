/* The supervisor's side of the agent's protocol, which docs/architecture.md describes: orders out,
 * and messages, output and stacks in. For worker.c and ending.c. */
#ifndef OUTLAST_RUN_AGENT_H
#define OUTLAST_RUN_AGENT_H

#include "run/worker.h"

/* An order fails only if the agent is dead or deaf, which its keeper or its deadline will say. */

/* Grants the current task and reserves the next: pytest must know it to keep fixtures alive. */
void agent_grant(Worker *worker);

/* Notes in the span which phase of that task it has reached. */
void agent_take_phase(Worker *worker);

/* Has a standby try its device, and then say again what it collected. */
void agent_wake(Worker *worker);

/* Has it tear down and exit. */
void agent_release(Worker *worker);

/* Passes each message that has come to `hear`, for as long as the worker is not being ended.
 * Returns false at one that is no message, or that `hear` refuses. */
bool agent_take_messages(Worker *worker, bool (*handle)(Worker *, const Record *));

/* Adds what it has printed to the span's capture. */
void agent_take_output(Worker *worker);

void agent_take_stacks(Worker *worker);

#endif
