#include "base/file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read(const char *path, size_t limit, Buffer *out, Error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_system(error, "read", path);
    bool ok = true;
    char chunk[65536];
    for (ssize_t got; ok && (got = read(descriptor, chunk, sizeof chunk)) != 0;) {
        if (got < 0)
            ok = error_system(error, "read", path);
        else if (out->length + (size_t)got > limit)
            ok = error_set(error, "%s is larger than the limit of %zu MiB", path, limit >> 20);
        else
            buffer_add(out, chunk, (size_t)got);
    }
    close(descriptor);
    return ok;
}

bool file_write_all(int descriptor, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes, length));
        if (written < 0)
            return false;
        bytes += written;
        length -= (size_t)written;
    }
    return true;
}

void file_sync_name(const char *path)
{
    char *copy = memory_copy(path);
    int folder = open(dirname(copy), O_RDONLY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
    file_close(&folder);
    free(copy);
}

/* Writes and closes, since NFS may report a failure only then. A `descriptor` of -1 fails. */
static bool fill(int descriptor, const char *bytes, size_t length, Durability durability)
{
    if (descriptor < 0)
        return false;
    bool ok = file_write_all(descriptor, bytes, length) &&
              (durability == FILE_CACHED || fdatasync(descriptor) == 0);
    int number = errno;
    if (close(descriptor) != 0 && ok)
        return false;
    errno = number;
    return ok;
}

static bool replace(const char *path, const char *bytes, size_t length, Durability durability,
                    mode_t mode, Error *error)
{
    Buffer draft = {0};
    buffer_format(&draft, "%s.part", path);
    int descriptor = open(draft.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    struct stat old;
    if (descriptor >= 0 && mode == DEFFILEMODE && stat(path, &old) == 0)
        fchmod(descriptor, old.st_mode & ACCESSPERMS);
    bool ok = fill(descriptor, bytes, length, durability) && rename(draft.data, path) == 0;
    if (!ok) {
        error_system(error, "write", path);
        unlink(draft.data);
    } else if (durability == FILE_SYNCED) {
        file_sync_name(path);
    }
    buffer_free(&draft);
    return ok;
}

bool file_replace(const char *path, const char *bytes, size_t length, Durability durability,
                  Error *error)
{
    return replace(path, bytes, length, durability, DEFFILEMODE, error);
}

bool file_replace_private(const char *path, const char *bytes, size_t length, Error *error)
{
    return replace(path, bytes, length, FILE_SYNCED, S_IRUSR | S_IWUSR, error);
}

bool file_overwrite(const char *path, const char *bytes, size_t length, Error *error)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE);
    return fill(descriptor, bytes, length, FILE_CACHED) || error_system(error, "write", path);
}

bool file_append(const char *path, const char *bytes, size_t length, Durability durability,
                 Error *error)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    bool ok = fill(descriptor, bytes, length, durability) || error_system(error, "write", path);
    if (durability == FILE_SYNCED)
        file_sync_name(path);
    return ok;
}

bool file_make_folder(const char *path, Error *error)
{
    bool made = mkdir(path, 0777) == 0;
    char *copy = !made && errno == ENOENT ? memory_copy(path) : NULL;
    const char *parent = copy ? dirname(copy) : path;
    bool has_parent = strcmp(parent, path) == 0 || file_make_folder(parent, error);
    if (copy && has_parent)
        made = mkdir(path, 0777) == 0;
    bool ok = has_parent && (made || errno == EEXIST || error_system(error, "create", path));
    if (made)
        file_sync_name(path);
    free(copy);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

bool file_remove(const char *path, Error *error)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return error_system(error, "remove", path);
    return true;
}

static _Thread_local long long counted_bytes;

static int count_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)path, (void)walk;
    counted_bytes += type == FTW_NS ? 0 : (long long)status->st_blocks * S_BLKSIZE;
    return 0;
}

long long file_stored_bytes(const char *path)
{
    counted_bytes = 0;
    nftw(path, count_entry, 16, FTW_PHYS);
    return counted_bytes;
}

void file_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}
