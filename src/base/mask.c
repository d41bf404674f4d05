#include "base/mask.h"

#include "base/memory.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    UNIQUE_LENGTH = 16, /* a match of this length is not a coincidence */
    HASHED_BYTES = 3,
    HASH_BITS = 14,
};

/* Bytes to look for: a piece of a value, or a word that a pattern needs. */
typedef struct MaskWord {
    char *whole; /* the value or the word */
    size_t whole_length;
    size_t offset, length; /* of the piece */
    MaskPlace place;
    uint64_t pattern; /* its bit, or 0 for a value */
    uint32_t next;    /* with the same hash: as in Mask.first_word */
} MaskWord;

typedef struct MaskPattern {
    const char *source; /* of a keyword pattern; NULL if it is always tried */
    pcre2_code *code;
} MaskPattern;

typedef struct Range {
    size_t from, to;
} Range;

/* The same for both letter cases. */
static inline uint32_t hash_at(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    uint32_t three = (bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16) | 0x202020;
    return three * UINT32_C(2654435761) >> (32 - HASH_BITS);
}

static void add_word(Mask *mask, const char *whole, MaskWord word)
{
    if (!mask->first_word)
        mask->first_word = memory_zeroed(sizeof *mask->first_word << HASH_BITS);
    uint32_t *first = &mask->first_word[hash_at(whole + word.offset)];
    for (uint32_t at = *first; at > 0; at = mask->words[at - 1].next) {
        const MaskWord *other = &mask->words[at - 1];
        if (other->whole_length == word.whole_length && other->offset == word.offset &&
            other->place == word.place && other->pattern == word.pattern &&
            memcmp(other->whole, whole, word.whole_length) == 0)
            return;
    }
    word.whole = memcpy(memory_zeroed(word.whole_length + 1), whole, word.whole_length);
    word.next = *first;
    arrput(mask->words, word);
    *first = (uint32_t)arrlenu(mask->words);
}

void mask_add_value(Mask *mask, const char *bytes, size_t length, MaskPlace place)
{
    if (length < HASHED_BYTES)
        return;
    MaskWord word = {.whole_length = length, .length = MIN(length, UNIQUE_LENGTH), .place = place};
    add_word(mask, bytes, word);
    word.offset = length - word.length;
    add_word(mask, bytes, word);
}

static bool report(int code, const char *what, Error *error)
{
    PCRE2_UCHAR cause[256];
    pcre2_get_error_message(code, cause, sizeof cause);
    return error_set(error, "a pattern to redact %s: %s", what, (const char *)cause);
}

static pcre2_code *compile(const char *pattern, int *cause)
{
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_MULTILINE,
                                     cause, &offset, NULL);
    if (code)
        pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    return code;
}

bool mask_add_pattern(Mask *mask, const char *pattern, Error *error)
{
    int cause;
    pcre2_code *code = compile(pattern, &cause);
    if (!code)
        return report(cause, "is invalid", error);
    arrput(mask->patterns, ((MaskPattern){.code = code}));
    return true;
}

void mask_add_keyword_pattern(Mask *mask, const char *words, const char *pattern)
{
    uint64_t bit = UINT64_C(1) << arrlenu(mask->patterns);
    arrput(mask->patterns, ((MaskPattern){.source = pattern}));
    for (const char *word = words; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        add_word(mask, word, (MaskWord){.whole_length = length, .length = length, .pattern = bit});
        word += length;
    }
}

static bool is_in_name(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '/';
}

/* The n of an escaped line end, or the m that ends a colour, is not part of a name. */
static bool begins_word(const char *text, size_t at)
{
    if (at < 2)
        return at == 0 || !is_in_name(text[0]);
    char last = text[at - 1], before = text[at - 2];
    if (last == '.')
        return !is_in_name(before);
    return !is_in_name(last) || before == '\\' || (last == 'm' && isdigit((unsigned char)before));
}

static bool ends_word(const char *text, size_t length, size_t at)
{
    at += at < length && text[at] == '.';
    return at == length || !is_in_name(text[at]);
}

static void add_range(Range **found, size_t from, size_t to)
{
    Range *last = arrlenu(*found) > 0 ? &arrlast(*found) : NULL;
    if (last && from <= last->to && to >= last->from)
        *last = (Range){MIN(from, last->from), MAX(to, last->to)};
    else
        arrput(*found, ((Range){from, to}));
}

/* A piece of a value is at `from`. Extends the match in both directions as far as the value
 * matches. */
static void add_value(const MaskWord *word, const char *text, size_t length, size_t from,
                      Range **found)
{
    size_t to = from + word->length;
    for (size_t next = word->offset + word->length;
         next < word->whole_length && to < length && text[to] == word->whole[next];)
        to++, next++;
    for (size_t last = word->offset;
         last > 0 && from > 0 && text[from - 1] == word->whole[last - 1];)
        from--, last--;
    if (word->place == MASK_ANYWHERE || (begins_word(text, from) && ends_word(text, length, to)))
        add_range(found, from, to);
}

/* Adds the values to the array `*found`, and returns a bit for each keyword pattern that may
 * match. */
static uint64_t scan(const Mask *mask, const char *text, size_t length, Range **found)
{
    uint64_t keyword_patterns = 0;
    const uint32_t *first_word = mask->first_word;
    for (size_t at = 0; first_word && at + HASHED_BYTES <= length; at++) {
        for (uint32_t next = first_word[hash_at(text + at)]; __builtin_expect(next > 0, 0);) {
            const MaskWord *word = &mask->words[next - 1];
            next = word->next;
            if (word->length > length - at || (word->pattern & keyword_patterns))
                continue;
            if (word->pattern && strncasecmp(text + at, word->whole, word->length) == 0)
                keyword_patterns |= word->pattern;
            if (!word->pattern && memcmp(text + at, word->whole + word->offset, word->length) == 0)
                add_value(word, text, length, at, found);
        }
    }
    return keyword_patterns;
}

static const pcre2_code *code_of(MaskPattern *pattern)
{
    static pthread_mutex_t compiling = PTHREAD_MUTEX_INITIALIZER;
    int cause;
    pthread_mutex_lock(&compiling);
    if (!pattern->code)
        pattern->code = memory_check(compile(pattern->source, &cause));
    pthread_mutex_unlock(&compiling);
    return pattern->code;
}

static bool add_matches(const pcre2_code *code, const char *text, size_t length, Range **found,
                        Error *error)
{
    pcre2_match_data *match = memory_check(pcre2_match_data_create_from_pattern(code, NULL));
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(match);
    int result = PCRE2_ERROR_NOMATCH;
    size_t from = 0;
    for (; from < length; from = MAX(bounds[1], from + 1)) {
        result = pcre2_match(code, (PCRE2_SPTR)text, length, from, PCRE2_NOTEMPTY, match, NULL);
        if (result < 0)
            break;
        add_range(found, bounds[0], bounds[1]);
    }
    pcre2_match_data_free(match);
    if (result >= 0 || result == PCRE2_ERROR_NOMATCH)
        return true;
    add_range(found, from, length);
    return report(result, "could not be matched", error);
}

/* Frees the array. All ranges are found before any is hidden, since two secrets can overlap. */
static void hide(Range *found, char *copy)
{
    for (size_t i = 0; i < arrlenu(found); i++)
        for (size_t at = found[i].from; at < found[i].to; at++)
            if (copy[at] != '\n' && copy[at] != '*')
                copy[at] = '*';
    arrfree(found);
}

bool mask_apply(const Mask *mask, const char *text, char *copy, size_t length, Error *error)
{
    Range *found = NULL;
    uint64_t keyword_patterns = scan(mask, text, length, &found);
    bool ok = true;
    for (size_t i = 0; i < arrlenu(mask->patterns); i++)
        if (!mask->patterns[i].source || (keyword_patterns >> i & 1))
            ok = add_matches(code_of(&mask->patterns[i]), text, length, &found, error) && ok;
    hide(found, copy);
    return ok;
}

void mask_values(const Mask *mask, char *bytes, size_t length)
{
    Range *found = NULL;
    scan(mask, bytes, length, &found);
    hide(found, bytes);
}

bool mask_may_hide(const Mask *mask, const char *text, size_t length)
{
    Range *found = NULL;
    bool may = scan(mask, text, length, &found) != 0 || found ||
               (arrlenu(mask->patterns) > 0 && !arrlast(mask->patterns).source);
    arrfree(found);
    return may;
}

void mask_free(Mask *mask)
{
    for (size_t i = 0; i < arrlenu(mask->words); i++)
        free(mask->words[i].whole);
    for (size_t i = 0; i < arrlenu(mask->patterns); i++)
        pcre2_code_free(mask->patterns[i].code);
    arrfree(mask->words);
    arrfree(mask->patterns);
    free(mask->first_word);
    *mask = (Mask){0};
}
