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

/* So much of a value's beginning is no coincidence. */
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

static void hide_value(const Buffer *value, const char *text, char *copy, size_t length)
{
    size_t telling = MIN(value->length, TELLING_LENGTH), to = 0;
    for (const char *found; (found = memmem(text + to, length - to, value->data, telling));) {
        size_t from = (size_t)(found - text);
        to = from + telling;
        while (to < length && to - from < value->length && text[to] == value->data[to - from])
            to++;
        hide(copy, from, to);
    }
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
    for (size_t i = 0; i < arrlenu(mask->values); i++)
        hide_value(&mask->values[i], text, copy, length);
    for (size_t i = 0; i < arrlenu(mask->patterns); i++)
        if (!hide_matches(&mask->patterns[i], text, copy, length, error))
            return false;
    return true;
}

void mask_values(const Mask *mask, char *text, size_t length)
{
    for (size_t i = 0; mask && text && i < arrlenu(mask->values); i++)
        hide_value(&mask->values[i], text, text, length);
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
