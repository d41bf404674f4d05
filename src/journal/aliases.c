#include "journal/aliases.h"

#include "base/digest.h"
#include "base/secrets.h"

#include <string.h>

enum { DIGITS = 8 };

void aliases_hide(const Aliases *aliases, const char *text, char *copy, size_t length)
{
    Error all_hidden;
    mask_apply(secrets_mask(), text, copy, length, &all_hidden);
    if (aliases->extra)
        mask_apply(aliases->extra, text, copy, length, &all_hidden);
}

bool aliases_may_change(const Aliases *aliases, const char *text, size_t length)
{
    return mask_may_hide(secrets_mask(), text, length) ||
           (aliases->extra && mask_may_hide(aliases->extra, text, length));
}

static bool is_alias(const char *id)
{
    const char *tilde = strrchr(id, '~');
    return tilde && strchr(id, '*') && strlen(tilde + 1) == DIGITS &&
           strspn(tilde + 1, "0123456789abcdef") == DIGITS;
}

uint32_t aliases_hash(const char *id)
{
    size_t length = strlen(id);
    char digits[DIGITS + 1] = "";
    memcpy(digits, is_alias(id) ? id + length - DIGITS : digest_of(id, length).text, DIGITS);
    return (uint32_t)strtoul(digits, NULL, 16);
}

const char *aliases_of(Aliases *aliases, const char *id)
{
    size_t length = strlen(id);
    if (!aliases_may_change(aliases, id, length))
        return id;
    const char *separator = strstr(id, "::");
    size_t from = !aliases->keeps_paths ? 0 : separator ? (size_t)(separator - id) : length;
    size_t to = is_alias(id) && from < length ? length - DIGITS - 1 : length;
    Buffer alias = {0};
    buffer_add_text(&alias, id);
    aliases_hide(aliases, id + from, alias.data + from, to - from);
    if (strcmp(alias.data, id) != 0) {
        if (separator && to == length) /* a file's own ID must stay the same as its path */
            buffer_format(&alias, "~%.*s", DIGITS, digest_of(id, length).text);
        if (!aliases->given)
            memory_new_map(&aliases->given);
        shput(aliases->given, alias.data, 0);
        id = shgetp(aliases->given, alias.data)->key;
    }
    buffer_free(&alias);
    return id;
}

void aliases_free(Aliases *aliases)
{
    shfree(aliases->given);
}
