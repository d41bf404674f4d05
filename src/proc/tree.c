#include "proc/tree.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

Thread *tree_scan(void)
{
    pid_t *pids = procfs_entries("/proc");
    Thread *processes = NULL;
    Thread leader;
    for (size_t i = 0; i < arrlenu(pids); i++)
        if (thread_read(&leader, pids[i], pids[i]))
            arrput(processes, leader);
    arrfree(pids);
    return processes;
}

bool tree_has_pid(const pid_t *pids, pid_t pid)
{
    for (size_t i = 0; i < arrlenu(pids); i++)
        if (pids[i] == pid)
            return true;
    return false;
}

pid_t *tree_below(Thread *scan, pid_t root, const pid_t *spared)
{
    pid_t *found = NULL;
    pid_t parent = root;
    for (size_t visited = 0;; parent = found[visited++]) {
        for (size_t i = 0; i < arrlenu(scan); i++) {
            if (scan[i].parent == parent && !tree_has_pid(spared, scan[i].process)) {
                arrput(found, scan[i].process);
                scan[i].parent = -1; /* a pid reused during the scan must not make a cycle */
            }
        }
        if (visited == arrlenu(found))
            return found;
    }
}

pid_t *tree_descendants(pid_t root, const pid_t *spared)
{
    Thread *scan = tree_scan();
    pid_t *found = tree_below(scan, root, spared);
    arrfree(scan);
    return found;
}

static int blame_rank(const Thread *thread)
{
    return thread->state == 'D' ? 2 : thread->state != 'Z';
}

void tree_describe_survivor(pid_t root, Buffer *out)
{
    pid_t *survivors = tree_descendants(root, NULL);
    Thread *threads = thread_list(survivors);
    const Thread *worst = threads;
    for (size_t i = 0; i < arrlenu(threads); i++)
        worst = blame_rank(&threads[i]) > blame_rank(worst) ? &threads[i] : worst;
    if (worst)
        thread_describe(worst, out);
    else
        buffer_add_text(out, "a process that has since exited");
    arrfree(threads);
    arrfree(survivors);
}

size_t tree_signal(int number, const pid_t *spared)
{
    pid_t *pids = tree_descendants(getpid(), spared);
    size_t count = arrlenu(pids);
    for (size_t i = 0; i < count; i++)
        kill(pids[i], number);
    arrfree(pids);
    return count;
}

static bool is_any_running(const pid_t *pids)
{
    Thread *threads = thread_list(pids);
    bool found = false;
    for (size_t i = 0; i < arrlenu(threads); i++)
        found = found || threads[i].state == 'R';
    arrfree(threads);
    return found;
}

void tree_sweep(const pid_t *spared)
{
    /* Count rounds, since one stall on a busy machine would use up a deadline. A process that is
     * waiting for a core, or freeing its memory, will exit soon, so it gets a longer wait. */
    enum { ROUNDS = 1000, IDLE_ROUNDS = 20 };
    int idle = 0;
    for (int round = 0; round < ROUNDS && idle < IDLE_ROUNDS && tree_signal(SIGKILL, spared) > 0;
         round++) {
        clock_sleep(0.005);
        pid_t *pids = tree_descendants(getpid(), spared);
        idle += !is_any_running(pids);
        for (size_t i = 0; i < arrlenu(pids); i++)
            waitpid(pids[i], NULL, WNOHANG);
        arrfree(pids);
    }
}
