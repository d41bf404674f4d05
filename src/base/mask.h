/* Hiding secrets behind asterisks, byte for byte. Nothing changes its length or its lines, so a
 * file's size is known before it is read, and a core dump is still one afterwards.
 *
 * A zeroed Mask hides nothing; whoever holds one calls mask_free. */
#ifndef OUTLAST_BASE_MASK_H
#define OUTLAST_BASE_MASK_H

#include "base/buffer.h"
#include "base/error.h"

/* Whoever works in pieces must let them overlap by this much: the longest secret to be found. */
enum { MASK_REACH = 16 << 10 };

typedef struct Mask {
    Buffer *values; /* these two are arrays */
    struct MaskPattern *patterns;
} Mask;

/* A long value is hidden even where only its beginning or its end stands, as in a cut line. */
void mask_add_value(Mask *mask, const char *bytes, size_t length);

/* What a PCRE2 pattern matches is hidden, from its \K on if it has one. */
bool mask_add_pattern(Mask *mask, const char *pattern, Error *error);

/* Looks for the secrets in `text`, and hides them at the same places in `copy`. Fails only if a
 * pattern is too costly to match. */
bool mask_apply(const Mask *mask, const char *text, char *copy, size_t length, Error *error);

/* Hides the values alone, in place. Either pointer can be NULL. */
void mask_values(const Mask *mask, char *text, size_t length);

/* The same in a file, of any size. */
bool mask_file(const Mask *mask, const char *path, Error *error);

void mask_free(Mask *mask);

#endif
