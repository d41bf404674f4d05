#include "base/mask.h"

#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* So much of a value is no coincidence. */
enum { TELLING_LENGTH = 16 };

typedef struct MaskPattern {
    pcre2_code *code;
    pcre2_match_data *match;
} MaskPattern;

static bool report(int code, const char *what, Error *error)
{
    PCRE2_UCHAR cause[256];
    pcre2_get_error_message(code, cause, sizeof cause);
    return error_set(error, "a pattern to redact %s: %s", what, (const char *)cause);
}

void mask_add_value(Mask *mask, const char *bytes, size_t length)
{
    Buffer value = {0};
    if (length == 0)
        return;
    buffer_add(&value, bytes, length);
    arrput(mask->values, value);
}

bool mask_add_pattern(Mask *mask, const char *pattern, Error *error)
{
    int cause;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_MULTILINE,
                                     &cause, &offset, NULL);
    if (!code)
        return report(cause, "is bad", error);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    MaskPattern compiled = {code, memory_check(pcre2_match_data_create_from_pattern(code, NULL))};
    arrput(mask->patterns, compiled);
    return true;
}

static void hide(char *copy, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        copy[i] = copy[i] == '\n' ? '\n' : '*';
}

typedef struct Stretch {
    size_t from, to;
} Stretch;

/* Finds a telling piece of a value, which is at `offset` in it, with as much of the rest as is
 * there on either side. */
static void find_value(const Buffer *value, size_t offset, const char *text, size_t length,
                       Stretch **found)
{
    size_t telling = MIN(value->length, TELLING_LENGTH), to = 0;
    const char *piece = value->data + offset, *end = value->data + value->length;
    for (const char *hit; (hit = memmem(text + to, length - to, piece, telling));) {
        size_t from = (size_t)(hit - text);
        to = from + telling;
        for (const char *next = piece + telling; next < end && to < length && text[to] == *next;)
            to++, next++;
        for (const char *last = piece; last > value->data && from && text[from - 1] == last[-1];)
            from--, last--;
        arrput(*found, ((Stretch){from, to}));
    }
}

/* All are found before any is hidden: `copy` may be `text`, and two values can overlap. */
static void hide_values(const Mask *mask, const char *text, char *copy, size_t length)
{
    Stretch *found = NULL;
    for (size_t i = 0; i < arrlenu(mask->values); i++) {
        const Buffer *value = &mask->values[i];
        find_value(value, 0, text, length, &found);
        if (value->length > TELLING_LENGTH)
            find_value(value, value->length - TELLING_LENGTH, text, length, &found);
    }
    for (size_t i = 0; i < arrlenu(found); i++)
        hide(copy, found[i].from, found[i].to);
    arrfree(found);
}

static bool hide_matches(const MaskPattern *pattern, const char *text, char *copy, size_t length,
                         Error *error)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(pattern->match);
    for (size_t from = 0; from < length; from = MAX(bounds[1], from + 1)) {
        int found = pcre2_match(pattern->code, (PCRE2_SPTR)text, length, from, PCRE2_NOTEMPTY,
                                pattern->match, NULL);
        if (found < 0)
            return found == PCRE2_ERROR_NOMATCH || report(found, "could not be matched", error);
        hide(copy, bounds[0], bounds[1]);
    }
    return true;
}

bool mask_apply(const Mask *mask, const char *text, char *copy, size_t length, Error *error)
{
    hide_values(mask, text, copy, length);
    for (size_t i = 0; i < arrlenu(mask->patterns); i++)
        if (!hide_matches(&mask->patterns[i], text, copy, length, error))
            return false;
    return true;
}

void mask_values(const Mask *mask, char *text, size_t length)
{
    if (mask && text)
        hide_values(mask, text, text, length);
}

bool mask_file(const Mask *mask, const char *path, Error *error)
{
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    struct stat status = {0};
    bool ok = descriptor >= 0 && fstat(descriptor, &status) == 0;
    size_t length = (size_t)status.st_size;
    if (ok && length > 0) {
        char *bytes = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        ok = bytes != MAP_FAILED;
        if (ok) {
            mask_values(mask, bytes, length);
            munmap(bytes, length);
        }
    }
    if (!ok)
        error_system(error, "hide the secrets in", path);
    file_close(&descriptor);
    return ok;
}

void mask_free(Mask *mask)
{
    for (size_t i = 0; i < arrlenu(mask->values); i++)
        buffer_free(&mask->values[i]);
    for (size_t i = 0; i < arrlenu(mask->patterns); i++) {
        pcre2_match_data_free(mask->patterns[i].match);
        pcre2_code_free(mask->patterns[i].code);
    }
    arrfree(mask->values);
    arrfree(mask->patterns);
}
