/* A test program, as the agent starts it and reads from it. */
#ifndef OUTLAST_NATIVE_PROGRAM_H
#define OUTLAST_NATIVE_PROGRAM_H

#include "native/framework.h"
#include "proc/foreground.h"

/* Set the first group of fields and zero the rest. Its strings and arrays are owned. */
typedef struct Program {
    const Framework *framework;
    char **arguments, **environment; /* arrays */
    char *directory;                 /* or NULL */
    long core_bytes;
    Excerpt output; /* what it has printed since this was last cleared; only its limits are set */

    bool is_open; /* it has started and is not closed, though it may have ended */
    Foreground process;
    Link link;
    int *descriptors; /* an array: those that the link names */
    int answers, wake;
    Buffer unread;
    size_t taken; /* bytes of `unread` */
} Program;

/* Runs it to list its cases. If that fails, what it printed is passed on. */
bool program_list(Program *program, CaseHandler handle, void *context, Error *error);

/* `names` may be empty, to be given later. */
bool program_start(Program *program, Purpose purpose, const char *const *names, size_t count,
                   Error *error);
bool program_give_cases(Program *program, const char *const *names, size_t count, Error *error);

/* Waits for the next frame, and passes the output before it to the channel. `*report` is valid
 * until the next call. Returns false once the program has ended.
 *
 * With `is_patient` it first sleeps for a moment, unless the program waits for an answer. A program
 * that runs ahead then has no reader to wake, and its cases are reported several at a time. */
bool program_next_frame(Program *program, bool is_patient, Frame *frame, const char **report);

/* Passes on output until the supervisor has a command, or the program ends. */
void program_await_command(Program *program);

void program_answer(Program *program, Answer answer);

/* Kills it if it still runs. It can be started again. */
void program_close(Program *program);

void program_free(Program *program);

#endif
