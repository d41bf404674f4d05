#include "journal/writer.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { SYNC_NANOSECONDS = 50000000, SECOND = 1000000000 };

struct Writer {
    char *path;
    int descriptor;
    off_t size;
    pthread_t syncer;
    sem_t closing;
    atomic_bool unsynced;
    atomic_int sync_failure; /* an errno that has not been reported yet */
};

/* Returns true as soon as the writer is closing, or false after one interval. */
static bool await_closing(Writer *writer)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + SYNC_NANOSECONDS) / SECOND;
    until.tv_nsec = (until.tv_nsec + SYNC_NANOSECONDS) % SECOND;
    return sem_clockwait(&writer->closing, CLOCK_MONOTONIC, &until) == 0;
}

static void *keep_synced(void *context)
{
    Writer *writer = context;
    for (bool closing = false; !closing;) {
        closing = await_closing(writer);
        if (atomic_exchange(&writer->unsynced, false) && fdatasync(writer->descriptor) != 0)
            writer->sync_failure = errno;
    }
    return NULL;
}

static bool check_synced(Writer *writer, Error *error)
{
    errno = atomic_exchange(&writer->sync_failure, 0);
    return errno == 0 || error_system(error, "sync", writer->path);
}

static void free_writer(Writer *writer)
{
    file_close(&writer->descriptor);
    sem_destroy(&writer->closing);
    free(writer->path);
    free(writer);
}

Writer *writer_open(const char *path, off_t whole_size, Error *error)
{
    Writer *writer = memory_zeroed(sizeof *writer);
    writer->path = memory_copy(path);
    writer->size = whole_size;
    sem_init(&writer->closing, 0, 0);
    writer->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (writer->descriptor >= 0 && ftruncate(writer->descriptor, whole_size) == 0) {
        errno = pthread_create(&writer->syncer, NULL, keep_synced, writer);
        if (errno == 0)
            return writer;
    }
    error_system(error, "write", path);
    free_writer(writer);
    return NULL;
}

bool writer_append(Writer *writer, const Buffer *lines, Error *error)
{
    if (!check_synced(writer, error))
        return false;
    if (lines->length > BOUNDS_LINE)
        return error_set(error, "a record for %s is longer than %d MiB, and could not be read back",
                         writer->path, BOUNDS_LINE >> 20);
    if (!file_write_all(writer->descriptor, lines->data, lines->length)) {
        error_system(error, "write", writer->path);
        /* A torn line is only forgiven while it is the last. */
        (void)!ftruncate(writer->descriptor, writer->size);
        return false;
    }
    writer->size += (off_t)lines->length;
    writer->unsynced = true;
    return true;
}

bool writer_sync(Writer *writer, Error *error)
{
    writer->unsynced = false;
    return fdatasync(writer->descriptor) == 0 || error_system(error, "sync", writer->path);
}

bool writer_close(Writer *writer, Error *error)
{
    sem_post(&writer->closing);
    pthread_join(writer->syncer, NULL);
    bool ok = check_synced(writer, error);
    free_writer(writer);
    return ok;
}
