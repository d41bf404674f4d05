#include "proc/usage.h"

#include "base/memory.h"
#include "base/procfs.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* Positions in `stat`, counted from the state. Four counts of ticks follow each other. */
enum { TICKS_FIELD = 11, TICKS_FIELDS = 4, PAGES_FIELD = 21 };

static void add_process(Usage *usage, pid_t pid, Buffer *text)
{
    procfs_text(text, "/proc/%d/stat", pid);
    const char *name_end = strrchr(buffer_text(text), ')');
    if (!name_end)
        return;
    const char *fields = name_end + strlen(") ");
    for (int i = TICKS_FIELD; i < TICKS_FIELD + TICKS_FIELDS; i++)
        usage->cpu += (double)procfs_field(fields, i) / (double)sysconf(_SC_CLK_TCK);
    usage->bytes += (double)procfs_field(fields, PAGES_FIELD) * (double)sysconf(_SC_PAGESIZE);
    procfs_text(text, "/proc/%d/schedstat", pid);
    usage->queued = fmax(usage->queued, (double)procfs_field(buffer_text(text), 1) / 1e9);
}

/* Each thread lists only the children that it made itself. */
static void add_children(Usage *usage, pid_t parent)
{
    pid_t *threads = procfs_entries("/proc/%d/task", parent);
    Buffer children = {0}, text = {0};
    for (size_t i = 0; i < arrlenu(threads); i++) {
        procfs_text(&children, "/proc/%d/task/%d/children", parent, threads[i]);
        char *rest = (char *)buffer_text(&children);
        for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;) {
            add_process(usage, child, &text);
            add_children(usage, child);
        }
    }
    buffer_free(&children);
    buffer_free(&text);
    arrfree(threads);
}

Usage usage_below(pid_t root)
{
    Usage usage = {0};
    add_children(&usage, root);
    return usage;
}

/* The number after `label` in a file, or 0. */
static double labelled(const char *folder, const char *name, const char *label)
{
    Buffer text = {0};
    procfs_text(&text, "%s/%s", folder, name);
    const char *found = strstr(buffer_text(&text), label);
    double value = found ? strtod(found + strlen(label), NULL) : 0;
    buffer_free(&text);
    return value;
}

static double number(const char *folder, const char *name)
{
    return (double)procfs_number("%s/%s", folder, name);
}

/* Where there is no limit a file is absent, or holds "max" or -1. */
static double limit(const char *folder, const char *name)
{
    double most = number(folder, name);
    return most > 0 ? most : INFINITY;
}

static double cores_v1(const char *folder)
{
    return limit(folder, "cpu.cfs_quota_us") / number(folder, "cpu.cfs_period_us");
}

static double cores_v2(const char *folder)
{
    return limit(folder, "cpu.max") / labelled(folder, "cpu.max", " ");
}

/* A cgroup's usage includes the page cache, which fills any limit sooner or later. */
static double bytes_v1(const char *folder)
{
    return limit(folder, "memory.limit_in_bytes") - number(folder, "memory.usage_in_bytes") +
           labelled(folder, "memory.stat", "\ntotal_inactive_file ");
}

static double bytes_v2(const char *folder)
{
    return limit(folder, "memory.max") - number(folder, "memory.current") +
           labelled(folder, "memory.stat", "\ninactive_file ");
}

/* The lowest limit of our cgroup and its ancestors. `controller` begins its entry in
 * /proc/self/cgroup. In a container the mount may be our own cgroup, and the path may not exist. */
static double least_allowed(const char *controller, const char *mount,
                            double (*allowed)(const char *folder))
{
    Buffer entries = {0}, folder = {0};
    procfs_text(&entries, "/proc/self/cgroup");
    const char *entry = strstr(buffer_text(&entries), controller);
    const char *path = entry ? strchr(entry, '/') : NULL;
    buffer_format(&folder, "%s%.*s", mount, path ? (int)strcspn(path, "\n") : 0, path ? path : "");
    double least = allowed(folder.data);
    for (char *slash; (slash = strrchr(folder.data + strlen(mount), '/'));) {
        *slash = '\0';
        least = fmin(least, allowed(folder.data));
    }
    buffer_free(&entries);
    buffer_free(&folder);
    return least;
}

double usage_cores(void)
{
    double v1 = fmin(least_allowed(":cpu:", "/sys/fs/cgroup/cpu", cores_v1),
                     least_allowed(":cpu,", "/sys/fs/cgroup/cpu", cores_v1));
    return fmin((double)procfs_cpus(), fmin(v1, least_allowed("0::", "/sys/fs/cgroup", cores_v2)));
}

double usage_free_bytes(void)
{
    double v1 = least_allowed(":memory:", "/sys/fs/cgroup/memory", bytes_v1);
    double v2 = least_allowed("0::", "/sys/fs/cgroup", bytes_v2);
    return fmin(labelled("/proc", "meminfo", "MemAvailable:") * 1024, fmin(v1, v2));
}
