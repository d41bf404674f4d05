/* Running one command to its end from within a worker, which stands in for it meanwhile. */
#ifndef OUTLAST_PROC_FOREGROUND_H
#define OUTLAST_PROC_FOREGROUND_H

#include "base/error.h"
#include "base/excerpt.h"

typedef struct Foreground {
    char **arguments; /* ends in NULL; the first is looked up on PATH */
    bool shown;       /* `output` gets standard error too, and all is passed on as it comes */
    long core_bytes;  /* its limit, or 0 for ours */

    Excerpt output; /* the caller sets its limits, and clears it */
    int status;     /* as from waitpid */
} Foreground;

/* SIGINT and SIGTERM are passed on, and end this process once the command has ended.
 * CHILD_STACKS_SIGNAL is answered with where each of the command's threads is. Any other thread
 * of this process must have those signals blocked. */
bool foreground_run(Foreground *command, Error *error);

/* Ends this process by a signal, as its command ended. */
_Noreturn void foreground_die(int number);

#endif
