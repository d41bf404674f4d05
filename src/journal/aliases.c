#include "journal/aliases.h"

#include "base/secrets.h"

#include <string.h>

static const char STARS[] = "****";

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
           (memchr(text, '*', length) && memmem(text, length, STARS, strlen(STARS))) ||
           (aliases->extra && mask_may_hide(aliases->extra, text, length));
}

/* Returns its position in `taken`. */
static size_t take_alias(Aliases *aliases, const char *hidden)
{
    if (!aliases->taken)
        memory_new_map(&aliases->taken);
    Buffer alias = {0};
    buffer_add_text(&alias, hidden);
    while (shgetp_null(aliases->taken, alias.data)) {
        buffer_clear(&alias);
        buffer_format(&alias, "%s~%zu", hidden, ++shgetp(aliases->taken, hidden)->value);
    }
    shput(aliases->taken, alias.data, 1);
    buffer_free(&alias);
    return shlenu(aliases->taken) - 1;
}

const char *aliases_of(Aliases *aliases, const char *id)
{
    size_t length = strlen(id);
    if (!aliases_may_change(aliases, id, length))
        return id;
    const Position *known = aliases->ids ? shgetp_null(aliases->ids, id) : NULL;
    if (known)
        return aliases->taken[known->value].key;

    const char *separator = strstr(id, "::");
    size_t kept = !aliases->keeps_paths ? 0 : separator ? (size_t)(separator - id) : length;
    char *hidden = memory_copy(id);
    aliases_hide(aliases, id + kept, hidden + kept, length - kept);
    if (strcmp(hidden, id) != 0 || strstr(id, STARS)) {
        if (!aliases->ids)
            memory_new_map(&aliases->ids);
        size_t position = take_alias(aliases, hidden);
        shput(aliases->ids, id, position);
        id = aliases->taken[position].key;
    }
    free(hidden);
    return id;
}

void aliases_free(Aliases *aliases)
{
    shfree(aliases->ids);
    shfree(aliases->taken);
}
