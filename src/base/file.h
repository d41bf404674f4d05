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
    FILE_CACHED, /* the kernel writes it to the disk later */
    FILE_SYNCED, /* the contents and the name are on the disk when the call returns */
} Durability;

/* Syncs the folder that contains `path`. Some network file systems cannot, and do not need to. */
void file_sync_name(const char *path);

/* Replaces the file atomically: a reader sees the old contents or the new, never a part. It
 * keeps its permissions. */
bool file_replace(const char *path, const char *bytes, size_t length, Durability durability,
                  Error *error);

/* The same, synced, for a file that only its owner can read. */
bool file_replace_private(const char *path, const char *bytes, size_t length, Error *error);

/* Writes over a file in place, or creates it. */
bool file_overwrite(const char *path, const char *bytes, size_t length, Error *error);

/* Appends to a file that other processes may also append to. Creates it if necessary. */
bool file_append(const char *path, const char *bytes, size_t length, Durability durability,
                 Error *error);

/* Makes a folder and any missing parents. */
bool file_make_folder(const char *path, Error *error);

/* Removes a file, or a folder with its contents, following no links. Absence is success. */
bool file_remove(const char *path, Error *error);

/* What a folder's files take on the disk. No link is followed. */
long long file_stored_bytes(const char *path);

/* Closes `*descriptor` unless it is -1, and sets it to -1. */
void file_close(int *descriptor);

#endif
