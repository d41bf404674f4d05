#include "proc/foreground.h"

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
    if (command->shown)
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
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
    int failure = posix_spawnp(pid, arguments[0], &actions, &attributes, arguments, environ);
    setrlimit(RLIMIT_CORE, &ours);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure == 0;
}

static void take_output(Foreground *command, int *descriptor)
{
    Buffer printed = {0};
    child_read(descriptor, &printed);
    excerpt_add(&command->output, printed.data, printed.length);
    if (command->shown && printed.length > 0) {
        fwrite(printed.data, 1, printed.length, stdout);
        fflush(stdout);
    }
    buffer_free(&printed);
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

/* Only waitpid shows that the command has ended: its children may hold the pipe open. Returns the
 * signal that asked us to end, or 0. */
static int wait_for_command(Foreground *command, pid_t pid, int *output, int signals)
{
    int asked = 0;
    while (waitpid(pid, &command->status, WNOHANG) == 0) {
        poll((struct pollfd[]){{*output, POLLIN, 0}, {signals, POLLIN, 0}}, 2, -1);
        take_output(command, output);
        for (struct signalfd_siginfo taken; read(signals, &taken, sizeof taken) > 0;) {
            int number = (int)taken.ssi_signo;
            if (number == CHILD_STACKS_SIGNAL)
                report_threads();
            else if (number != SIGCHLD)
                kill(pid, asked = number);
        }
    }
    take_output(command, output);
    return asked;
}

bool foreground_run(Foreground *command, Error *error)
{
    sigset_t watched, before;
    sigemptyset(&watched);
    const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, CHILD_STACKS_SIGNAL};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&watched, numbers[i]);
    sigprocmask(SIG_BLOCK, &watched, &before);

    int signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC), ends[2] = {-1, -1};
    pid_t pid = 0;
    bool ok = signals >= 0 && pipe2(ends, O_CLOEXEC) == 0 &&
              fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && spawn(command, ends[1], &pid);
    if (!ok)
        error_system(error, "run", command->arguments[0]);
    file_close(&ends[1]);
    int asked = ok ? wait_for_command(command, pid, &ends[0], signals) : 0;
    if (asked)
        foreground_die(asked);
    file_close(&ends[0]);
    file_close(&signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ok;
}
