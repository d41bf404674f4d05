#include "proc/signals.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int caught[2] = {-1, -1}; /* a pipe, from the handler to the loop */
static atomic_int unread;        /* bytes in the pipe; this saves a system call for each test */

static void catch_signal(int number)
{
    int saved = errno;
    char byte = (char)number;
    unread += write(caught[1], &byte, 1) == 1;
    errno = saved;
}

/* Unlike SIG_IGN, this is not inherited by a command that a hook runs. */
static void ignore_signal(int number)
{
    (void)number;
}

static struct {
    int number;
    void (*handler)(int);
    struct sigaction before;
} handled[] = {
    {.number = SIGINT, .handler = catch_signal}, {.number = SIGTERM, .handler = catch_signal},
    {.number = SIGHUP, .handler = catch_signal}, {.number = SIGPIPE, .handler = ignore_signal},
    {.number = SIGCHLD, .handler = SIG_DFL}, /* ignoring it would throw wait statuses away */
};

static char names[NSIG][16];

__attribute__((constructor)) static void fill_names(void)
{
    for (int number = 1; number < NSIG; number++) {
        const char *abbreviation = sigabbrev_np(number);
        if (abbreviation)
            snprintf(names[number], sizeof names[number], "SIG%s", abbreviation);
        else
            snprintf(names[number], sizeof names[number], "SIG%d", number);
    }
}

const char *signals_name(int number)
{
    return names[number];
}

bool signals_is_fault(int number)
{
    return number == SIGABRT || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGSEGV || number == SIGSYS || number == SIGTRAP;
}

void signals_ignore(int number)
{
    sigaction(number, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
}

int signals_watch(Error *error)
{
    if (caught[0] >= 0) {
        error_set(error,
                  "cannot wait for a command during a run: return the command from a hook instead");
        return -1;
    }
    if (pipe2(caught, O_CLOEXEC | O_NONBLOCK) != 0) {
        error_system(error, "watch", "signals");
        return -1;
    }
    unread = 0;
    for (size_t i = 0; i < COUNT_OF(handled); i++) {
        sigaction(handled[i].number, NULL, &handled[i].before);
        if (handled[i].number == SIGHUP && handled[i].before.sa_handler == SIG_IGN)
            continue;
        struct sigaction action = {.sa_handler = handled[i].handler, .sa_flags = SA_RESTART};
        sigaction(handled[i].number, &action, NULL);
    }
    return caught[0];
}

int signals_take(void)
{
    char byte;
    if (unread == 0 || read(caught[0], &byte, 1) != 1)
        return 0;
    unread--;
    return byte;
}

void signals_release(void)
{
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaction(handled[i].number, &handled[i].before, NULL);
    file_close(&caught[0]);
    file_close(&caught[1]);
}
