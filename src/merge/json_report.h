/* Reading the file that the plugin pytest-json-report writes. docs/formats.md says how it maps to
 * states. */
#ifndef OUTLAST_MERGE_JSON_REPORT_H
#define OUTLAST_MERGE_JSON_REPORT_H

#include "merge/source.h"

/* Reads an open source into an empty table. */
bool json_report_read(Table *table, Source *source, Error *error);

#endif
