#include "base/excerpt.h"

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

void excerpt_add(Excerpt *excerpt, const char *bytes, size_t length)
{
    size_t to_head = least(length, excerpt->limits.head - excerpt->head.length);
    buffer_add(&excerpt->head, bytes, to_head);
    buffer_add(&excerpt->tail, bytes + to_head, length - to_head);
    /* Trimming only at twice the limit moves each byte at most once. */
    if (excerpt->tail.length > 2 * excerpt->limits.tail)
        buffer_drop(&excerpt->tail, excerpt->tail.length - excerpt->limits.tail);
    excerpt->total += length;
}

void excerpt_text(const Excerpt *excerpt, Buffer *out)
{
    size_t kept = least(excerpt->tail.length, excerpt->limits.tail);
    unsigned long long dropped = excerpt->total - excerpt->head.length - kept;
    buffer_add(out, excerpt->head.data, excerpt->head.length);
    if (dropped > 0)
        buffer_format(out, "\n[outlast: %llu bytes of output dropped here]\n", dropped);
    buffer_add(out, buffer_text(&excerpt->tail) + excerpt->tail.length - kept, kept);
}

void excerpt_clear(Excerpt *excerpt)
{
    buffer_free(&excerpt->head);
    buffer_free(&excerpt->tail);
    excerpt->total = 0;
}
