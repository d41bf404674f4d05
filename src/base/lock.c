#include "base/lock.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { MAX_TRIES = 100 };
static const double RETRY_SECONDS = 0.02;

/* lock_is_taken holds a shared lock for a moment, so wait for shared locks. */
static bool take_alone(int descriptor)
{
    for (int tries = 1; flock(descriptor, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EAGAIN || tries == MAX_TRIES || flock(descriptor, LOCK_SH | LOCK_NB) != 0)
            return false;
        flock(descriptor, LOCK_UN);
        clock_sleep(RETRY_SECONDS);
    }
    return true;
}

int lock_take(const char *path, LockMode mode, Error *error)
{
    int descriptor = open(path, O_RDWR | O_CLOEXEC | (mode == LOCK_EXISTING ? 0 : O_CREAT),
                          mode == LOCK_PRIVATE ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    bool ok = descriptor >= 0 && (mode == LOCK_SHARING ? flock(descriptor, LOCK_SH | LOCK_NB) == 0
                                                       : take_alone(descriptor));
    if (!ok) {
        error_system(error, "lock", path);
        file_close(&descriptor);
    }
    return descriptor;
}

bool lock_is_taken(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool taken = descriptor >= 0 && flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EAGAIN;
    file_close(&descriptor);
    return taken;
}
