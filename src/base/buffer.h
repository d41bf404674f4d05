/* Growable bytes. A zeroed Buffer is empty. Its owner calls buffer_free. */
#ifndef OUTLAST_BASE_BUFFER_H
#define OUTLAST_BASE_BUFFER_H

#include <stddef.h>

typedef struct Buffer {
    char *data; /* followed by a NUL once anything was added */
    size_t length;
    size_t capacity;
} Buffer;

void buffer_add(Buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(Buffer *buffer, const char *text);
void buffer_format(Buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Makes room for `length` more bytes and a NUL, and returns where they go. */
char *buffer_reserve(Buffer *buffer, size_t length);

/* The contents as a C string, never NULL. Valid until the buffer next changes. */
const char *buffer_text(const Buffer *buffer);

/* Removes the first `count` bytes. */
void buffer_drop(Buffer *buffer, size_t count);

/* Keeps only the first `length` bytes. */
void buffer_cut(Buffer *buffer, size_t length);

void buffer_clear(Buffer *buffer);
void buffer_free(Buffer *buffer);

#endif
