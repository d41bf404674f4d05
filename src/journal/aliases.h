/* An alias replaces an ID that has a secret in it. It is the ID with asterisks, a tilde, and the
 * first eight digits of the ID's SHA-256. So two tests never get the same ID, in any order and in
 * any run. A zeroed Aliases is empty. */
#ifndef OUTLAST_JOURNAL_ALIASES_H
#define OUTLAST_JOURNAL_ALIASES_H

#include "base/mask.h"
#include "base/memory.h"

#include <stdint.h>

typedef struct Aliases {
    const Mask *extra; /* borrowed: applied on top of the process's mask. It can be NULL */
    bool keeps_paths;  /* only what follows an ID's path is hidden */
    Position *given;   /* the aliases, as its keys */
} Aliases;

/* `id` itself, or a string that lasts as long as `aliases`. An alias keeps its digits. */
const char *aliases_of(Aliases *aliases, const char *id);

/* The first 32 bits of the SHA-256 of a test's real ID. `id` can be its alias. */
uint32_t aliases_hash(const char *id);

/* Hides the secrets in `text`, at the same places in `copy`, which must be another buffer. */
void aliases_hide(const Aliases *aliases, const char *text, char *copy, size_t length);

/* A quick test. If it is false, the text has no secret. */
bool aliases_may_change(const Aliases *aliases, const char *text, size_t length);

void aliases_free(Aliases *aliases);

#endif
