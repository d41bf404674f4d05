/* What stands for each ID that has a secret in it. Two tests must not become one, so the second ID
 * to look the same ends in ~2. A zeroed Aliases is empty. */
#ifndef OUTLAST_JOURNAL_ALIASES_H
#define OUTLAST_JOURNAL_ALIASES_H

#include "base/mask.h"
#include "base/memory.h"

typedef struct Aliases {
    const Mask *extra; /* borrowed: applied on top of the process's mask. It can be NULL */
    bool keeps_paths;  /* only what follows an ID's path is hidden */
    Position *ids;     /* those with asterisks, to their positions in `taken` */
    Position *taken;   /* the aliases, each with the number of IDs that look like it */
} Aliases;

/* `id` itself, or a string that lasts as long as `aliases`. */
const char *aliases_of(Aliases *aliases, const char *id);

/* Hides the secrets in `text`, at the same places in `copy`, which must be another buffer. */
void aliases_hide(const Aliases *aliases, const char *text, char *copy, size_t length);

/* A quick test. If it is false, the text has no secret, and no ID that looks like an alias. */
bool aliases_may_change(const Aliases *aliases, const char *text, size_t length);

void aliases_free(Aliases *aliases);

#endif
