/* Reading the file that the plugin pytest-json-report writes. docs/formats.md says how it maps to
 * states. */
#ifndef OUTLAST_MERGE_JSON_REPORT_H
#define OUTLAST_MERGE_JSON_REPORT_H

#include "merge/source.h"

/* Whether a text begins like such a file: with a key that it has, and a result does not. */
bool json_report_begins(const char *text);

/* Reads an open source into an empty table. */
bool json_report_read(Table *table, Source *source, Error *error);

#endif
