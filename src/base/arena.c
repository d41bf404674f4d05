#include "base/arena.h"

#include "base/memory.h"

#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 8, FIRST_BLOCK = 16 << 10, HUGE_PAGE = 2 << 20 };

/* Blocks double up to a huge page. Finding a node among 100,000 otherwise misses the TLB. */
static void add_block(Arena *arena, size_t least)
{
    size_t size = arena->size == 0 ? FIRST_BLOCK : 2 * arena->size;
    size = size < HUGE_PAGE ? size : HUGE_PAGE;
    char *block;
    if (size == HUGE_PAGE && least <= size) {
        block = memory_check(aligned_alloc(HUGE_PAGE, size));
        madvise(block, size, MADV_HUGEPAGE);
    } else {
        size = least > size ? least : size;
        block = memory_resize(NULL, size);
    }
    arrput(arena->blocks, block);
    arena->size = size;
    arena->used = 0;
}

void *arena_take(Arena *arena, size_t size)
{
    size += -size % ALIGNMENT;
    pthread_mutex_lock(&arena->lock);
    if (arena->used + size > arena->size)
        add_block(arena, size);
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
