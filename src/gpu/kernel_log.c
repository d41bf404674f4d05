#include "gpu/kernel_log.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

static const char PATH[] = "/dev/kmsg";

bool kernel_log_open(KernelLog *log, KernelLogStart start, Error *error)
{
    *log = (KernelLog){.descriptor = open(PATH, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (log->descriptor < 0)
        return error_system(error, "read", PATH);
    if (start == KERNEL_LOG_NOW)
        lseek(log->descriptor, 0, SEEK_END);
    return true;
}

static bool read_more(KernelLog *log)
{
    char record[8192]; /* a read fails if a whole record does not fit */
    ssize_t got;
    do
        got = read(log->descriptor, record, sizeof record);
    while (got < 0 && errno == EPIPE); /* records were overwritten before we read them */
    if (got > 0)
        buffer_add(&log->unread, record, (size_t)got);
    return got > 0;
}

/* "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT". Lines that begin with a space add details to it. */
static bool parse(char *text, KernelLine *line)
{
    const char *separator = strchr(text, ';');
    char *rest;
    line->level = LOG_PRI(strtol(text, &rest, 10));
    if (!separator || *text == ' ' || *rest != ',' || !(rest = strchr(rest + 1, ',')))
        return false;
    line->seconds = strtod(rest + 1, NULL) / 1e6;
    line->text = separator + 1;
    return true;
}

bool kernel_log_next(KernelLog *log, KernelLine *line)
{
    while (log->descriptor >= 0) {
        buffer_drop(&log->unread, log->taken);
        log->taken = 0;
        const char *newline = strchr(buffer_text(&log->unread), '\n');
        if (newline) {
            log->taken = (size_t)(newline - log->unread.data) + 1;
            log->unread.data[log->taken - 1] = '\0';
            if (parse(log->unread.data, line))
                return true;
        } else if (!read_more(log)) {
            break;
        }
    }
    return false;
}

void kernel_log_format(const KernelLine *line, Buffer *out)
{
    buffer_format(out, "[%12.6f] %s\n", line->seconds, line->text);
}

void kernel_log_close(KernelLog *log)
{
    file_close(&log->descriptor);
    buffer_free(&log->unread);
}
