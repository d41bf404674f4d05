/* Reading JUnit XML. docs/formats.md says how the XML of each tool maps to nodes and states. */
#ifndef OUTLAST_MERGE_JUNIT_H
#define OUTLAST_MERGE_JUNIT_H

#include "merge/junit_modules.h"
#include "merge/source.h"

/* Reads an open source into an empty table. */
bool junit_read(Table *table, Source *source, const Modules *modules, Error *error);

#endif
