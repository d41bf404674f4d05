/* A preloaded library that simulates a slow or full disk, and a wrong clock.
 *
 *   TROUBLE_DISK     the folder whose files the next two are about
 *   TROUBLE_DELAY    seconds that each metadata call waits, as on a busy NFS server
 *   TROUBLE_FAIL     "N FILE": the Nth call that writes fails with ENOSPC, and FILE is then made.
 *                    Children are not affected
 *   TROUBLE_CLOCK    a file whose size is the seconds that the wall clock is ahead
 *
 * Also, fcntl's own locks fail, as under AMD's emulator. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static char disk[PATH_MAX], fired[PATH_MAX], clock_file[PATH_MAX];
static double delay;
static atomic_long writes_left;

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

__attribute__((constructor)) static void read_settings(void)
{
    char *rest;
    snprintf(disk, sizeof disk, "%s", setting("TROUBLE_DISK"));
    snprintf(clock_file, sizeof clock_file, "%s", setting("TROUBLE_CLOCK"));
    delay = strtod(setting("TROUBLE_DELAY"), NULL);
    writes_left = strtol(setting("TROUBLE_FAIL"), &rest, 10);
    snprintf(fired, sizeof fired, "%s", rest + strspn(rest, " "));
    unsetenv("TROUBLE_FAIL");
}

static bool is_open_on_disk(int descriptor)
{
    if (!disk[0])
        return false;
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, disk) == path;
}

static bool is_on_disk(const char *path)
{
    static const char HELD[] = "/proc/self/fd/";
    if (!disk[0]) /* as while a sanitizer starts, and no string function works yet */
        return false;
    char whole[2 * PATH_MAX], here[PATH_MAX] = "";
    if (strstr(path, HELD) == path)
        return is_open_on_disk((int)strtol(path + strlen(HELD), NULL, 10));
    bool is_relative = path[0] != '/' && getcwd(here, sizeof here);
    snprintf(whole, sizeof whole, "%s%s%s", here, is_relative ? "/" : "", path);
    return strstr(whole, disk) == whole;
}

/* Applies the delay. Returns whether the call must fail. */
static bool delay_or_fail(bool on_disk, bool waits, bool writes)
{
    if (on_disk && waits)
        usleep((useconds_t)(delay * 1e6));
    if (!on_disk || !writes || atomic_fetch_sub(&writes_left, 1) != 1)
        return false;
    syscall(SYS_mkdirat, AT_FDCWD, fired, ACCESSPERMS);
    errno = ENOSPC;
    return true;
}

/* A function with these parameters and arguments, whose file is `on_disk` or not. */
#define METADATA(name, on_disk, writes, parameters, arguments)                                     \
    int name parameters                                                                            \
    {                                                                                              \
        return delay_or_fail(on_disk, true, writes) ? -1 : NEXT(name) arguments;                   \
    }

typedef int Visitor(const char *, const struct stat *, int, struct FTW *);
typedef int Filter(const struct dirent *);
typedef int Order(const struct dirent **, const struct dirent **);

// clang-format off
METADATA(stat, is_on_disk(path), false, (const char *path, struct stat *out), (path, out))
METADATA(lstat, is_on_disk(path), false, (const char *path, struct stat *out), (path, out))
METADATA(stat64, is_on_disk(path), false, (const char *path, struct stat64 *out), (path, out))
METADATA(lstat64, is_on_disk(path), false, (const char *path, struct stat64 *out), (path, out))
METADATA(statvfs, is_on_disk(path), false, (const char *path, struct statvfs *out), (path, out))
METADATA(access, is_on_disk(path), false, (const char *path, int how), (path, how))
METADATA(chmod, is_on_disk(path), false, (const char *path, mode_t mode), (path, mode))
METADATA(unlink, is_on_disk(path), false, (const char *path), (path))
METADATA(remove, is_on_disk(path), false, (const char *path), (path))
METADATA(flock, is_open_on_disk(file), false, (int file, int how), (file, how))
METADATA(nftw, is_on_disk(path), false, (const char *path, Visitor *visit, int most, int flags),
         (path, visit, most, flags))
METADATA(scandir, is_on_disk(path), false,
         (const char *path, struct dirent ***out, Filter *filter, Order *order),
         (path, out, filter, order))
METADATA(mkdir, is_on_disk(path), true, (const char *path, mode_t mode), (path, mode))
METADATA(rename, is_on_disk(to), true, (const char *from, const char *to), (from, to))
METADATA(linkat, is_on_disk(to), true,
         (int old, const char *from, int base, const char *to, int flags),
         (old, from, base, to, flags))
METADATA(fsync, is_open_on_disk(file), true, (int file), (file))
METADATA(fdatasync, is_open_on_disk(file), true, (int file), (file))
// clang-format on

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    return delay_or_fail(is_on_disk(path), true, creates) ? -1 : NEXT(open)(path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

FILE *fopen64(const char *path, const char *mode)
{
    delay_or_fail(is_on_disk(path), true, false);
    return NEXT(fopen64)(path, mode);
}

ssize_t write(int file, const void *bytes, size_t length)
{
    bool fails = delay_or_fail(writes_left > 0 && is_open_on_disk(file), false, true);
    return fails ? -1 : syscall(SYS_write, file, bytes, length);
}

int fcntl(int file, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    bool is_dropped = command == F_OFD_SETLK || command == F_OFD_GETLK;
    return NEXT(fcntl)(file, command, is_dropped ? NULL : argument);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    struct stat ahead;
    long result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && clock_file[0] && fstatat(AT_FDCWD, clock_file, &ahead, 0) == 0)
        time->tv_sec += ahead.st_size;
    return (int)result;
}
