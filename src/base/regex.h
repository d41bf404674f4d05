/* Regular expressions: PCRE2, on bytes. ^ and $ match at every line. */
#ifndef OUTLAST_BASE_REGEX_H
#define OUTLAST_BASE_REGEX_H

#include "base/buffer.h"
#include "base/error.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct Regex {
    pcre2_code *code;
    pcre2_match_data *match;
} Regex;

/* Byte offsets. Both are SIZE_MAX if there is no match. */
typedef struct Match {
    size_t start, end;
} Match;

bool regex_compile(Regex *regex, const char *pattern, size_t length, Error *error);

/* Fails only at one of PCRE2's limits. */
bool regex_find(const Regex *regex, const char *text, size_t length, Match *found, Error *error);

/* Replaces each match within `text`. */
bool regex_replace(const Regex *regex, Buffer *text, const char *replacement, Error *error);

/* It can be zeroed. */
void regex_free(Regex *regex);

#endif
