#include "run/monitor.h"

#include "base/memory.h"
#include "gpu/topology.h"
#include "proc/tree.h"
#include "run/pending.h"
#include "run/termination.h"

#include <math.h>

/* A faulting GPU can log faster than we read. The rest waits for the loop's next iteration. */
enum { LINES_PER_TURN = 500 };

/* A scan reads all of /proc, which is large on a GPU host. */
static const double SCANS_PER_DEADLINE = 12, MAX_SECONDS_BETWEEN_SCANS = 5;

void monitor_open(Monitor *monitor)
{
    Error reported_elsewhere;
    kernel_log_open(&monitor->log, KERNEL_LOG_NOW, &reported_elsewhere);
}

static bool is_on_card(const Worker *worker, const char *pci)
{
    for (size_t i = 0; i < arrlenu(worker->devices); i++)
        if (worker->devices[i]->pci && topology_same_card(pci, worker->devices[i]->pci))
            return true;
    return *pci == '\0';
}

void monitor_read_log(Monitor *monitor, Run *run)
{
    KernelLine line;
    for (int taken = 0; taken < LINES_PER_TURN && kernel_log_next(&monitor->log, &line); taken++) {
        const char *pci = run->hooks.on_kernel_log(run->hooks.context, &line);
        for (size_t i = 0; pci && i < arrlenu(run->workers); i++) {
            Worker *worker = run->workers[i];
            Capture *capture = worker->pending ? &worker->pending->capture : &worker->span.capture;
            if (is_on_card(worker, pci))
                capture_kernel_line(capture, &line);
        }
    }
}

void monitor_find_stuck(Monitor *monitor, Run *run)
{
    double limit = run->settings.timeouts.stuck;
    if (run->now < monitor->next_check || isinf(limit) || arrlenu(run->workers) == 0)
        return;
    monitor->next_check = run->now + fmin(limit / SCANS_PER_DEADLINE, MAX_SECONDS_BETWEEN_SCANS);
    Thread *scan = tree_scan();
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        if (worker->child.stage != STAGE_RUNNING)
            continue;
        pid_t *processes = tree_below(scan, worker->child.keeper, NULL);
        const Thread *oldest = thread_track_stuck(&worker->stuck, processes, run->now);
        if (oldest)
            termination_note_stuck(worker, oldest, limit);
        arrfree(processes);
    }
    arrfree(scan);
}

void monitor_close(Monitor *monitor)
{
    kernel_log_close(&monitor->log);
}
