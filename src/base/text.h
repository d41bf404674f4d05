/* Text: matching a prefix, and turning bytes into UTF-8 that is safe to show. */
#ifndef OUTLAST_BASE_TEXT_H
#define OUTLAST_BASE_TEXT_H

#include "base/buffer.h"
#include "base/error.h"

#define TEXT_MARK "\xEF\xBB\xBF" /* the byte order mark */

/* The rest of `text`, if it begins with `prefix`. Otherwise NULL, as for a `text` of NULL. */
const char *text_after(const char *text, const char *prefix);

/* Adds `bytes` to `out`, with U+FFFD in place of each byte that is not valid UTF-8. */
void text_repair(Buffer *out, const char *bytes, size_t length);

/* The same, and safe for a terminal: colours are removed, and other controls are made visible. */
void text_plain(Buffer *out, const char *bytes, size_t length);

/* The same, and escaped for HTML or XML. An attribute also has its newlines and tabs escaped. */
void text_markup(Buffer *out, const char *bytes, size_t length, bool is_attribute);

/* As text_plain, on one line of at most `width` characters. */
void text_line(Buffer *out, const char *bytes, size_t length, size_t width);

/* Adds `bytes`, which are in iconv's `encoding`, to `out` as UTF-8. */
bool text_decode(Buffer *out, const char *bytes, size_t length, const char *encoding, Error *error);

#endif
