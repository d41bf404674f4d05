#include "base/output.h"

#include "base/console.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MIN_STATUS = 2 };

static int failure; /* the first errno */
static bool used;

/* Nothing is written after a failure, so the output has no gap. */
static ssize_t write_bytes(void *unused, const char *bytes, size_t length)
{
    (void)unused;
    used = true;
    if (!failure && !file_write_all(STDOUT_FILENO, bytes, length))
        failure = errno;
    errno = failure;
    return failure ? 0 : (ssize_t)length;
}

static void check(int status, void *unused)
{
    (void)unused;
    fflush(stdout);
    if (used && !failure && close(STDOUT_FILENO) != 0) /* NFS reports a full disk only now */
        failure = errno;
    if (!failure)
        return;
    console_flush();
    fprintf(stderr, "outlast: cannot write the output: %s\n", strerror(failure));
    fflush(NULL);
    _exit(MAX(status, MIN_STATUS));
}

void output_watch(void)
{
    stdout = memory_check(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_bytes}));
    setvbuf(stdout, NULL, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, BUFSIZ);
    on_exit(check, NULL);
}
