/* The library's side of native/link.h: it sends frames to the agent, and holds the program before
 * each case until that case may start. */
#ifndef OUTLAST_NATIVE_PRELOAD_RELAY_H
#define OUTLAST_NATIVE_PRELOAD_RELAY_H

#include "native/link.h"

#include <stdbool.h>
#include <stddef.h>

/* Some bytes, with no NUL after them. */
typedef struct Text {
    const char *start;
    size_t length;
} Text;

/* The link, if the agent started this process for that framework. Otherwise NULL. */
const Link *relay_link(LinkFramework framework);

/* Makes this process the test program. Its children then get the user's own environment. */
void relay_open(void);

/* False before relay_open, and in a child that a test has forked. */
bool relay_is_open(void);

/* Waits until the agent has written the link's `names` and `filter`. */
void relay_await_cases(FrameKind kind);

/* Maps a file privately. It is empty if that fails. */
Text relay_map(const char *path);

void relay_report(Text report, PartType part);

/* After a failure, the next case waits for the supervisor's decision. */
void relay_note_failure(void);

/* These send a report that begins a suite or a case, and return when it may start. A case's full
 * name is its suite's name, a dot and its own, or only its own if no suite has begun. */
void relay_begin_suite(Text report, Text name);
void relay_begin_case(Text report, Text name);

#endif
