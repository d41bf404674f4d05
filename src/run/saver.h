/* Writing files on background threads, so that the supervisor never waits for a disk. Several files
 * are written at once, since a network file system has high latency but good throughput. The jobs
 * for one path are done in order. */
#ifndef OUTLAST_RUN_SAVER_H
#define OUTLAST_RUN_SAVER_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct Saver Saver;

typedef enum SaveMode {
    SAVE_OVERWRITE, /* in place, which takes the fewest calls */
    SAVE_REPLACE,   /* atomically, and synced */
    SAVE_APPEND,
    SAVE_ADD_LINES, /* starts a new line, and syncs. Also creates the folder */
    SAVE_HIDE,      /* takes no bytes: hides the secrets in an existing file */
} SaveMode;

/* NULL on failure. */
Saver *saver_open(Error *error);

/* Takes `bytes`. If the job fails, saver_take_failure reports it under `purpose`, which is
 * copied. */
void saver_add(Saver *saver, SaveMode mode, const char *path, Buffer *bytes, const char *purpose);

/* Whether a job for that path is waiting or running. */
bool saver_has(Saver *saver, const char *path);

/* Whether the backlog is so large that nothing which adds to it should be started. */
bool saver_is_behind(Saver *saver);

/* Takes the first failure for `purpose` since the last call, if there is any. */
bool saver_take_failure(Saver *saver, const char *purpose, Error *error);

/* Waits until every job is done. */
void saver_drain(Saver *saver);

/* Waits for all jobs first. `saver` can be NULL. */
void saver_close(Saver *saver);

#endif
