#include "proc/init.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

/* A terminal sends these to its whole process group. A second copy would mean "stop at once". */
static bool reached_both(const siginfo_t *taken)
{
    return taken->si_code == SI_KERNEL && taken->si_signo != SIGHUP;
}

static _Noreturn void serve(pid_t child, const sigset_t *all)
{
    for (;;) {
        siginfo_t taken;
        int number = sigwaitinfo(all, &taken), status;
        if (number > 0 && number != SIGCHLD && !reached_both(&taken))
            kill(child, number);
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == child)
                _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
}

void init_fork_if_pid_1(void)
{
    if (getpid() != 1)
        return;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    signal(SIGCHLD, SIG_DFL); /* ignoring it would throw the child's status away */
    pid_t child = fork();
    if (child > 0)
        serve(child, &all);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
