#include "run/folder.h"

#include "base/background.h"
#include "base/memory.h"
#include "base/procfs.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const double CHECK_SECONDS = 0.25;

/* The thread frees this, so that no caller waits for a slow check. */
struct FolderWatch {
    char *path, *held, *journal;
    atomic_llong free_bytes;

    pthread_mutex_t lock; /* protects the fields below */
    pthread_cond_t ended;
    bool closing, failed;
    Error failure;
};

/* Fails unless `path` and `held` still name the same file. */
static bool check_same(const char *path, const char *held, Error *error)
{
    struct stat named, ours;
    bool is_named = stat(path, &named) == 0;
    if (!is_named && errno != ENOENT && errno != ESTALE && errno != ENOTDIR)
        return error_system(error, "reach", path);
    bool exists = stat(held, &ours) == 0;
    if (!exists && errno != ENOENT && errno != ESTALE)
        return error_system(error, "reach", path);
    if (is_named && exists && named.st_dev == ours.st_dev && named.st_ino == ours.st_ino)
        return true;
    Buffer place = {0};
    if (exists && ours.st_nlink > 0)
        procfs_link(&place, "%s", held);
    bool is_moved = place.length > 0 && strcmp(place.data, path) != 0;
    error_set(error, "%s was %s%s during the run%s", path, is_moved ? "moved to " : "removed",
              is_moved ? place.data : "", is_named ? ", and something else has its name now" : "");
    error->number = ENOENT;
    buffer_free(&place);
    return false;
}

bool folder_check(const Folder *folder, Error *error)
{
    Buffer journal = {0};
    buffer_format(&journal, "%s/journal.jsonl", folder->path);
    bool ok = check_same(journal.data, folder->journal, error);
    buffer_free(&journal);
    if (!ok)
        check_same(folder->path, folder->held, error); /* a better message, if this fails too */
    return ok && (access(folder->held, W_OK) == 0 || error_system(error, "write", folder->path));
}

static void free_watch(FolderWatch *watch)
{
    free(watch->path);
    free(watch->held);
    free(watch->journal);
    free(watch);
}

static void *keep_watching(void *context)
{
    FolderWatch *watch = context;
    Folder folder = {watch->path, watch->held, watch->journal};
    pthread_mutex_lock(&watch->lock);
    while (!watch->closing) {
        pthread_mutex_unlock(&watch->lock);
        struct statvfs disk;
        Error error;
        if (statvfs(folder.held, &disk) == 0)
            watch->free_bytes = (long long)disk.f_bavail * (long long)disk.f_frsize;
        bool ok = folder_check(&folder, &error);
        pthread_mutex_lock(&watch->lock);
        if (!ok)
            watch->failure = error;
        watch->failed = watch->failed || !ok;
        if (!watch->closing)
            background_wait(&watch->ended, &watch->lock, CHECK_SECONDS);
    }
    pthread_mutex_unlock(&watch->lock);
    free_watch(watch);
    return NULL;
}

FolderWatch *folder_watch(const Folder *folder, Error *error)
{
    FolderWatch *watch = memory_zeroed(sizeof *watch);
    *watch = (FolderWatch){
        .path = memory_copy(folder->path),
        .held = memory_copy(folder->held),
        .journal = memory_copy(folder->journal),
        .free_bytes = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .ended = PTHREAD_COND_INITIALIZER,
    };
    pthread_t thread;
    if (background_start(&thread, keep_watching, watch)) {
        pthread_detach(thread);
        return watch;
    }
    error_system(error, "start", "a thread");
    free_watch(watch);
    return NULL;
}

bool folder_last_check(FolderWatch *watch, Error *error)
{
    pthread_mutex_lock(&watch->lock);
    bool ok = !watch->failed;
    if (!ok)
        *error = watch->failure;
    pthread_mutex_unlock(&watch->lock);
    return ok;
}

long long folder_free_bytes(FolderWatch *watch)
{
    return watch->free_bytes;
}

void folder_end_watch(FolderWatch *watch)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    watch->closing = true;
    pthread_cond_signal(&watch->ended);
    pthread_mutex_unlock(&watch->lock);
}
