/* Watching the run folder from a thread: whether it is still the launch's own and can be written,
 * and how much room its disk has. */
#ifndef OUTLAST_RUN_FOLDER_H
#define OUTLAST_RUN_FOLDER_H

#include "base/error.h"

/* The strings are borrowed. */
typedef struct Folder {
    const char *path;    /* by which other processes reach it */
    const char *held;    /* by which this one does, through a descriptor */
    const char *journal; /* likewise */
} Folder;

typedef struct FolderWatch FolderWatch;

/* Fails if the folder or its journal has been removed, moved or replaced, or is read-only. */
bool folder_check(const Folder *folder, Error *error);

/* NULL on failure. */
FolderWatch *folder_watch(const Folder *folder, Error *error);

/* What folder_check last said. */
bool folder_last_check(FolderWatch *watch, Error *error);

/* As of a moment ago. Negative if that is not known. */
long long folder_free_bytes(FolderWatch *watch);

/* It can be NULL. */
void folder_end_watch(FolderWatch *watch);

#endif
