#include "proc/limits.h"

#include "base/background.h"
#include "base/memory.h"
#include "base/procfs.h"

#include <errno.h>
#include <sys/param.h>

enum {
    MAX_DESCRIPTORS = 1 << 16,
    OWN_DESCRIPTORS = 32, /* for files being saved, a child being started, and so on */
    CHILD_PROCESSES = 8,  /* threads included: a keeper, and the least that HIP starts */
    SPARE_PROCESSES = 32,
};

static rlim_t usual_descriptors;

static rlim_t soft_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

static void raise_limit(int resource, rlim_t most)
{
    struct rlimit limit = {0};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur < most)
        setrlimit(resource, &(struct rlimit){MIN(limit.rlim_max, most), limit.rlim_max});
}

void limits_raise(void)
{
    usual_descriptors = limits_usual_descriptors();
    raise_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS);
    raise_limit(RLIMIT_NPROC, RLIM_INFINITY);
}

rlim_t limits_usual_descriptors(void)
{
    return usual_descriptors ? usual_descriptors : soft_limit(RLIMIT_NOFILE);
}

static rlim_t divide_limit(rlim_t limit, rlim_t kept, rlim_t each)
{
    return limit > kept ? (limit - kept) / each : 0;
}

size_t limits_max_children(size_t descriptors)
{
    int *open_now = procfs_entries("/proc/self/fd");
    rlim_t kept = arrlenu(open_now) + OWN_DESCRIPTORS;
    arrfree(open_now);
    rlim_t by_descriptors = divide_limit(soft_limit(RLIMIT_NOFILE), kept, descriptors);
    rlim_t by_processes = divide_limit(soft_limit(RLIMIT_NPROC), SPARE_PROCESSES, CHILD_PROCESSES);
    return MAX(MIN(by_descriptors, by_processes), 2);
}

static void *wait_for_lock(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    return NULL;
}

/* Three limits apply, and their usage cannot be read. So this tries to start some threads. */
bool limits_are_near(void)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t threads[SPARE_PROCESSES];
    size_t count = 0;
    pthread_mutex_lock(&lock);
    while (count < SPARE_PROCESSES && background_start(&threads[count], wait_for_lock, &lock))
        count++;
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return count < SPARE_PROCESSES;
}

bool limits_is_shortage_errno(int number)
{
    return number == EAGAIN || number == EMFILE || number == ENFILE || number == ENOMEM;
}
