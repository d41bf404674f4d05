#include "journal/writer.h"

#include "base/background.h"
#include "base/bounds.h"
#include "base/memory.h"
#include "journal/hide.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum { BACKLOG_LIMIT = 4 << 20 };

static const double SYNC_SECONDS = 0.05;

struct Writer {
    char *path;
    int descriptor, event;
    pthread_t threads[2];
    size_t thread_count;

    pthread_mutex_t lock; /* protects the fields below */
    pthread_cond_t to_write, to_sync, progress;
    Buffer backlog;
    off_t appended, written, synced;
    off_t awaited[FILE_SYNCED + 1]; /* the furthest positions that were asked about */
    bool writing, failed, closing;
    Error failure;
};

static void notify(Writer *writer, bool is_awaited)
{
    pthread_cond_broadcast(&writer->progress);
    if (is_awaited || writer->failed)
        eventfd_write(writer->event, 1);
}

static void fail(Writer *writer, const char *operation, int number)
{
    errno = number;
    if (!writer->failed)
        error_system(&writer->failure, operation, writer->path);
    writer->failed = true;
}

/* Returns an errno, or 0. */
static int write_lines(const Writer *writer, const Buffer *lines, off_t size)
{
    if (file_write_all(writer->descriptor, lines->data, lines->length))
        return 0;
    int number = errno;
    (void)!ftruncate(writer->descriptor, size); /* a torn line is allowed only as the last */
    return number;
}

static void *keep_writing(void *context)
{
    Writer *writer = context;
    pthread_mutex_lock(&writer->lock);
    while (!writer->closing) {
        if (writer->backlog.length == 0 || writer->failed) {
            pthread_cond_wait(&writer->to_write, &writer->lock);
            continue;
        }
        Buffer lines = writer->backlog;
        off_t before = writer->written;
        writer->backlog = (Buffer){0};
        writer->writing = true;
        pthread_mutex_unlock(&writer->lock);
        int number = write_lines(writer, &lines, before);
        pthread_mutex_lock(&writer->lock);
        writer->writing = false;
        if (number)
            fail(writer, "write", number);
        else
            writer->written += (off_t)lines.length;
        buffer_free(&lines);
        if (writer->awaited[FILE_SYNCED] > writer->synced)
            pthread_cond_signal(&writer->to_sync);
        notify(writer, writer->awaited[FILE_CACHED] > before);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

static void *keep_syncing(void *context)
{
    Writer *writer = context;
    pthread_mutex_lock(&writer->lock);
    while (!writer->closing) {
        if (MIN(writer->awaited[FILE_SYNCED], writer->written) <= writer->synced || writer->failed)
            background_wait(&writer->to_sync, &writer->lock, SYNC_SECONDS);
        off_t before = writer->synced, goal = writer->written;
        if (goal == before || writer->failed)
            continue;
        pthread_mutex_unlock(&writer->lock);
        int number = fdatasync(writer->descriptor) == 0 ? 0 : errno;
        pthread_mutex_lock(&writer->lock);
        if (number)
            fail(writer, "sync", number);
        else
            writer->synced = goal;
        notify(writer, writer->awaited[FILE_SYNCED] > before);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

static void end_threads(Writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->to_write);
    pthread_cond_signal(&writer->to_sync);
    pthread_mutex_unlock(&writer->lock);
    while (writer->thread_count > 0)
        pthread_join(writer->threads[--writer->thread_count], NULL);
}

static void free_writer(Writer *writer)
{
    end_threads(writer);
    file_close(&writer->descriptor);
    file_close(&writer->event);
    buffer_free(&writer->backlog);
    free(writer->path);
    free(writer);
}

Writer *writer_open(const char *path, off_t whole_size, Error *error)
{
    static void *(*const tasks[])(void *) = {keep_writing, keep_syncing};
    Writer *writer = memory_zeroed(sizeof *writer);
    *writer = (Writer){
        .path = memory_copy(path),
        .event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .to_write = PTHREAD_COND_INITIALIZER,
        .to_sync = PTHREAD_COND_INITIALIZER,
        .progress = PTHREAD_COND_INITIALIZER,
        .appended = whole_size,
        .written = whole_size,
        .synced = whole_size,
    };
    writer->descriptor = writer->event < 0 ? -1 : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    bool ok = (writer->descriptor >= 0 && ftruncate(writer->descriptor, whole_size) == 0) ||
              error_system(error, "write", path);
    for (size_t i = 0; ok && i < COUNT_OF(tasks); i++) {
        ok = background_start(&writer->threads[i], tasks[i], writer) ||
             error_system(error, "start a thread for", path);
        writer->thread_count += ok;
    }
    if (ok)
        return writer;
    free_writer(writer);
    return NULL;
}

/* Releases the lock. */
static bool report(Writer *writer, Error *error)
{
    bool ok = !writer->failed;
    if (!ok)
        *error = writer->failure;
    pthread_mutex_unlock(&writer->lock);
    return ok;
}

static void add_hidden(const Buffer *lines, Buffer *out)
{
    for (const char *line = buffer_text(lines); *line;) {
        size_t length = strcspn(line, "\n");
        if (!hide_json(line, length, NULL, false, out))
            buffer_add(out, line, length);
        buffer_add_text(out, "\n");
        line += length + (line[length] == '\n');
    }
}

bool writer_append(Writer *writer, const Buffer *lines, Error *error)
{
    if (lines->length > BOUNDS_LINE)
        return error_set(error, "a record for %s is longer than %d MiB, and could not be read back",
                         writer->path, BOUNDS_LINE >> 20);
    pthread_mutex_lock(&writer->lock);
    while (writer->backlog.length > BACKLOG_LIMIT && !writer->failed)
        pthread_cond_wait(&writer->progress, &writer->lock);
    if (!writer->failed) {
        size_t before = writer->backlog.length;
        add_hidden(lines, &writer->backlog);
        writer->appended += (off_t)(writer->backlog.length - before);
    }
    bool ok = report(writer, error);
    pthread_cond_signal(&writer->to_write);
    return ok;
}

bool writer_check(Writer *writer, Error *error)
{
    pthread_mutex_lock(&writer->lock);
    return report(writer, error);
}

void writer_recover(Writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->failed) {
        /* After a failed sync, a write can still be in progress. */
        while (writer->writing)
            pthread_cond_wait(&writer->progress, &writer->lock);
        buffer_free(&writer->backlog);
        writer->appended = writer->written;
        writer->failed = false;
    }
    pthread_mutex_unlock(&writer->lock);
}

off_t writer_position(Writer *writer)
{
    return writer->appended; /* only this thread changes it */
}

bool writer_has_reached(Writer *writer, off_t position, Durability durability)
{
    pthread_mutex_lock(&writer->lock);
    bool reached = (durability == FILE_SYNCED ? writer->synced : writer->written) >= position;
    if (!reached && writer->awaited[durability] < position) {
        writer->awaited[durability] = position;
        if (durability == FILE_SYNCED)
            pthread_cond_signal(&writer->to_sync);
    }
    pthread_mutex_unlock(&writer->lock);
    return reached;
}

int writer_descriptor(const Writer *writer)
{
    return writer->event;
}

void writer_clear_event(Writer *writer)
{
    eventfd_t count;
    eventfd_read(writer->event, &count);
}

bool writer_flush(Writer *writer, Error *error)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->written < writer->appended && !writer->failed)
        pthread_cond_wait(&writer->progress, &writer->lock);
    return report(writer, error);
}

bool writer_close(Writer *writer, Error *error)
{
    writer_flush(writer, error);
    end_threads(writer);
    if (writer->synced < writer->written && fdatasync(writer->descriptor) != 0)
        fail(writer, "sync", errno);
    bool ok = writer_check(writer, error);
    free_writer(writer);
    return ok;
}
