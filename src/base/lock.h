/* Locks on whole files, held until their descriptor is closed or the process ends.
 *
 * They are flock's. NFS and Lustre pass those between hosts. A POSIX lock would be lost whenever
 * this process closed the same file after reading it, and AMD's emulator breaks fcntl's own. */
#ifndef OUTLAST_BASE_LOCK_H
#define OUTLAST_BASE_LOCK_H

#include "base/error.h"

typedef enum LockMode {
    LOCK_CREATING, /* the file, if need be */
    LOCK_EXISTING,
    LOCK_PRIVATE, /* creating it, for its owner alone to read */
    LOCK_SHARING, /* creating it. Others can share it, and nobody can have it alone */
} LockMode;

/* Returns a descriptor, or -1 with `error->number` EAGAIN if somebody else has the lock. */
int lock_take(const char *path, LockMode mode, Error *error);

/* Whether somebody has it alone. Asking never keeps lock_take from succeeding. */
bool lock_is_taken(const char *path);

#endif
