#include "gpu/holders.h"

#include "base/memory.h"
#include "base/procfs.h"
#include "proc/tree.h"

#include <string.h>

#define PROCESSES TOPOLOGY_KFD "/proc"

/* KFD names processes by their pids on the host. In a container the same number is another process,
 * or none. The kernel gives the first namespace this fixed number. */
static bool shares_pids_with_host(void)
{
    Buffer space = {0};
    procfs_link(&space, "/proc/self/ns/pid");
    bool shares = strcmp(buffer_text(&space), "pid:[4026531836]") == 0;
    buffer_free(&space);
    return shares;
}

static int count_queues(pid_t pid, const Gpu *gpu)
{
    int *queues = procfs_entries(PROCESSES "/%d/queues", pid);
    int count = 0;
    for (size_t i = 0; i < arrlenu(queues); i++)
        count += procfs_number(PROCESSES "/%d/queues/%d/gpuid", pid, queues[i]) == gpu->id;
    arrfree(queues);
    return count;
}

int holders_of_gpu(const Gpu *gpu, pid_t ours, const char *separator, Buffer *out)
{
    if (ours && !shares_pids_with_host())
        return 0;
    pid_t *pids = procfs_entries(PROCESSES), *own = ours ? tree_descendants(ours, NULL) : NULL;
    int count = 0;
    for (size_t i = 0; i < arrlenu(pids); i++) {
        long long bytes = procfs_number(PROCESSES "/%d/vram_%d", pids[i], gpu->id);
        int queues = count_queues(pids[i], gpu);
        if ((bytes == 0 && queues == 0) || tree_has_pid(own, pids[i]))
            continue;
        buffer_add_text(out, count++ > 0 ? separator : "");
        Thread leader;
        if (shares_pids_with_host() && thread_read(&leader, pids[i], pids[i]))
            buffer_format(out, "%s (pid %d)", leader.name, pids[i]);
        else
            buffer_format(out, "the host's pid %d", pids[i]);
        buffer_format(out, " with %lld MiB and %d queue%s", bytes >> 20, queues,
                      queues == 1 ? "" : "s");
    }
    arrfree(own);
    arrfree(pids);
    return count;
}

static void add_descriptors(const Thread *thread, Buffer *out)
{
    Buffer target = {0};
    int *descriptors = procfs_entries("/proc/%d/task/%d/fd", thread->process, thread->id);
    for (size_t i = 0; i < arrlenu(descriptors); i++) {
        procfs_link(&target, "/proc/%d/task/%d/fd/%d", thread->process, thread->id, descriptors[i]);
        const char *path = buffer_text(&target);
        if (strstr(path, "/dev/kfd") == path || strstr(path, "/dev/dri/") == path) {
            buffer_format(out, "%s: ", path);
            thread_describe(thread, out);
            buffer_add_text(out, "\n");
        }
    }
    arrfree(descriptors);
    buffer_free(&target);
}

/* Reads each process's first live thread. In a wedged process, the leader has no descriptors. */
void holders_of_devices(Buffer *out)
{
    pid_t *processes = procfs_entries("/proc");
    Thread *threads = thread_list(processes);
    pid_t asked = 0;
    for (size_t i = 0; i < arrlenu(threads); i++) {
        if (threads[i].process != asked && threads[i].state != 'Z') {
            add_descriptors(&threads[i], out);
            asked = threads[i].process;
        }
    }
    arrfree(threads);
    arrfree(processes);
}
