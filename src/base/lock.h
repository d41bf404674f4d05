/* Locks on whole files, held until their descriptor is closed or the process ends.
 *
 * They use flock, which NFS and Lustre support between hosts. A POSIX lock would be lost whenever
 * this process closed the same file after reading it, and AMD's emulator breaks fcntl's own locks.
 */
#ifndef OUTLAST_BASE_LOCK_H
#define OUTLAST_BASE_LOCK_H

#include "base/error.h"

typedef enum LockMode {
    LOCK_CREATING, /* creates the file if necessary */
    LOCK_EXISTING,
    LOCK_PRIVATE, /* creates it, readable only by its owner */
    LOCK_SHARING, /* creates it, and takes a shared lock */
} LockMode;

/* Returns a descriptor, or -1 with `error->number` EAGAIN if another process has the lock. */
int lock_take(const char *path, LockMode mode, Error *error);

/* Whether a process has the exclusive lock. This check never makes lock_take fail. */
bool lock_is_taken(const char *path);

#endif
