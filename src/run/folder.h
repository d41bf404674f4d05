/* A thread that watches the run folder: whether it is still the launch's folder and is writable,
 * and how much free space its disk has. */
#ifndef OUTLAST_RUN_FOLDER_H
#define OUTLAST_RUN_FOLDER_H

#include "base/error.h"

/* The strings are borrowed. */
typedef struct Folder {
    const char *path;    /* the path for other processes */
    const char *held;    /* the path for this process, through a descriptor */
    const char *journal; /* also through a descriptor */
} Folder;

typedef struct FolderWatch FolderWatch;

/* Fails if the folder or its journal has been removed, moved or replaced, or is read-only. */
bool folder_check(const Folder *folder, Error *error);

/* NULL on failure. */
FolderWatch *folder_watch(const Folder *folder, Error *error);

/* The result of the thread's last folder_check. */
bool folder_last_check(FolderWatch *watch, Error *error);

/* From the thread's last check. Negative if it is not known. */
long long folder_free_bytes(FolderWatch *watch);

/* `watch` can be NULL. */
void folder_end_watch(FolderWatch *watch);

#endif
