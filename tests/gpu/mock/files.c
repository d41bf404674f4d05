/* Redirects the driver's paths into $MOCK_GPU, and keeps KFD's list of processes there. */
#include "mock.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define PROCESSES "/sys/class/kfd/kfd/proc"

/* Within a container, KFD would show some other pid than the process's own. */
enum { DESCRIPTORS = 4096, HOST_PID_OFFSET = 1000000 };

static bool is_device[DESCRIPTORS];
static char root[PATH_MAX / 2];

__attribute__((constructor)) static void find_root(void)
{
    snprintf(root, sizeof root, "%s", getenv("MOCK_GPU") ? getenv("MOCK_GPU") : "");
}

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

void files_read(char *text, size_t size, const char *path)
{
    char full[PATH_MAX];
    snprintf(full, sizeof full, "%s%s", root, path);
    int descriptor = openat(AT_FDCWD, full, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    if (descriptor >= 0)
        close(descriptor);
}

long files_size(const char *path)
{
    char full[PATH_MAX];
    snprintf(full, sizeof full, "%s%s", root, path);
    struct stat status;
    return fstatat(AT_FDCWD, full, &status, 0) == 0 ? status.st_size : -1;
}

static int is_rocr(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size, (void)context;
    return strstr(library->dlpi_name, "libhsa-runtime64") != NULL;
}

static bool is_hidden_by_wsl(const char *path)
{
    return strstr(path, "kfd") && files_size("/dev/dxg") >= 0 && !dl_iterate_phdr(is_rocr, NULL);
}

/* The path to use instead, stored in `moved` if it differs. NULL, with errno set, if the call must
 * fail. */
static const char *move(const char *path, char *moved)
{
    static const char *const ours[] = {"/dev/kfd",           "/dev/dri",       "/dev/kmsg",
                                       "/sys/class/kfd",     "/sys/class/drm", "/sys/bus/pci",
                                       "/sys/module/amdgpu", "/dev/dxg"};
    static const char ALIAS[] = "/sys/devices/virtual/kfd";
    char inner[PATH_MAX / 4] = "";
    if (begins(path, ALIAS))
        snprintf(inner, sizeof inner, "/sys/class/kfd%s", path + strlen(ALIAS));
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        if (begins(path, ours[i]))
            snprintf(inner, sizeof inner, "%s", path);
    if (!inner[0] || !root[0] || is_hidden_by_wsl(inner))
        return path;

    char failure[16];
    snprintf(moved, PATH_MAX, "%s.errno", inner);
    files_read(failure, sizeof failure, moved);
    snprintf(moved, PATH_MAX, "%s%s", root, inner);
    errno = (int)strtol(failure, NULL, 10);
    return errno ? NULL : moved;
}

static int open_path(const char *path, int flags, mode_t mode)
{
    char buffer[PATH_MAX], hang[PATH_MAX];
    const char *moved = move(path, buffer);
    snprintf(hang, sizeof hang, "%s.hang", path);
    while (moved == buffer && files_size(hang) >= 0)
        usleep(10000);
    int descriptor = moved ? openat(AT_FDCWD, moved, flags, mode) : -1;
    if (descriptor >= 0 && descriptor < DESCRIPTORS)
        is_device[descriptor] = begins(path, "/dev/kfd") || begins(path, "/dev/dri/");
    return descriptor;
}

int files_open_device(const char *path)
{
    return open_path(path, O_RDWR | O_CLOEXEC, 0);
}

bool files_is_device(int descriptor)
{
    return descriptor >= 0 && descriptor < DESCRIPTORS && is_device[descriptor];
}

int open(const char *file, int oflag, ...)
{
    va_list arguments;
    va_start(arguments, oflag);
    bool creates = oflag & O_CREAT || (oflag & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return open_path(file, oflag, mode);
}

int open64(const char *file, int oflag, ...) __attribute__((alias("open")));

int close(int fd)
{
    if (files_is_device(fd))
        is_device[fd] = false;
    return NEXT(close)(fd);
}

FILE *fopen(const char *filename, const char *modes)
{
    char buffer[PATH_MAX];
    const char *moved = move(filename, buffer);
    return moved ? NEXT(fopen)(moved, modes) : NULL;
}

int access(const char *name, int type)
{
    char buffer[PATH_MAX];
    const char *moved = move(name, buffer);
    return moved ? NEXT(access)(moved, type) : -1;
}

int stat(const char *file, struct stat *buf)
{
    char buffer[PATH_MAX];
    bool is_kfd = begins(file, "/dev/kfd") || begins(file, "/sys/class/kfd");
    return fstatat(AT_FDCWD, is_kfd && move(file, buffer) != file ? buffer : file, buf, 0);
}

/* A descriptor on a mock device reads as one on the real device. */
ssize_t readlink(const char *path, char *buf, size_t len)
{
    char buffer[PATH_MAX];
    const char *moved = move(path, buffer);
    ssize_t length = moved ? readlinkat(AT_FDCWD, moved, buf, len) : -1;
    ssize_t skipped = (ssize_t)strlen(root);
    if (length > skipped && begins(buf, root) && strncmp(buf + skipped, "/dev/", 5) == 0)
        memmove(buf, buf + skipped, (size_t)(length -= skipped));
    if (length == 8 && strncmp(buf, "/dev/kfd", 8) == 0 && files_size("/emulator") >= 0)
        length = snprintf(buf, len, "/memfd:kfd (deleted)");
    return length;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

/* A listed process holds a lock on its `alive` file. Entries with no such file were put there by a
 * test. */
static void remove_dead_processes(const char *folder)
{
    DIR *processes = NEXT(opendir)(folder);
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s/alive", folder, entry->d_name);
        int alive = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        *strrchr(path, '/') = '\0';
        if (alive >= 0 && flock(alive, LOCK_EX | LOCK_NB) == 0)
            nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
        if (alive >= 0)
            close(alive);
    }
    if (processes)
        closedir(processes);
}

DIR *opendir(const char *name)
{
    char buffer[PATH_MAX];
    const char *moved = move(name, buffer);
    if (moved && strcmp(name, PROCESSES) == 0)
        remove_dead_processes(moved);
    return moved ? NEXT(opendir)(moved) : NULL;
}

void files_list_queue(uint32_t queue, uint32_t gpu)
{
    char space[32] = "", path[PATH_MAX];
    (void)!readlinkat(AT_FDCWD, "/proc/self/ns/pid", space, sizeof space - 1);
    int pid = getpid() + (strcmp(space, "pid:[4026531836]") == 0 ? 0 : HOST_PID_OFFSET);
    int length = snprintf(path, sizeof path, "%s" PROCESSES "/%d", root, pid);
    mkdir(path, 0777);
    int entry = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (mkdirat(entry, "queues", 0777) == 0) {
        flock(openat(entry, "born", O_RDONLY | O_CREAT | O_CLOEXEC, 0666), LOCK_SH);
        renameat(entry, "born", entry, "alive");
    }
    close(entry);
    length += snprintf(path + length, sizeof path - (size_t)length, "/queues/%u", queue);
    mkdir(path, 0777);
    snprintf(path + length, sizeof path - (size_t)length, "/gpuid");
    int file = openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    dprintf(file, "%u\n", gpu);
    close(file);
}
