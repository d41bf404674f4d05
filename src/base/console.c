#include "base/console.h"

#include "base/background.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/secrets.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { BACKLOG_LIMIT = 1 << 20, USUAL_COLUMNS = 80 };

/* There is one console for the process. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    Buffer backlog;
    bool started, writing, dropping;
} console = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void *write_backlog(void *unused)
{
    pthread_mutex_lock(&console.mutex);
    for (;;) {
        while (console.backlog.length == 0)
            pthread_cond_wait(&console.changed, &console.mutex);
        Buffer taken = console.backlog;
        console.backlog = (Buffer){0};
        console.writing = true;
        console.dropping = false;
        pthread_mutex_unlock(&console.mutex);

        /* A closed pipe must neither stop a run nor change its exit status. */
        (void)file_write_all(STDERR_FILENO, taken.data, taken.length);
        buffer_free(&taken);

        pthread_mutex_lock(&console.mutex);
        console.writing = false;
        pthread_cond_broadcast(&console.changed);
    }
    return unused;
}

void console_write(const char *bytes, size_t length)
{
    Buffer text = {0};
    buffer_add(&text, bytes, length);
    secrets_hide(text.data, text.length);
    pthread_mutex_lock(&console.mutex);
    pthread_t thread;
    console.started = console.started || background_start(&thread, write_backlog, NULL);
    if (!console.started) {
        (void)file_write_all(STDERR_FILENO, text.data, text.length);
    } else if (console.backlog.length < BACKLOG_LIMIT) {
        buffer_add(&console.backlog, text.data, text.length);
    } else if (!console.dropping) {
        buffer_add_text(
            &console.backlog,
            "outlast: messages were dropped, because standard error was not being read\n");
        console.dropping = true;
    }
    pthread_cond_broadcast(&console.changed);
    pthread_mutex_unlock(&console.mutex);
    buffer_free(&text);
}

void console_flush(void)
{
    pthread_mutex_lock(&console.mutex);
    while (console.backlog.length > 0 || console.writing)
        pthread_cond_wait(&console.changed, &console.mutex);
    pthread_mutex_unlock(&console.mutex);
}

int console_columns(void)
{
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS;
}
