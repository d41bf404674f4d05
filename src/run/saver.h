/* Writing files on threads of their own, so that the supervisor never waits for a disk. Several are
 * written at once, since a network file system is slow for each and quick for many. The jobs for
 * one path are done in their order. */
#ifndef OUTLAST_RUN_SAVER_H
#define OUTLAST_RUN_SAVER_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct Saver Saver;

typedef enum SaveMode {
    SAVE_OVERWRITE, /* in place, which takes the fewest calls */
    SAVE_REPLACE,   /* atomically, and through to the disk */
    SAVE_APPEND,
    SAVE_ADD_LINES, /* on a line of their own, and through to the disk. Its folder is made too */
    SAVE_HIDE,      /* no bytes: hides the secrets in a file that is there */
} SaveMode;

/* NULL on failure. */
Saver *saver_open(Error *error);

/* Takes `bytes`. If the job fails, saver_take_failure says so under `purpose`, which is copied. */
void saver_add(Saver *saver, SaveMode mode, const char *path, Buffer *bytes, const char *purpose);

/* Whether a job for that path is waiting, or under way. */
bool saver_has(Saver *saver, const char *path);

/* Whether so much is waiting that nothing should be started which would add to it. */
bool saver_is_behind(Saver *saver);

/* Takes the first failure for a purpose since the last call, if there is one. */
bool saver_take_failure(Saver *saver, const char *purpose, Error *error);

/* Waits until every job is done. */
void saver_drain(Saver *saver);

/* Drains it first. It can be NULL. */
void saver_close(Saver *saver);

#endif
