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

/* Best effort: some network file systems cannot sync a folder, and do not need to. */
static void sync_name(const char *path)
{
    char *copy = memory_copy(path);
    int folder = open(dirname(copy), O_RDONLY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
    file_close(&folder);
    free(copy);
}

bool file_publish(int descriptor, const char *draft, const char *path, Durability durability)
{
    if ((durability == FILE_SYNCED && fdatasync(descriptor) != 0) || rename(draft, path) != 0)
        return false;
    if (durability == FILE_SYNCED)
        sync_name(path);
    return true;
}

bool file_replace(const char *path, const char *bytes, size_t length, Durability durability,
                  Error *error)
{
    Buffer draft = {0};
    buffer_format(&draft, "%s.part", path);
    int descriptor = open(draft.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    struct stat old;
    if (descriptor >= 0 && stat(path, &old) == 0)
        fchmod(descriptor, old.st_mode & ACCESSPERMS);
    bool ok = descriptor >= 0 && file_write_all(descriptor, bytes, length) &&
              file_publish(descriptor, draft.data, path, durability);
    if (!ok) {
        error_system(error, "write", path);
        unlink(draft.data);
    }
    file_close(&descriptor);
    buffer_free(&draft);
    return ok;
}

bool file_append(const char *path, const char *bytes, size_t length, Durability durability,
                 Error *error)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    bool ok = (descriptor >= 0 && file_write_all(descriptor, bytes, length) &&
               (durability == FILE_CACHED || fdatasync(descriptor) == 0)) ||
              error_system(error, "write", path);
    file_close(&descriptor);
    if (durability == FILE_SYNCED)
        sync_name(path);
    return ok;
}

bool file_make_folder(const char *path, Error *error)
{
    char *prefix = memory_copy(path);
    bool ok = true;
    for (char *end = prefix; ok && *end;) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        if (mkdir(prefix, 0777) == 0)
            sync_name(prefix);
        else if (errno != EEXIST)
            ok = error_system(error, "create", prefix);
        *end = separator;
    }
    free(prefix);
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

int file_lock(const char *path, Error *error)
{
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct flock whole = {.l_type = F_WRLCK};
    if (descriptor < 0 || fcntl(descriptor, F_OFD_SETLK, &whole) != 0) {
        error_system(error, "lock", path);
        file_close(&descriptor);
    }
    return descriptor;
}

bool file_is_locked(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct flock whole = {.l_type = F_RDLCK};
    bool locked =
        descriptor >= 0 && fcntl(descriptor, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
    file_close(&descriptor);
    return locked;
}

void file_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}
