/* A command running under a keeper, as the supervisor sees it. Nothing here blocks.
 *
 * The command reads /dev/null, and has three outputs: standard output and error together,
 * a socket on descriptor 3, and descriptor 4 for the stacks that CHILD_STACKS_SIGNAL asks for.
 * The owner polls and reads those, polls `control`, and calls child_advance in each iteration.
 * End of file on them says nothing about death, which only the keeper knows.
 *
 * The command can also map descriptor 5, which is a Mark that it shares with its owner. */
#ifndef OUTLAST_PROC_CHILD_H
#define OUTLAST_PROC_CHILD_H

#include "base/buffer.h"
#include "base/error.h"
#include "proc/mark.h"

#include <poll.h>
#include <signal.h>
#include <sys/types.h>

/* Far from any signal that tests use. */
#define CHILD_STACKS_SIGNAL (SIGRTMAX - 1)

/* As a command's program: this same binary, even if its file has since been replaced. */
#define CHILD_SELF "/proc/self/exe"

enum { CHILD_CHANNEL = 3, CHILD_STACKS = 4, CHILD_MARK = 5 };

typedef struct Command {
    char **arguments;   /* an array; the first is looked up on the command's own PATH */
    char **environment; /* an array of NAME=VALUE: its whole environment */
    char *directory;
} Command;

/* The stages of killing a child. A child that is still alive at a stage's deadline moves to the
 * next. */
typedef enum KillStage {
    STAGE_RUNNING,
    STAGE_STACKS,       /* asked for its own stacks */
    STAGE_TREE_STACKS,  /* its keeper reads those of the whole tree; then terminated */
    STAGE_INTERRUPT,    /* SIGINT, on which pytest tears its fixtures down; then killed */
    STAGE_TERMINATE,    /* SIGTERM to the whole tree; then killed */
    STAGE_KILL,         /* SIGKILL to the whole tree; then treated as wedged */
    STAGE_AWAIT_SIGNAL, /* died of another process's SIGTERM, which we may get too */
    STAGE_GONE,
} KillStage;

typedef struct GracePeriods {
    double terminate; /* seconds to wait after SIGINT or SIGTERM */
    double kill;      /* and after SIGKILL */
} GracePeriods;

typedef struct Child {
    int output, channel, stacks, control; /* non-blocking; -1 once closed */
    Mark *mark;                           /* NULL once closed */
    pid_t keeper;
    GracePeriods grace;
    KillStage stage;
    double deadline; /* of the stage */
    sigset_t sent;

    /* Once it is gone: */
    bool reported;      /* `status` is known */
    int status;         /* as from waitpid */
    bool wedged;        /* a process survived SIGKILL, and its keeper still waits for it */
    bool start_failed;  /* no process or descriptor was available for it */
    bool keeper_killed; /* so the keeper's descendants are now our children */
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

/* Fills in CHILD_DESCRIPTORS entries to poll. Returns the child's next deadline, which is the
 * owner's `deadline` until its termination begins. */
double child_watch(const Child *child, double deadline, struct pollfd *watched);

/* Moves the child to `stage`, unless it has already reached that stage. */
void child_escalate(Child *child, KillStage stage, double now);

/* Reads the keeper's reports, and moves to the next stage when that is due. Returns true once the
 * whole tree is gone or is wedged. */
bool child_advance(Child *child, double now);

/* The name of the signal that ended the child, unless we sent that signal; otherwise NULL. */
const char *child_signal(const Child *child);

/* Adds what is waiting on one of the child's descriptors to `out`, and no more than that, however
 * fast it writes. Closes the descriptor at end of file. */
void child_read(int *descriptor, Buffer *out);

/* Closes the descriptors. A tree that is still alive is killed by its keeper. */
void child_close(Child *child);

void child_free_command(Command *command);

#endif
