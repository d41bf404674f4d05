/* The threads that work beside the main one. */
#ifndef OUTLAST_BASE_TASK_H
#define OUTLAST_BASE_TASK_H

#include <pthread.h>
#include <stdbool.h>

/* Starts one with every signal blocked, so that signals go to the main thread, and SIGPIPE and
 * SIGXFSZ are plain write errors. On failure, sets errno. */
bool task_start(pthread_t *thread, void *(*work)(void *), void *context);

/* As pthread_cond_wait, for at most that long by the monotonic clock. */
void task_wait(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds);

#endif
