#include "gpu/evidence.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "base/secrets.h"
#include "gpu/holders.h"
#include "gpu/kernel_log.h"
#include "proc/tree.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

enum { KERNEL_LOG_LIMIT = 1 << 20, DEVCOREDUMP_LIMIT = 256 << 20 };

/* Synced, since a reboot is the likely next step. Empties `text`. */
static bool save(const char *folder, const char *name, Buffer *text, Error *error)
{
    Buffer path = {0};
    buffer_format(&path, "%s/%s", folder, name);
    secrets_hide(text->data, text->length);
    bool ok = file_replace(path.data, text->data, text->length, FILE_SYNCED, error);
    buffer_free(&path);
    buffer_free(text);
    return ok;
}

static void add_thread(const Thread *thread, Buffer *out)
{
    thread_describe(thread, out);
    Buffer stack = {0};
    if (procfs_text(&stack, "/proc/%d/task/%d/stack", thread->process, thread->id))
        buffer_format(out, "\n%s\n\n", buffer_text(&stack));
    else
        buffer_format(out, "\nIts kernel stack is unreadable: %s\n\n", strerror(errno));
    buffer_free(&stack);
}

static void add_survivors(pid_t keeper, Buffer *out)
{
    pid_t *survivors = tree_descendants(keeper, NULL);
    Thread *threads = thread_list(survivors);
    buffer_add_text(out, "The threads that outlived SIGKILL:\n\n");
    for (size_t i = 0; i < arrlenu(threads); i++)
        add_thread(&threads[i], out);
    arrfree(threads);
    arrfree(survivors);
}

/* This includes the driver's threads, which often hold the lock that the other threads wait for. */
static void add_stuck_threads(Buffer *out)
{
    pid_t *processes = procfs_entries("/proc");
    Thread *threads = thread_list(processes);
    buffer_add_text(out, "Every thread in state D:\n\n");
    for (size_t i = 0; i < arrlenu(threads); i++)
        if (threads[i].state == 'D')
            add_thread(&threads[i], out);
    arrfree(threads);
    arrfree(processes);
}

static void add_processes(Buffer *out)
{
    Thread *leaders = tree_scan();
    buffer_format(out, "%8s %8s %s %s\n", "PID", "PARENT", "STATE", "NAME");
    for (size_t i = 0; i < arrlenu(leaders); i++)
        buffer_format(out, "%8d %8d %5c %s\n", leaders[i].process, leaders[i].parent,
                      leaders[i].state, leaders[i].name);
    arrfree(leaders);
}

static void add_system(Buffer *out)
{
    static const char *const paths[] = {
        "/sys/module/amdgpu/version",
        "/proc/cmdline",
        "/proc/sys/kernel/core_pattern",
        "/proc/loadavg",
        "/etc/os-release",
        "/proc/meminfo",
    };
    struct utsname names;
    uname(&names);
    buffer_format(out, "uname: %s %s %s %s %s\n", names.sysname, names.nodename, names.release,
                  names.version, names.machine);
    Buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        bool readable = procfs_text(&text, "%s", paths[i]);
        buffer_format(out, "\n%s:\n%s\n", paths[i],
                      readable ? buffer_text(&text) : strerror(errno));
    }
    buffer_free(&text);
}

static void add_holders(const Gpu *gpus, Buffer *out)
{
    buffer_add_text(out, "Open device nodes:\n");
    holders_of_devices(out);
    for (size_t i = 0; i < arrlenu(gpus); i++) {
        if (!gpus[i].access_errno) {
            buffer_format(out, "\nOn %s, according to KFD:\n", gpus[i].pci);
            buffer_add_text(out, holders_of_gpu(&gpus[i], 0, "\n", out) > 0 ? "\n" : "nobody\n");
        }
    }
}

static void add_kernel_log(Buffer *out)
{
    KernelLog log;
    Error error;
    if (!kernel_log_open(&log, KERNEL_LOG_OLDEST, &error))
        buffer_format(out, "The kernel log is unreadable: %s\n", error.text);
    for (KernelLine line; kernel_log_next(&log, &line);)
        kernel_log_format(&line, out);
    kernel_log_close(&log);
    buffer_drop(out, out->length > KERNEL_LOG_LIMIT ? out->length - KERNEL_LOG_LIMIT : 0);
}

/* The driver makes a devcoredump at a reset, and the kernel deletes it five minutes later. */
static bool save_devcoredump(const char *folder, const Gpu *gpu, Error *error)
{
    Buffer path = {0}, name = {0}, dump = {0};
    buffer_format(&path, "/sys/class/drm%s/device/devcoredump/data", strrchr(gpu->render, '/'));
    buffer_format(&name, "devcoredump-%s.txt", strrchr(gpu->render, '/') + 1);
    bool whole = file_read(path.data, DEVCOREDUMP_LIMIT, &dump, error);
    bool absent = !whole && error->number == ENOENT;
    if (!whole)
        buffer_format(&dump, "\n[outlast: %s]\n", error->text);
    bool ok = absent || save(folder, name.data, &dump, error);
    buffer_free(&dump);
    buffer_free(&name);
    buffer_free(&path);
    return ok;
}

/* What is least likely to hang comes first. */
static bool save_all(const char *folder, pid_t keeper, const Gpu *gpus, Error *error)
{
    Buffer text = {0};
    if (keeper > 0)
        add_survivors(keeper, &text);
    add_stuck_threads(&text);
    bool ok = save(folder, "threads.txt", &text, error);
    add_kernel_log(&text);
    ok = save(folder, "kernel.log", &text, error) && ok;
    add_processes(&text);
    ok = save(folder, "processes.txt", &text, error) && ok;
    add_system(&text);
    ok = save(folder, "system.txt", &text, error) && ok;
    add_holders(gpus, &text);
    ok = save(folder, "holders.txt", &text, error) && ok;
    for (size_t i = 0; ok && i < arrlenu(gpus); i++)
        ok = gpus[i].access_errno || save_devcoredump(folder, &gpus[i], error);
    return ok;
}

int evidence_main(int count, char **arguments)
{
    if (count != 2)
        return EXIT_FAILURE;
    Gpu *gpus = topology_read();
    Error error;
    bool ok = file_make_folder(arguments[0], &error) &&
              save_all(arguments[0], (pid_t)strtol(arguments[1], NULL, 10), gpus, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.text);
    arrfree(gpus);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
