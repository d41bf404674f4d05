#include "native/preload/crash.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_FRAMES = 40, LINE_BYTES = 600 };

static pid_t watched;

static void say(char *line, int length)
{
    size_t kept = MIN((size_t)length, LINE_BYTES - 1);
    line[kept - 1] = '\n';
    syscall(SYS_write, STDERR_FILENO, line, kept);
}

/* The heap may be corrupt or locked, so nothing here allocates, and names stay mangled. */
static void print_stack(int number)
{
    void *frames[MAX_FRAMES];
    char line[LINE_BYTES];
    say(line, snprintf(line, sizeof line, "\nSIG%s(%d), PID: %d, Thread %d:\n",
                       sigabbrev_np(number), number, watched, gettid()));
    for (int i = 0, count = backtrace(frames, MAX_FRAMES); i < count; i++) {
        Dl_info place = {.dli_fname = "?"};
        dladdr(frames[i], &place);
        say(line, snprintf(line, sizeof line, "frame #%d: %s (%s+%#tx)\n", i,
                           place.dli_sname ? place.dli_sname : "<unknown function>",
                           place.dli_fname, (char *)frames[i] - (char *)place.dli_fbase));
    }
}

/* The signal is blocked until this returns, and then has its default action. */
static void on_signal(int number)
{
    if (getpid() == watched)
        print_stack(number);
    watched = 0;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
}

Handler crash_handler_to_show(Handler handler)
{
    return handler == on_signal ? SIG_DFL : handler;
}

Handler crash_handler_to_set(int number, Handler handler)
{
    bool is_crash = number == SIGABRT || number == SIGBUS || number == SIGFPE || number == SIGILL ||
                    number == SIGSEGV;
    return watched && is_crash && handler == SIG_DFL ? on_signal : handler;
}

void crash_watch(void)
{
    void *frame;
    backtrace(&frame, 1); /* the first call loads a library */
    watched = getpid();
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (crash_handler_to_set(number, SIG_DFL) == on_signal &&
            sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(number, &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
}
