/* A command running under a keeper, as the supervisor sees it. Nothing here blocks.
 *
 * The command reads /dev/null, and has three ways to talk: standard output and error together,
 * a socket on descriptor 3, and descriptor 4 for the stacks that CHILD_STACKS_SIGNAL asks for.
 * The owner polls and reads those, polls `control`, and calls child_advance each time round.
 * End of file on them says nothing about death, which only the keeper knows.
 *
 * It can also map descriptor 5, which is one byte of memory that it shares with its owner. What it
 * marks there outlives it, and costs neither side a system call. */
#ifndef OUTLAST_PROC_CHILD_H
#define OUTLAST_PROC_CHILD_H

#include "base/buffer.h"
#include "base/error.h"

#include <poll.h>
#include <signal.h>
#include <sys/types.h>

/* Far from any signal that tests use. */
#define CHILD_STACKS_SIGNAL (SIGRTMAX - 1)

/* As a command's program: this very binary, even if its file has since been replaced. */
#define CHILD_SELF "/proc/self/exe"

enum { CHILD_CHANNEL = 3, CHILD_STACKS = 4, CHILD_MARK = 5 };

typedef struct Command {
    char **arguments;   /* an array; the first is looked up on the command's own PATH */
    char **environment; /* an array of NAME=VALUE: all that it gets */
    char *directory;
} Command;

/* The kill ladder. A child that outlasts one rung's time climbs to the next. */
typedef enum KillStage {
    STAGE_RUNNING,
    STAGE_STACKS,       /* asked for its stacks; then terminated */
    STAGE_INTERRUPT,    /* SIGINT, on which pytest tears its fixtures down; then killed */
    STAGE_TERMINATE,    /* SIGTERM to the whole tree; then killed */
    STAGE_KILL,         /* SIGKILL to the whole tree; then given up on */
    STAGE_AWAIT_SIGNAL, /* dead of somebody else's SIGTERM, which may be on its way to us too */
    STAGE_GONE,
} KillStage;

typedef struct GracePeriods {
    double terminate; /* seconds to wait after SIGINT or SIGTERM */
    double kill;      /* and after SIGKILL */
} GracePeriods;

typedef struct Child {
    int output, channel, stacks, control; /* non-blocking; -1 once closed */
    unsigned char *mark;                  /* NULL once closed */
    pid_t keeper;
    GracePeriods grace;
    KillStage stage;
    double deadline; /* of the rung */
    sigset_t sent;

    /* Once it is gone: */
    bool reported;      /* `status` is known */
    int status;         /* as from waitpid */
    bool wedged;        /* something outlived SIGKILL, and its keeper was left to wait for it */
    bool start_failed;  /* there was no process or descriptor to spare for it */
    bool keeper_killed; /* the keeper was killed, so what it kept has fallen to this process */
} Child;

/* What differs between two starts of one command. */
typedef struct ChildOptions {
    char **variables; /* an array of more NAME=VALUE, which the command's own must not repeat */
    GracePeriods grace;
    char *outlived_file, *outlived_line; /* or NULL: see keeper.h */
} ChildOptions;

bool child_start(Child *child, const Command *command, const ChildOptions *options, Error *error);

enum {
    CHILD_WATCH_OUTPUT,
    CHILD_WATCH_CHANNEL,
    CHILD_WATCH_STACKS,
    CHILD_WATCH_CONTROL,
    CHILD_DESCRIPTORS
};

/* Fills in CHILD_DESCRIPTORS entries to poll. Returns when it next needs attention, which is the
 * owner's `deadline` for as long as it is left to run. */
double child_watch(const Child *child, double deadline, struct pollfd *watched);

/* Moves up the ladder to `rung`, unless it is that far already. */
void child_escalate(Child *child, KillStage stage, double now);

/* Hears the keeper and climbs when due. Returns true once the whole tree is gone or given up. */
bool child_advance(Child *child, double now);

/* The name of the signal that ended it, unless we sent that one; otherwise NULL. */
const char *child_signal(const Child *child);

/* Adds what is waiting on one of the child's descriptors to `out`, and no more than that, however
 * fast it writes. Closes the descriptor at end of file. */
void child_read(int *descriptor, Buffer *out);

/* Closes the descriptors. A tree that is still alive is killed by its keeper. */
void child_close(Child *child);

void child_free_command(Command *command);

#endif
