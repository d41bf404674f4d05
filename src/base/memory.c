#define STB_DS_IMPLEMENTATION
#include "base/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

void *memory_check(void *allocation)
{
    if (!allocation) {
        fputs("outlast: out of memory\n", stderr);
        _exit(EX_SOFTWARE);
    }
    return allocation;
}

void *memory_zeroed(size_t size)
{
    return memory_check(calloc(1, size));
}

void *memory_resize(void *allocation, size_t size)
{
    return memory_check(realloc(allocation, size));
}

char *memory_copy(const char *text)
{
    return text ? memory_check(strdup(text)) : NULL;
}

void memory_assign(char **owned, const char *text)
{
    char *copy = memory_copy(text);
    free(*owned);
    *owned = copy;
}

void memory_free_strings(char **strings)
{
    for (size_t i = 0; i < arrlenu(strings); i++)
        free(strings[i]);
    arrfree(strings);
}

void memory_new_map(Position **map)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* protects stb_ds's global seed */
    pthread_mutex_lock(&lock);
    sh_new_arena(*map);
    pthread_mutex_unlock(&lock);
}

size_t memory_position(Position **map, const char *name)
{
    if (!*map)
        memory_new_map(map);
    const Position *known = shgetp_null(*map, name);
    if (known)
        return known->value;
    size_t position = shlenu(*map);
    shput(*map, name, position);
    return position;
}

const char *memory_intern(const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Position *texts;
    static _Thread_local const char *last;
    if (!text)
        return NULL;
    if (!last || strcmp(last, text) != 0) {
        pthread_mutex_lock(&lock);
        size_t position = memory_position(&texts, text);
        last = texts[position].key;
        pthread_mutex_unlock(&lock);
    }
    return last;
}

void memory_trim(void)
{
    malloc_trim(0);
}
