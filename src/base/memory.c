#define STB_DS_IMPLEMENTATION
#include "base/memory.h"

#include <stdio.h>
#include <string.h>

void *memory_check(void *allocation)
{
    if (!allocation) {
        fputs("outlast: out of memory\n", stderr);
        abort();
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

size_t memory_position(Position **map, const char *name)
{
    if (!*map)
        sh_new_arena(*map);
    const Position *known = shgetp_null(*map, name);
    if (known)
        return known->value;
    size_t position = shlenu(*map);
    shput(*map, name, position);
    return position;
}
