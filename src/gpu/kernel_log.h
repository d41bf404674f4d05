/* The kernel's log, line by line, without ever waiting. */
#ifndef OUTLAST_GPU_KERNEL_LOG_H
#define OUTLAST_GPU_KERNEL_LOG_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct KernelLine {
    int level;      /* as for syslog: 4 is a warning, and less is worse */
    double seconds; /* since the boot */
    const char *text;
} KernelLine;

typedef struct KernelLog {
    int descriptor; /* -1 if it is unreadable */
    Buffer unread;
    size_t taken;
} KernelLog;

typedef enum KernelLogStart { KERNEL_LOG_OLDEST, KERNEL_LOG_NOW } KernelLogStart;

/* Reading takes a privilege that most containers lack. After a failure the log gives no lines. */
bool kernel_log_open(KernelLog *log, KernelLogStart start, Error *error);

/* Returns false if there is no further line yet. The text is valid until the next call. */
bool kernel_log_next(KernelLog *log, KernelLine *line);

/* Adds the line as dmesg prints it. */
void kernel_log_format(const KernelLine *line, Buffer *out);

void kernel_log_close(KernelLog *log);

#endif
