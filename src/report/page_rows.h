/* The rows of the HTML report's list of tests. Most tests differ only in their names and durations,
 * so the rest of a row is a *kind*, which is described once. */
#ifndef OUTLAST_REPORT_PAGE_ROWS_H
#define OUTLAST_REPORT_PAGE_ROWS_H

#include "merge/table.h"

/* Replaces `out` with a text that is equal for results of one kind. */
void page_rows_key(const Node *node, Buffer *out);

/* Adds a row to a flat JSON array that is safe inside a <script>. Its name is the ID after the
 * suite, and is given as the number of bytes that it shares with `previous`, and the rest.
 * `output` can be NULL. */
void page_rows_write(const Node *node, const Node *previous, long kind, const char *output,
                     Buffer *out);

#endif
