#include "base/background.h"

#include "base/clock.h"
#include "base/procfs.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/param.h>

bool background_start(pthread_t *thread, void *(*work)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int failure = pthread_create(thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure == 0;
}

void background_share(void *(*work)(void *), void *context, size_t most)
{
    enum { MAX_THREADS = 16 };
    size_t wanted = MIN(MIN((size_t)procfs_cpus(), MAX_THREADS), most), started = 0;
    pthread_t threads[MAX_THREADS];
    while (started + 1 < wanted && background_start(&threads[started], work, context))
        started++;
    work(context);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

void background_wait(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds)
{
    double whole, fraction = modf(clock_steady() + seconds, &whole);
    struct timespec until = {.tv_sec = (time_t)whole, .tv_nsec = (long)(fraction * 1e9)};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}
