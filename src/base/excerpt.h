/* The start and the end of an output that may be too long to keep. */
#ifndef OUTLAST_BASE_EXCERPT_H
#define OUTLAST_BASE_EXCERPT_H

#include "base/buffer.h"

typedef struct ExcerptLimits {
    size_t head, tail; /* bytes */
} ExcerptLimits;

/* Set `limits` and zero the rest. */
typedef struct Excerpt {
    ExcerptLimits limits;
    Buffer head, tail;
    unsigned long long total;
} Excerpt;

void excerpt_add(Excerpt *excerpt, const char *bytes, size_t length);

/* Adds what was kept to `out`. A one-line note replaces the dropped text, and the partial lines on
 * either side of it. */
void excerpt_text(const Excerpt *excerpt, Buffer *out);

/* Empties the excerpt, and frees its memory. It can be used again. */
void excerpt_clear(Excerpt *excerpt);

#endif
