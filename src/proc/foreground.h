/* Running a command from within a worker, which forwards signals to it. One runs at a time.
 *
 * SIGINT and SIGTERM are passed on, and end this process once the command has ended.
 * CHILD_STACKS_SIGNAL is answered with where each of the command's threads is. Any other thread of
 * this process must have those signals blocked. */
#ifndef OUTLAST_PROC_FOREGROUND_H
#define OUTLAST_PROC_FOREGROUND_H

#include "base/error.h"
#include "base/excerpt.h"

#include <signal.h>
#include <sys/types.h>

typedef struct Foreground {
    char **arguments;      /* ends in NULL; the first is looked up on our PATH */
    char **environment;    /* ends in NULL; or NULL to inherit ours */
    const char *directory; /* or NULL */
    bool joins_errors;     /* its standard error goes to `output` too, and not to ours */
    long core_bytes;       /* the core size limit, or 0 to inherit ours */

    /* Only for foreground_run: */
    double late_seconds; /* how long to read on while its children keep the output open */
    void (*watch)(void *context, const Buffer *printed); /* or NULL */
    void *context;

    pid_t pid;    /* 0 once it has ended */
    int status;   /* then: as from waitpid */
    int output;   /* our end of its standard output */
    int asked;    /* the signal that asked us to end, or 0 */
    bool is_late; /* the supervisor has begun to terminate us */
    int signals, its_output;
    sigset_t blocked_before;
} Foreground;

/* Makes `output`. If this succeeds, call foreground_close. */
bool foreground_open(Foreground *command, Error *error);

bool foreground_start(Foreground *command, Error *error);

/* Waits until the command prints or ends, or until `other` is readable, unless that is -1. Adds
 * what it printed to `printed`. Returns whether `other` is readable. */
bool foreground_wait(Foreground *command, int other, Buffer *printed);

/* Kills the command if it still runs. Does not return if we were asked to end. */
void foreground_close(Foreground *command);

/* All of the above. With `shown`, the output is also printed. */
bool foreground_run(Foreground *command, bool shown, Excerpt *output, Error *error);

/* Ends this process by the signal that ended its command. */
_Noreturn void foreground_die(int number);

#endif
