/* Running one command to its end from within a worker, which forwards signals to it. */
#ifndef OUTLAST_PROC_FOREGROUND_H
#define OUTLAST_PROC_FOREGROUND_H

#include "base/error.h"
#include "base/excerpt.h"

typedef struct Foreground {
    char **arguments; /* ends in NULL; the first is looked up on PATH */
    bool shown;       /* `output` gets standard error too, and all of it is also printed */
    long core_bytes;  /* the core size limit, or 0 to inherit ours */

    Excerpt output; /* the caller sets its limits, and clears it */
    int status;     /* as from waitpid */
} Foreground;

/* SIGINT and SIGTERM are passed on, and end this process once the command has ended.
 * CHILD_STACKS_SIGNAL is answered with where each of the command's threads is. Any other thread
 * of this process must have those signals blocked. */
bool foreground_run(Foreground *command, Error *error);

/* Ends this process by the signal that ended its command. */
_Noreturn void foreground_die(int number);

#endif
