#include "proc/tree.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Process {
    pid_t pid;
    pid_t parent;
} Process;

/* Reads `stat`, which answers even for a wedged process; its `cmdline` would block us too. */
static pid_t parent_of(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    Buffer stat = {0};
    Error gone;
    pid_t parent = 0;
    if (file_read(path, 4096, &stat, &gone)) {
        /* "PID (NAME) S PARENT ...", where NAME may hold anything. */
        const char *name_end = strrchr(buffer_text(&stat), ')');
        if (name_end && strlen(name_end) > strlen(") S "))
            parent = (pid_t)strtol(name_end + strlen(") S "), NULL, 10);
    }
    buffer_free(&stat);
    return parent;
}

static Process *all_processes(void)
{
    Process *processes = NULL;
    DIR *proc = opendir("/proc");
    if (!proc)
        return NULL;
    for (struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            arrput(processes, ((Process){.pid = pid, .parent = parent_of(pid)}));
    }
    closedir(proc);
    return processes;
}

static bool holds(const pid_t *pids, pid_t pid)
{
    for (size_t i = 0; i < arrlenu(pids); i++)
        if (pids[i] == pid)
            return true;
    return false;
}

pid_t *tree_descendants(const pid_t *spared)
{
    Process *processes = all_processes();
    pid_t *found = NULL;
    pid_t parent = getpid();
    for (size_t visited = 0;; parent = found[visited++]) {
        for (size_t i = 0; i < arrlenu(processes); i++) {
            if (processes[i].parent == parent && !holds(spared, processes[i].pid)) {
                arrput(found, processes[i].pid);
                processes[i].parent = 0; /* a pid reused during the scan must not make a cycle */
            }
        }
        if (visited == arrlenu(found))
            break;
    }
    arrfree(processes);
    return found;
}

size_t tree_signal(int number, const pid_t *spared)
{
    pid_t *pids = tree_descendants(spared);
    size_t count = arrlenu(pids);
    for (size_t i = 0; i < count; i++)
        kill(pids[i], number);
    arrfree(pids);
    return count;
}

void tree_sweep(const pid_t *spared)
{
    double deadline = clock_steady() + 0.1;
    while (tree_signal(SIGKILL, spared) > 0 && clock_steady() < deadline) {
        clock_sleep(0.002);
        pid_t *pids = tree_descendants(spared);
        for (size_t i = 0; i < arrlenu(pids); i++)
            waitpid(pids[i], NULL, WNOHANG);
        arrfree(pids);
    }
}
