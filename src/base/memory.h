/* Allocation that cannot fail, and stb_ds's growable arrays and string maps on top of it.
 *
 * Running out of memory ends the process. That is safe: the journal is already on its way to
 * the disk, and every keeper kills its worker when the supervisor dies. */
#ifndef OUTLAST_BASE_MEMORY_H
#define OUTLAST_BASE_MEMORY_H

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns `allocation`, or ends the process if it is NULL. For libraries' constructors. */
void *memory_check(void *allocation) __attribute__((returns_nonnull));

void *memory_zeroed(size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *allocation, size_t size) __attribute__((returns_nonnull));

/* A copy of `text` for the caller to free. The copy of NULL is NULL. */
char *memory_copy(const char *text);

/* Frees `*owned` and puts a copy of `text` there. `text` may be NULL, or `*owned` itself. */
void memory_assign(char **owned, const char *text);

/* A copy that lasts as long as the process, and is shared by all equal texts. For the few short
 * texts that many things have. Any thread can call this. The copy of NULL is NULL. */
const char *memory_intern(const char *text);

/* Returns freed memory to the system. */
void memory_trim(void);

/* Frees an array of owned strings, and the strings. */
void memory_free_strings(char **strings);

#define STBDS_REALLOC(context, allocation, size) memory_resize(allocation, size)
#define STBDS_FREE(context, allocation) free(allocation)
#include <stb/stb_ds.h>

/* Empties an array, and keeps its capacity. */
#define memory_empty(array) ((void)((array) ? stbds_header(array)->length = 0 : 0))

/* A string map from a name to a position in some array. */
typedef struct Position {
    char *key;
    size_t value;
} Position;

/* Makes an empty map that copies its keys. Any thread can call this. */
void memory_new_map(Position **map);

/* Numbers names from 0 as they first appear, so that a new name gets the map's old length. The map
 * keeps a lasting copy of each, in `(*map)[position].key`. */
size_t memory_position(Position **map, const char *name);

#endif
