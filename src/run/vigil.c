#include "run/vigil.h"

#include "base/memory.h"
#include "gpu/topology.h"
#include "proc/tree.h"
#include "run/ending.h"
#include "run/hearing.h"

#include <math.h>

/* A faulting GPU can log faster than we read. The rest waits for the next turn. */
enum { LINES_PER_TURN = 500 };

/* A look reads all of /proc, which is large on a GPU host. */
static const double LOOKS_PER_DEADLINE = 12, MOST_SECONDS_BETWEEN_LOOKS = 5;

void vigil_open(Vigil *vigil)
{
    Error reported_elsewhere;
    kernel_log_open(&vigil->log, KERNEL_LOG_NOW, &reported_elsewhere);
}

static bool is_on_card(const Worker *worker, const char *pci)
{
    for (size_t i = 0; i < arrlenu(worker->devices); i++)
        if (worker->devices[i]->pci && topology_same_card(pci, worker->devices[i]->pci))
            return true;
    return *pci == '\0';
}

void vigil_read_log(Vigil *vigil, Run *run)
{
    KernelLine line;
    for (int taken = 0; taken < LINES_PER_TURN && kernel_log_next(&vigil->log, &line); taken++) {
        const char *pci = run->hooks.overhear(run->hooks.context, &line);
        for (size_t i = 0; pci && i < arrlenu(run->workers); i++) {
            Worker *worker = run->workers[i];
            Capture *capture = worker->hearing ? &worker->hearing->capture : &worker->span.capture;
            if (is_on_card(worker, pci))
                capture_kernel_line(capture, &line);
        }
    }
}

void vigil_look_for_stuck(Vigil *vigil, Run *run)
{
    double limit = run->settings.timeouts.stuck;
    if (run->now < vigil->next_look || isinf(limit) || arrlenu(run->workers) == 0)
        return;
    vigil->next_look = run->now + fmin(limit / LOOKS_PER_DEADLINE, MOST_SECONDS_BETWEEN_LOOKS);
    Thread *scan = tree_scan();
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        if (worker->child.rung != RUNG_RUNNING)
            continue;
        pid_t *processes = tree_below(scan, worker->child.keeper, NULL);
        const Thread *oldest = thread_track_stuck(&worker->stuck, processes, run->now);
        if (oldest)
            ending_note_stuck(worker, oldest, limit);
        arrfree(processes);
    }
    arrfree(scan);
}

void vigil_close(Vigil *vigil)
{
    kernel_log_close(&vigil->log);
}
