#include "proc/foreground.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "proc/child.h"
#include "proc/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

_Noreturn void foreground_die(int number)
{
    sigset_t none;
    sigemptyset(&none);
    signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    raise(number);
    _exit(128 + number);
}

static bool spawn(const Foreground *command, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (command->joins_errors)
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (command->directory)
        posix_spawn_file_actions_addchdir_np(&actions, command->directory);
    posix_spawn_file_actions_addclosefrom_np(&actions, CHILD_CHANNEL);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    /* Only during the spawn: a core dump of this process must not replace the command's. */
    struct rlimit ours;
    getrlimit(RLIMIT_CORE, &ours);
    if (command->core_bytes > 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){(rlim_t)command->core_bytes, ours.rlim_max});
    char **arguments = command->arguments;
    char **environment = command->environment ? command->environment : environ;
    int failure = posix_spawnp(pid, arguments[0], &actions, &attributes, arguments, environment);
    setrlimit(RLIMIT_CORE, &ours);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure == 0;
}

static void report_threads(void)
{
    pid_t *processes = tree_descendants(getpid(), NULL);
    Thread *threads = thread_list(processes);
    Buffer text = {0};
    for (size_t i = 0; i < arrlenu(threads); i++) {
        thread_describe(&threads[i], &text);
        buffer_add_text(&text, "\n");
    }
    dprintf(CHILD_STACKS, "%s", buffer_text(&text));
    buffer_free(&text);
    arrfree(threads);
    arrfree(processes);
}

bool foreground_open(Foreground *command, Error *error)
{
    sigset_t watched;
    sigemptyset(&watched);
    const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, CHILD_STACKS_SIGNAL};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&watched, numbers[i]);
    sigprocmask(SIG_BLOCK, &watched, &command->blocked_before);

    int ends[2] = {-1, -1};
    command->signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
    bool ok = (command->signals >= 0 && pipe2(ends, O_CLOEXEC) == 0 &&
               fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0) ||
              error_system(error, "run", command->arguments[0]);
    command->output = ends[0];
    command->its_output = ends[1];
    if (!ok)
        foreground_close(command);
    return ok;
}

/* We keep the command's end of the pipe too, so that the pipe stays open if it closes its output.
 */
bool foreground_start(Foreground *command, Error *error)
{
    return spawn(command, command->its_output, &command->pid) ||
           error_system(error, "run", command->arguments[0]);
}

/* Only waitpid shows that the command has ended: its children may hold the pipe open. */
static void take_signals(Foreground *command)
{
    for (struct signalfd_siginfo taken; read(command->signals, &taken, sizeof taken) > 0;) {
        int number = (int)taken.ssi_signo;
        command->is_late |= number != SIGCHLD;
        if (number == CHILD_STACKS_SIGNAL)
            report_threads();
        else if (number != SIGCHLD)
            kill(command->pid, command->asked = number);
    }
    if (waitpid(command->pid, &command->status, WNOHANG) != 0)
        command->pid = 0;
}

bool foreground_wait(Foreground *command, int other, Buffer *printed)
{
    enum { OUTPUT, SIGNALS, OTHER, COUNT };
    struct pollfd watched[COUNT] = {
        {command->output, POLLIN, 0}, {command->signals, POLLIN, 0}, {other, POLLIN, 0}};
    poll(watched, COUNT, -1);
    if (watched[SIGNALS].revents)
        take_signals(command);
    if (watched[OUTPUT].revents || !command->pid)
        child_read(&command->output, printed);
    return watched[OTHER].revents != 0;
}

void foreground_close(Foreground *command)
{
    if (command->pid) {
        kill(command->pid, SIGKILL);
        waitpid(command->pid, &command->status, 0);
        command->pid = 0;
    }
    if (command->asked)
        foreground_die(command->asked);
    file_close(&command->output);
    file_close(&command->its_output);
    file_close(&command->signals);
    sigprocmask(SIG_SETMASK, &command->blocked_before, NULL);
}

/* Returns false at the end of the output, or at `deadline`. */
static bool read_late(Foreground *command, double deadline, Buffer *printed)
{
    int milliseconds = (int)((deadline - clock_steady()) * 1000);
    file_close(&command->its_output);
    if (command->output < 0 || command->is_late || milliseconds <= 0 ||
        poll(&(struct pollfd){command->output, POLLIN, 0}, 1, milliseconds) <= 0)
        return false;
    child_read(&command->output, printed);
    return true;
}

bool foreground_run(Foreground *command, bool shown, Excerpt *output, Error *error)
{
    if (!foreground_open(command, error))
        return false;
    bool ok = foreground_start(command, error);
    Buffer printed = {0};
    for (double deadline = 0; command->pid || read_late(command, deadline, &printed);
         buffer_clear(&printed)) {
        if (command->pid) {
            foreground_wait(command, -1, &printed);
            deadline = clock_steady() + command->late_seconds;
        }
        excerpt_add(output, printed.data, printed.length);
        if (shown)
            file_write_all(STDOUT_FILENO, printed.data, printed.length);
        if (command->watch && printed.length > 0)
            command->watch(command->context, &printed);
    }
    buffer_free(&printed);
    foreground_close(command);
    return ok;
}
