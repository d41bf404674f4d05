/* Standard error, written by a thread of its own, so that a paused terminal or a full pipe never
 * blocks the supervisor. Text is dropped, with a note, while a megabyte is already waiting. */
#ifndef OUTLAST_BASE_CONSOLE_H
#define OUTLAST_BASE_CONSOLE_H

#include <stddef.h>

/* Secrets are hidden, so the text must not end in the middle of a secret. */
void console_write(const char *bytes, size_t length);

/* Waits until everything so far has been written. */
void console_flush(void);

/* The terminal's width, or 0 if standard error is not a terminal. */
int console_columns(void);

#endif
