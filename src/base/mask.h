/* Finding values and patterns in text, and putting asterisks in their place, byte for byte. The
 * text keeps its length and its lines, so a file's size is known before it is read, and a core dump
 * is still valid afterwards. secrets.h says what to look for.
 *
 * One pass over the text looks for all values, and for the words that the patterns need. Any thread
 * can apply a mask while none adds to it. A zeroed Mask hides nothing. */
#ifndef OUTLAST_BASE_MASK_H
#define OUTLAST_BASE_MASK_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* A caller that masks in pieces must overlap them by this much: the longest secret to be found. */
enum { MASK_REACH = 16 << 10 };

typedef struct Mask {
    struct MaskWord *words; /* these two are arrays */
    struct MaskPattern *patterns;
    uint32_t *first_word; /* by a hash of three bytes: a position in `words` plus one, or 0 */
} Mask;

typedef enum MaskPlace {
    MASK_ANYWHERE,
    MASK_AS_WORD, /* not as a part of a longer name, a path or a number */
} MaskPlace;

/* A long value is hidden even where only its beginning or its end appears, as in a cut line. A
 * value of under three bytes is ignored. */
void mask_add_value(Mask *mask, const char *bytes, size_t length, MaskPlace place);

/* What a PCRE2 pattern matches is hidden, from its \K on if it has one. */
bool mask_add_pattern(Mask *mask, const char *pattern, Error *error);

/* The same for a valid pattern that can match only in text that has one of `words`, in any letter
 * case. The words have three bytes or more, and are separated by spaces. Both strings are borrowed.
 * The pattern is compiled when it is first needed. A mask takes 64 patterns of this kind, before
 * any other. */
void mask_add_keyword_pattern(Mask *mask, const char *words, const char *pattern);

/* Looks in `text`, and hides what it finds at the same places in `copy`, which can be `text`. If a
 * pattern is too costly to match, it hides the rest of the text and fails. */
bool mask_apply(const Mask *mask, const char *text, char *copy, size_t length, Error *error);

/* Hides only the values, in place: for binary data. */
void mask_values(const Mask *mask, char *bytes, size_t length);

/* A quick test. If it is false, the mask hides nothing in the text. */
bool mask_may_hide(const Mask *mask, const char *text, size_t length);

void mask_free(Mask *mask);

#endif
