#include "proc/child.h"

#include "base/file.h"
#include "base/memory.h"
#include "proc/keeper.h"
#include "proc/limits.h"
#include "proc/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHUNK = 65536 };

static const double STACKS_SECONDS = 2, TREE_STACKS_SECONDS = 15, LAST_STACKS_SECONDS = 0.001;
_Static_assert((int)CHILD_STACKS == (int)KEEPER_STACKS, "the keeper writes to the same pipe");
static const double AWAIT_SIGNAL_SECONDS = 0.5;

/* The child's ends of its connections. */
typedef struct Ends {
    int output, channel, stacks, mark, control;
} Ends;

/* Above the numbers that the ends will be copied to, so that no copy overwrites another's source.
 */
static int move_up(int descriptor)
{
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, KEEPER_CONTROL + 1);
    close(descriptor);
    return moved;
}

/* Joins `*ours` to `*theirs` by a socket of `type`, or by a pipe if that is 0. */
static bool join(int type, int *ours, int *theirs)
{
    int pair[2];
    if (type ? socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) : pipe2(pair, O_CLOEXEC))
        return false;
    *ours = pair[0];
    *theirs = move_up(pair[1]);
    return *theirs >= 0 && fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

/* Sealed, since we would die of SIGBUS if a child truncated the memory. */
static bool share(Mark **ours, int *theirs)
{
    int memory = memfd_create("outlast", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    *theirs = memory < 0 ? -1 : move_up(memory);
    if (*theirs < 0 || ftruncate(*theirs, sizeof(Mark)) != 0 ||
        fcntl(*theirs, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
        return false;
    void *mapped = mmap(NULL, sizeof(Mark), PROT_READ | PROT_WRITE, MAP_SHARED, *theirs, 0);
    *ours = mapped == MAP_FAILED ? NULL : mapped;
    return *ours != NULL;
}

/* The keeper gets its own session, so that it gets no terminal signals, and has every signal
 * blocked. */
static bool spawn(pid_t *keeper, const Ends *ends, char **arguments, char **environment)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends->output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends->channel, CHILD_CHANNEL);
    posix_spawn_file_actions_adddup2(&actions, ends->stacks, CHILD_STACKS);
    posix_spawn_file_actions_adddup2(&actions, ends->mark, CHILD_MARK);
    posix_spawn_file_actions_adddup2(&actions, ends->control, KEEPER_CONTROL);

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    int failure = posix_spawn(keeper, CHILD_SELF, &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure == 0;
}

static void add_variables(char ***environment, char **variables)
{
    for (size_t i = 0; i < arrlenu(variables); i++) {
        Buffer variable = {0};
        buffer_format(&variable, KEEPER_VARIABLE_PREFIX "%s", variables[i]);
        arrput(*environment, variable.data);
    }
}

static bool spawn_keeper(pid_t *keeper, const Ends *ends, const Command *command,
                         const ChildOptions *options)
{
    char descriptors[24], **arguments = NULL;
    snprintf(descriptors, sizeof descriptors, "%llu",
             (unsigned long long)limits_usual_descriptors());
    arrput(arguments, KEEPER_NAME);
    arrput(arguments, descriptors);
    arrput(arguments, options->outlived_file ? options->outlived_file : "");
    arrput(arguments, options->outlived_file ? options->outlived_line : "");
    arrput(arguments, command->directory);
    for (size_t i = 0; i < arrlenu(command->arguments); i++)
        arrput(arguments, command->arguments[i]);
    arrput(arguments, NULL);

    char **environment = NULL;
    add_variables(&environment, command->environment);
    add_variables(&environment, options->variables);
    arrput(environment, NULL);

    bool ok = spawn(keeper, ends, arguments, environment);
    memory_free_strings(environment);
    arrfree(arguments);
    return ok;
}

bool child_start(Child *child, const Command *command, const ChildOptions *options, Error *error)
{
    *child = (Child){.output = -1, .channel = -1, .stacks = -1, .control = -1};
    child->grace = options->grace;
    child->deadline = INFINITY;
    sigemptyset(&child->sent);

    Ends ends = {.output = -1, .channel = -1, .stacks = -1, .mark = -1, .control = -1};
    bool ok = join(0, &child->output, &ends.output) &&
              join(SOCK_STREAM, &child->channel, &ends.channel) &&
              join(0, &child->stacks, &ends.stacks) && share(&child->mark, &ends.mark) &&
              join(SOCK_SEQPACKET, &child->control, &ends.control) &&
              spawn_keeper(&child->keeper, &ends, command, options);
    if (!ok) {
        child->start_failed = limits_is_shortage_errno(errno);
        error_system(error, "start", command->arguments[0]);
        child_close(child);
    }
    file_close(&ends.output);
    file_close(&ends.channel);
    file_close(&ends.stacks);
    file_close(&ends.mark);
    file_close(&ends.control);
    return ok;
}

double child_watch(const Child *child, double deadline, struct pollfd *watched)
{
    watched[CHILD_WATCH_OUTPUT] = (struct pollfd){.fd = child->output, .events = POLLIN};
    watched[CHILD_WATCH_CHANNEL] = (struct pollfd){.fd = child->channel, .events = POLLIN};
    watched[CHILD_WATCH_STACKS] = (struct pollfd){.fd = child->stacks, .events = POLLIN};
    watched[CHILD_WATCH_CONTROL] = (struct pollfd){.fd = child->control, .events = POLLIN};
    return child->stage == STAGE_RUNNING ? deadline : child->deadline;
}

static void send_signal(Child *child, int number, bool whole_tree)
{
    SignalRequest message = {.signal = number, .whole_tree = whole_tree};
    send(child->control, &message, sizeof message, MSG_NOSIGNAL);
    kill(child->keeper, SIGCONT); /* a test may have stopped its parent */
    if (!child->reported && number > 0)
        sigaddset(&child->sent, number);
}

void child_escalate(Child *child, KillStage stage, double now)
{
    if (stage <= child->stage)
        return;
    child->wedged = child->stage == STAGE_KILL && child->control >= 0;
    child->stage = stage;
    switch (stage) {
    case STAGE_STACKS:
        send_signal(child, CHILD_STACKS_SIGNAL, false);
        child->deadline = now + STACKS_SECONDS;
        break;
    case STAGE_TREE_STACKS:
        send_signal(child, KEEPER_TREE_STACKS, true);
        child->deadline = now + TREE_STACKS_SECONDS;
        break;
    case STAGE_INTERRUPT:
        send_signal(child, SIGINT, false);
        child->deadline = now + child->grace.terminate;
        break;
    case STAGE_TERMINATE:
        send_signal(child, SIGTERM, true);
        child->deadline = now + child->grace.terminate;
        break;
    case STAGE_KILL:
        send_signal(child, SIGKILL, true);
        child->deadline = now + child->grace.kill;
        break;
    default:
        child->deadline = now + AWAIT_SIGNAL_SECONDS;
    }
}

static void reap_keeper(Child *child, double now)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child->keeper, &status, 0)); /* it is already exiting */
    file_close(&child->control);
    child->keeper_killed = status != 0;
    if (!child->reported)
        child->status = status;
    child->reported = true;
    bool terminated = child_signal(child) && WTERMSIG(child->status) == SIGTERM;
    child_escalate(child, terminated ? STAGE_AWAIT_SIGNAL : STAGE_GONE, now);
}

static void read_keeper(Child *child, double now)
{
    while (child->control >= 0) {
        int status;
        ssize_t got = read(child->control, &status, sizeof status);
        if (got == sizeof status && status == KEEPER_TREE_STACKS) {
            if (child->stage == STAGE_TREE_STACKS) /* the owner reads them before the next stage */
                child->deadline = now + LAST_STACKS_SECONDS;
        } else if (got == sizeof status) {
            child->start_failed = child->start_failed || status == KEEPER_NO_PROCESS;
            child->status = child->start_failed ? W_EXITCODE(KEEPER_CANNOT_RUN, 0) : status;
            child->reported = true;
            child_escalate(child, STAGE_KILL, now);
        } else if (got == 0) {
            reap_keeper(child, now);
        } else if (errno != ECONNRESET) {
            /* ECONNRESET only means that the keeper left a request unread. Its report may
             * follow. */
            return;
        }
    }
}

bool child_advance(Child *child, double now)
{
    static const KillStage next[] = {
        [STAGE_STACKS] = STAGE_TREE_STACKS, [STAGE_TREE_STACKS] = STAGE_TERMINATE,
        [STAGE_INTERRUPT] = STAGE_KILL,     [STAGE_TERMINATE] = STAGE_KILL,
        [STAGE_KILL] = STAGE_GONE,          [STAGE_AWAIT_SIGNAL] = STAGE_GONE,
        [STAGE_GONE] = STAGE_GONE,
    };
    read_keeper(child, now);
    if (now >= child->deadline)
        child_escalate(child, next[child->stage], now);
    return child->stage == STAGE_GONE;
}

const char *child_signal(const Child *child)
{
    if (!child->reported || !WIFSIGNALED(child->status))
        return NULL;
    int number = WTERMSIG(child->status);
    return sigismember(&child->sent, number) == 1 ? NULL : signals_name(number);
}

static size_t read_chunk(int *descriptor, Buffer *out)
{
    char chunk[CHUNK];
    ssize_t got = read(*descriptor, chunk, sizeof chunk);
    if (got > 0)
        buffer_add(out, chunk, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        file_close(descriptor);
    return got > 0 ? (size_t)got : 0;
}

void child_read(int *descriptor, Buffer *out)
{
    if (*descriptor < 0 || read_chunk(descriptor, out) < CHUNK)
        return;
    int waiting = 0;
    ioctl(*descriptor, FIONREAD, &waiting);
    for (size_t got = 1; waiting > 0 && got > 0; waiting -= (int)got)
        got = read_chunk(descriptor, out);
}

void child_close(Child *child)
{
    SignalRequest last = {.signal = SIGKILL, .whole_tree = true};
    if (child->control >= 0)
        send(child->control, &last, sizeof last, MSG_NOSIGNAL);
    file_close(&child->output);
    file_close(&child->channel);
    file_close(&child->stacks);
    file_close(&child->control);
    if (child->mark)
        munmap(child->mark, sizeof(Mark));
    child->mark = NULL;
}

void child_free_command(Command *command)
{
    memory_free_strings(command->arguments);
    memory_free_strings(command->environment);
    free(command->directory);
}
