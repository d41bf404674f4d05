#include "base/regex.h"

#include "base/memory.h"

#include <stdint.h>

static bool fail(Error *error, const char *context, const char *pattern, int code)
{
    PCRE2_UCHAR cause[256];
    pcre2_get_error_message(code, cause, sizeof cause);
    return pattern ? error_set(error, "%s '%s': %s", context, pattern, (const char *)cause)
                   : error_set(error, "%s: %s", context, (const char *)cause);
}

bool regex_compile(Regex *regex, const char *pattern, size_t length, Error *error)
{
    int code;
    PCRE2_SIZE offset;
    regex->code = pcre2_compile((PCRE2_SPTR)pattern, length, PCRE2_MULTILINE, &code, &offset, NULL);
    if (!regex->code)
        return fail(error, "bad regular expression", pattern, code);
    regex->match = memory_check(pcre2_match_data_create_from_pattern(regex->code, NULL));
    return true;
}

bool regex_find(const Regex *regex, const char *text, size_t length, Match *found, Error *error)
{
    int status = pcre2_match(regex->code, (PCRE2_SPTR)text, length, 0, 0, regex->match, NULL);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(regex->match);
    *found = status < 0 ? (Match){SIZE_MAX, SIZE_MAX} : (Match){bounds[0], bounds[1]};
    return status >= 0 || status == PCRE2_ERROR_NOMATCH ||
           fail(error, "a regular expression could not be matched", NULL, status);
}

bool regex_replace(const Regex *regex, Buffer *text, const char *replacement, Error *error)
{
    PCRE2_UCHAR *out = NULL;
    PCRE2_SIZE size = text->length + 1; /* if that is too small, the call says what is needed */
    int status;
    do {
        out = memory_resize(out, size);
        status = pcre2_substitute(regex->code, (PCRE2_SPTR)buffer_text(text), text->length, 0,
                                  PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH, NULL,
                                  NULL, (PCRE2_SPTR)replacement, PCRE2_ZERO_TERMINATED, out, &size);
    } while (status == PCRE2_ERROR_NOMEMORY);
    if (status > 0) {
        buffer_clear(text);
        buffer_add(text, out, size);
    }
    free(out);
    return status >= 0 || fail(error, "a regular expression could not be replaced", NULL, status);
}

void regex_free(Regex *regex)
{
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
    *regex = (Regex){0};
}
