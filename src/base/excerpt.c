#include "base/excerpt.h"

#include <stdbool.h>
#include <sys/param.h>

enum { LONGEST_EDGE = 2048 };

void excerpt_add(Excerpt *excerpt, const char *bytes, size_t length)
{
    size_t to_head = MIN(length, excerpt->limits.head - excerpt->head.length);
    buffer_add(&excerpt->head, bytes, to_head);
    buffer_add(&excerpt->tail, bytes + to_head, length - to_head);
    /* Trimming only at twice the limit moves each byte at most once. */
    if (excerpt->tail.length > 2 * excerpt->limits.tail)
        buffer_drop(&excerpt->tail, excerpt->tail.length - excerpt->limits.tail);
    excerpt->total += length;
}

/* The length of the partial line, or else the partial word, that starts at `cut` in `direction`. */
static size_t partial_length(const char *cut, ptrdiff_t direction, size_t length)
{
    for (const char *separator = "\n "; *separator; separator++)
        for (size_t i = 0; i < MIN(length, LONGEST_EDGE); i++)
            if (cut[direction * (ptrdiff_t)i] == *separator)
                return i;
    return 0;
}

void excerpt_text(const Excerpt *excerpt, Buffer *out)
{
    size_t first = excerpt->head.length, last = MIN(excerpt->tail.length, excerpt->limits.tail);
    const char *head = buffer_text(&excerpt->head);
    const char *end = buffer_text(&excerpt->tail) + excerpt->tail.length;
    bool is_cut = excerpt->total > first + last;
    if (is_cut) { /* half of a secret would not be detected */
        first -= first > 0 ? partial_length(head + first - 1, -1, first) : 0;
        last -= partial_length(end - last, 1, last);
    }
    buffer_add(out, head, first);
    if (is_cut)
        buffer_format(out, "\n[outlast: %llu bytes of output dropped here]\n",
                      excerpt->total - first - last);
    buffer_add(out, end - last, last);
}

void excerpt_clear(Excerpt *excerpt)
{
    buffer_free(&excerpt->head);
    buffer_free(&excerpt->tail);
    excerpt->total = 0;
}
