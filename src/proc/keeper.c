#include "proc/keeper.h"

#include "base/background.h"
#include "base/file.h"
#include "proc/stacks.h"
#include "proc/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SWEEP_MILLISECONDS = 100, SLOWEST_SWEEP_MILLISECONDS = 10000 };

enum { AT_DESCRIPTORS = 1, AT_FILE, AT_LINE, AT_DIRECTORY, AT_PROGRAM };

static void set_soft_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = value;
    setrlimit(resource, &limit);
}

/* One byte, not zero. Linux ignores a limit of zero when core_pattern is a pipe, but takes 1 to
 * mean "no dump". And HIP 7 takes 0 to mean that a GPU fault should neither abort nor print its
 * line. Where the hard limit is zero this fails, and the default policy tells HIP instead. HIP
 * follows a request not to abort only at zero. */
static void turn_cores_off(void)
{
    const char *skip_abort = getenv("HIP_SKIP_ABORT_ON_GPU_ERROR");
    set_soft_limit(RLIMIT_CORE, skip_abort && strcmp(skip_abort, "1") == 0 ? 0 : 1);
}

/* Ignored and blocked signals survive exec: a test must not inherit nohup's, or ours. */
static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void exit_no_process(void)
{
    perror("outlast: cannot start a process");
    int status = KEEPER_NO_PROCESS;
    send(KEEPER_CONTROL, &status, sizeof status, MSG_NOSIGNAL);
    _exit(0);
}

/* A test that signals its process group must reach no other process. The test must not lead that
 * group either, or it could not call setsid(). So a short-lived process creates the group. */
static void join_new_group(void)
{
    pid_t leader = fork();
    if (leader == 0) {
        setpgid(0, 0);
        _exit(0);
    }
    if (leader < 0)
        exit_no_process();
    siginfo_t exited; /* until it is reaped, its group can still be joined */
    if (waitid(P_PID, (id_t)leader, &exited, WEXITED | WNOWAIT) != 0 || setpgid(0, leader) != 0)
        setpgid(0, 0);
    waitpid(leader, NULL, 0);
}

static _Noreturn void become_command(const char *directory, char **command)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, getppid()); /* so that Yama lets the keeper's debugger attach */
    join_new_group();
    close(KEEPER_CONTROL);
    reset_signals();
    for (char **variable = environ; *variable; variable++)
        *variable += strlen(KEEPER_VARIABLE_PREFIX);
    turn_cores_off();
    if (chdir(directory) == 0)
        execvp(command[0], command);
    fprintf(stderr, "outlast: cannot run %s in %s: %s\n", command[0], directory, strerror(errno));
    _exit(KEEPER_CANNOT_RUN);
}

/* Reaps whatever has ended. `*command` becomes 0 once it is reaped, so that its pid is never
 * signalled again. Returns whether any child is left. */
static bool reap(pid_t *command)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == *command) {
            send(KEEPER_CONTROL, &status, sizeof status, MSG_NOSIGNAL);
            *command = 0;
        }
    }
    return pid == 0;
}

static void *write_stacks(void *command)
{
    stacks_write(KEEPER_STACKS, *(pid_t *)command, getenv(KEEPER_VARIABLE_PREFIX "PATH"));
    int done = KEEPER_TREE_STACKS;
    send(KEEPER_CONTROL, &done, sizeof done, MSG_NOSIGNAL);
    return NULL;
}

/* Returns false once everything is to be killed. */
static bool handle_request(pid_t command, bool *orphaned)
{
    SignalRequest request;
    *orphaned = read(KEEPER_CONTROL, &request, sizeof request) != sizeof request;
    if (*orphaned || request.signal == SIGKILL)
        return false;
    /* SIGCONT, because a stopped process acts on no other signal. */
    if (request.signal == KEEPER_TREE_STACKS) {
        static pid_t own;
        pthread_t thread;
        own = command;
        background_start(&thread, write_stacks, &own);
    } else if (request.whole_tree) {
        tree_signal(request.signal, NULL);
        tree_signal(SIGCONT, NULL);
    } else {
        kill(command, request.signal);
        kill(command, SIGCONT);
    }
    return true;
}

/* Returns whether the supervisor died first, without a request to kill. */
static bool keep(pid_t command)
{
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    struct pollfd watched[] = {
        {.fd = signalfd(-1, &child_ended, SFD_NONBLOCK), .events = POLLIN},
        {.fd = KEEPER_CONTROL, .events = POLLIN},
    };
    bool wanted = true, orphaned = false;
    for (int pause = 0; reap(&command);) {
        wanted = wanted && command != 0;
        if (!wanted) {
            tree_signal(SIGKILL, NULL);
            /* Sweep less and less often: a wedged process may stay until the next boot. */
            pause += pause < SLOWEST_SWEEP_MILLISECONDS ? SWEEP_MILLISECONDS : 0;
        }
        poll(watched, wanted ? 2 : 1, wanted ? -1 : pause);
        struct signalfd_siginfo taken;
        while (read(watched[0].fd, &taken, sizeof taken) > 0)
            continue;
        if (wanted && watched[1].revents)
            wanted = handle_request(command, &orphaned);
    }
    return orphaned;
}

int keeper_main(int count, char **arguments)
{
    if (count <= AT_PROGRAM)
        return KEEPER_CANNOT_RUN;
    prctl(PR_SET_NAME, KEEPER_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    closefrom(KEEPER_CONTROL + 1);
    set_soft_limit(RLIMIT_NOFILE, strtoull(arguments[AT_DESCRIPTORS], NULL, 10));

    pid_t command = fork();
    if (command == 0)
        become_command(arguments[AT_DIRECTORY], arguments + AT_PROGRAM);
    if (command < 0)
        exit_no_process();
    for (int descriptor = 0; descriptor < KEEPER_CONTROL; descriptor++)
        if (descriptor != KEEPER_STACKS && descriptor != STDIN_FILENO)
            dup3(STDIN_FILENO, descriptor, O_CLOEXEC); /* which is /dev/null */
    fcntl(KEEPER_STACKS, F_SETFD, FD_CLOEXEC);
    fcntl(KEEPER_CONTROL, F_SETFD, FD_CLOEXEC);
    const char *file = arguments[AT_FILE], *line = arguments[AT_LINE];
    Error ignored;
    if (keep(command) && file[0])
        file_append(file, line, strlen(line), FILE_SYNCED, &ignored);
    return 0;
}
