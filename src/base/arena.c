#include "base/arena.h"

#include "base/memory.h"

#include <string.h>
#include <sys/param.h>

enum { ALIGNMENT = 8, BLOCK_SIZE = 256 << 10 };

void *arena_take(Arena *arena, size_t size)
{
    size += -size % ALIGNMENT;
    pthread_mutex_lock(&arena->lock);
    if (arena->used + size > arena->size) {
        arena->size = MAX(size, BLOCK_SIZE);
        arena->used = 0;
        arrput(arena->blocks, memory_resize(NULL, arena->size));
    }
    char *taken = arrlast(arena->blocks) + arena->used;
    arena->used += size;
    pthread_mutex_unlock(&arena->lock);
    return memset(taken, 0, size);
}

void arena_free(Arena *arena)
{
    memory_free_strings(arena->blocks);
    *arena = (Arena){0};
}
