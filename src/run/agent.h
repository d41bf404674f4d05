/* The supervisor's side of the agent's protocol, which docs/architecture.md describes: it sends
 * commands, and reads messages, output and stacks. */
#ifndef OUTLAST_RUN_AGENT_H
#define OUTLAST_RUN_AGENT_H

#include "run/worker.h"

/* Sending fails only if the agent is dead or is not reading. Its keeper or its deadline reports
 * that. */

/* Tells a new agent that takes lists whether it is to list its tests, or to get ready for some. */
void agent_greet(Worker *worker);

/* Grants the current task and reserves the next: pytest must know it to keep fixtures alive. An
 * agent that takes lists first gets the names of the tasks that it may be granted. */
void agent_grant(Worker *worker);

/* Sends more of what did not fit in the socket. */
void agent_send_more(Worker *worker);

/* Records in the span which phase the current task has reached. */
void agent_take_phase(Worker *worker);

/* Tells a standby to check its device, and then to report its collection again. */
void agent_wake(Worker *worker);

/* Tells the agent to tear down and exit. */
void agent_release(Worker *worker);

/* Passes each received message to `handle`, until the worker is being terminated. Returns false if
 * a line is not a valid message, or if `handle` rejects it. */
bool agent_take_messages(Worker *worker, bool (*handle)(Worker *, const Record *));

/* Adds the worker's new output to the span's capture. */
void agent_take_output(Worker *worker);

void agent_take_stacks(Worker *worker);

/* Adds those that came at a deadline to the span's output. */
void agent_note_stacks(Worker *worker);

#endif
