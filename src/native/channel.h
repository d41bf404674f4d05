/* An adapter's agent's end of its connection to the supervisor. There is one in a process. */
#ifndef OUTLAST_NATIVE_CHANNEL_H
#define OUTLAST_NATIVE_CHANNEL_H

#include "journal/record.h"
#include "proc/mark.h"

Mark *channel_mark(void);

/* Adds to the output of the current test. It goes with the next message, so it stays in step with
 * the verdicts when the supervisor reads several at once. */
void channel_add_output(const char *bytes, size_t length);

/* These queue a message. */
void channel_send(Record message);
void channel_send_line(const char *line);

/* Sends what is queued, and any output that is left. Call it before waiting for anything. */
void channel_flush(void);

/* Whether channel_receive would return with no read. */
bool channel_has_line(void);

/* Waits for the supervisor's next command. Returns false if there will be no more. */
bool channel_receive(Buffer *line);

#endif
