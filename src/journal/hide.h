/* Hiding the secrets in a record, or in any other JSON of outlast's. The result is still JSON: only
 * strings change, and they are searched after unescaping. Words that readers depend on, such as a
 * state, are kept even if a secret equals them. */
#ifndef OUTLAST_JOURNAL_HIDE_H
#define OUTLAST_JOURNAL_HIDE_H

#include "base/buffer.h"
#include "journal/aliases.h"

/* Adds the document to `out` and returns true, or returns false if nothing in it changes. Text that
 * is not JSON is masked as plain text.
 *
 * IDs get their `aliases`. If that is NULL, IDs and test files' paths stay as they are, since a
 * launch has hidden its IDs as they were collected. */
bool hide_json(const char *text, size_t length, Aliases *aliases, bool indented, Buffer *out);

#endif
