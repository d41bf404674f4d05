/* Background threads. */
#ifndef OUTLAST_BASE_BACKGROUND_H
#define OUTLAST_BASE_BACKGROUND_H

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with every signal blocked, so that signals go to the main thread, and SIGPIPE and
 * SIGXFSZ are plain write errors. On failure, sets errno. */
bool background_start(pthread_t *thread, void *(*work)(void *), void *context);

/* Calls `work` on this thread and on others, and waits for them all. There is one thread for each
 * core, and at most `most`. */
void background_share(void *(*work)(void *), void *context, size_t most);

/* Like pthread_cond_wait, but waits at most `seconds` by the monotonic clock. */
void background_wait(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds);

#endif
