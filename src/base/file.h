/* Whole files and folders. Every descriptor opened here is closed on exec. */
#ifndef OUTLAST_BASE_FILE_H
#define OUTLAST_BASE_FILE_H

#include "base/buffer.h"
#include "base/error.h"

/* Adds the file's contents to `out`. Refuses a file of more than `limit` bytes. */
bool file_read(const char *path, size_t limit, Buffer *out, Error *error);

/* Writes all of `bytes`, or returns false with errno set. */
bool file_write_all(int descriptor, const char *bytes, size_t length);

typedef enum Durability {
    FILE_CACHED, /* the kernel writes it out when it likes */
    FILE_SYNCED, /* the contents and the name are on the disk when the call returns */
} Durability;

/* Renames a finished draft, which `descriptor` is open on, or returns false with errno set. */
bool file_publish(int descriptor, const char *draft, const char *path, Durability durability);

/* Replaces the file atomically: a reader sees the old contents or the new, never a part. It
 * keeps its permissions. */
bool file_replace(const char *path, const char *bytes, size_t length, Durability durability,
                  Error *error);

/* Adds to the end of a file that others may be adding to. Creates it. */
bool file_append(const char *path, const char *bytes, size_t length, Durability durability,
                 Error *error);

/* Makes a folder and any missing parents. */
bool file_make_folder(const char *path, Error *error);

/* Removes a file, or a folder with its contents, following no links. Absence is success. */
bool file_remove(const char *path, Error *error);

/* Takes an exclusive lock, held until the returned descriptor is closed or the process ends.
 * Returns -1 on failure, with `error->number` EAGAIN if somebody else holds it. */
int file_lock(const char *path, Error *error);

/* Asks without taking the lock, so that looking never keeps a run from starting. */
bool file_is_locked(const char *path);

/* Closes `*descriptor` unless it is -1, and sets it to -1. */
void file_close(int *descriptor);

#endif
