#include "proc/keeper.h"

#include "proc/tree.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 127, SWEEP_MILLISECONDS = 100, SLOWEST_SWEEP_MILLISECONDS = 10000 };

/* One byte, not zero. Linux ignores a limit of zero when core_pattern is a pipe, but takes one
 * to mean "no dump". And HIP 7 takes zero to mean that a GPU fault should neither abort nor print
 * its line. Where the hard limit is zero this fails, and the default policy tells HIP instead. */
static void turn_cores_off(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_CORE, &limit);
    limit.rlim_cur = 1;
    setrlimit(RLIMIT_CORE, &limit);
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

/* A test that signals its process group must reach nobody else. It must not lead that group either,
 * or it could not call setsid(), so a process that lives for a moment founds it. */
static void join_new_group(void)
{
    pid_t founder = fork();
    if (founder == 0) {
        setpgid(0, 0);
        _exit(0);
    }
    siginfo_t ending; /* until it is reaped, its group can still be joined */
    if (founder < 0 || waitid(P_PID, (id_t)founder, &ending, WEXITED | WNOWAIT) != 0 ||
        setpgid(0, founder) != 0)
        setpgid(0, 0);
    if (founder > 0)
        waitpid(founder, NULL, 0);
}

static _Noreturn void become_command(const char *directory, char **command)
{
    close(KEEPER_CONTROL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    join_new_group();
    turn_cores_off();
    reset_signals();
    for (char **variable = environ; *variable; variable++)
        *variable += strlen(KEEPER_VARIABLE_PREFIX);
    if (chdir(directory) == 0)
        execvp(command[0], command);
    fprintf(stderr, "outlast: cannot run %s in %s: %s\n", command[0], directory, strerror(errno));
    _exit(CANNOT_RUN);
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

/* Returns false once everything is to be killed. */
static bool obey(pid_t command)
{
    KeeperOrder order;
    if (read(KEEPER_CONTROL, &order, sizeof order) != sizeof order || order.signal == SIGKILL)
        return false;
    /* SIGCONT, because a stopped process acts on no other signal. */
    if (order.whole_tree) {
        tree_signal(order.signal, NULL);
        tree_signal(SIGCONT, NULL);
    } else {
        kill(command, order.signal);
        kill(command, SIGCONT);
    }
    return true;
}

static void keep(pid_t command)
{
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    struct pollfd watched[] = {
        {.fd = signalfd(-1, &child_ended, SFD_NONBLOCK), .events = POLLIN},
        {.fd = KEEPER_CONTROL, .events = POLLIN},
    };
    bool wanted = true;
    for (int pause = 0; reap(&command);) {
        wanted = wanted && command != 0;
        if (!wanted) {
            tree_signal(SIGKILL, NULL);
            /* Ever less often: a wedged process may be there until the next boot. */
            pause += pause < SLOWEST_SWEEP_MILLISECONDS ? SWEEP_MILLISECONDS : 0;
        }
        poll(watched, wanted ? 2 : 1, wanted ? -1 : pause);
        struct signalfd_siginfo taken;
        while (read(watched[0].fd, &taken, sizeof taken) > 0)
            continue;
        if (wanted && watched[1].revents)
            wanted = obey(command);
    }
}

int keeper_main(int count, char **arguments)
{
    if (count < 3)
        return CANNOT_RUN;
    prctl(PR_SET_NAME, KEEPER_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    closefrom(KEEPER_CONTROL + 1);

    pid_t command = fork();
    if (command == 0)
        become_command(arguments[1], arguments + 2);
    if (command < 0) {
        perror("outlast: cannot start a process");
        return CANNOT_RUN;
    }
    for (int descriptor = 0; descriptor < KEEPER_CONTROL; descriptor++)
        close(descriptor);
    keep(command);
    return 0;
}
