/* Reading JSON Lines of results. No line depends on another, so many threads can share one file. */
#ifndef OUTLAST_MERGE_JSON_LINES_H
#define OUTLAST_MERGE_JSON_LINES_H

#include "journal/parser.h"
#include "merge/entries.h"
#include "merge/source.h"

/* Whether the result that was just parsed can be merged. Fills in its optional fields. */
bool json_lines_check(Parser *parser, Error *error);

/* Gives `take` the lines of an open source until none is left, or a line is invalid. */
void json_lines_read(Source *source, EntrySink *take, void *context);

#endif
