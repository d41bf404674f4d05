#include "run/headroom.h"

#include "base/memory.h"

#include <math.h>

static const double MEASURE_SECONDS = 1;

/* Shares of the memory that would be free without standbys. Standbys are started up to the first
 * share, and discarded above the second. */
static const double MAX_TAKEN = 0.25, MAX_KEPT = 0.5;

Cost headroom_cost(const Run *run, const WorkerSpec *spec)
{
    return spec->start.seconds > 0 ? spec->start : run->pool.start;
}

/* The memory of the standbys that have collected and, with `starting`, of those still starting. */
static double standby_bytes(const Run *run, bool starting)
{
    double bytes = 0;
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        const Worker *worker = run->workers[i];
        if (worker->state == WORKER_STANDBY ||
            (starting && !worker->batch && worker->state == WORKER_STARTING))
            bytes += headroom_cost(run, worker->spec).bytes;
    }
    return bytes;
}

void headroom_measure(Run *run)
{
    if (run->now < run->pool.next_measure)
        return;
    run->pool.next_measure = run->now + MEASURE_SECONDS;
    run->pool.bytes = usage_free_bytes() + standby_bytes(run, false);
    for (size_t i = 0; i < arrlenu(run->workers); i++) {
        Worker *worker = run->workers[i];
        Load *load = &worker->load;
        double seconds = run->now - load->since;
        if (worker->state == WORKER_GONE || seconds < MEASURE_SECONDS / 2)
            continue;
        double cpu = usage_below(worker->child.keeper).cpu;
        load->cores = fmax(cpu - load->cpu, 0) / seconds;
        load->since = run->now;
        load->cpu = cpu;
    }
}

/* A test that waits for its GPU now may need a core a moment later. */
static double cores_taken(const Worker *worker)
{
    if (worker->state == WORKER_STARTING)
        return headroom_cost(worker->run, worker->spec).cores;
    return worker_takes_job(worker) ? fmax(worker->load.cores, 1) : 0;
}

bool headroom_has_cpu(const Run *run, const WorkerSpec *spec)
{
    double spare = run->pool.cores;
    for (size_t i = 0; i < arrlenu(run->workers); i++)
        spare -= cores_taken(run->workers[i]);
    /* Half is enough. Otherwise a start that needs slightly more than one core would never get the
     * second core of two. */
    return spare > headroom_cost(run, spec).cores / 2;
}

bool headroom_has_memory(const Run *run, const WorkerSpec *spec)
{
    size_t children = arrlenu(run->workers) + 1 + run->jobs + arrlenu(run->devices);
    double bytes = standby_bytes(run, true) + headroom_cost(run, spec).bytes;
    return children <= run->shortage.max_children && bytes <= MAX_TAKEN * run->pool.bytes;
}

bool headroom_is_memory_low(const Run *run)
{
    return standby_bytes(run, true) > MAX_KEPT * run->pool.bytes;
}
