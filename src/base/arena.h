/* Memory for many small things that are all freed at once. Any thread can take from it. A zeroed
 * Arena is empty. */
#ifndef OUTLAST_BASE_ARENA_H
#define OUTLAST_BASE_ARENA_H

#include <pthread.h>

typedef struct Arena {
    pthread_mutex_t lock;
    char **blocks;     /* an array */
    size_t used, size; /* of the last block */
} Arena;

/* Zeroed, and aligned for any pointer or number. */
void *arena_take(Arena *arena, size_t size) __attribute__((returns_nonnull));

void arena_free(Arena *arena);

#endif
