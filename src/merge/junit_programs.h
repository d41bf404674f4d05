/* From the cases in GoogleTest's and Catch2's XML to the IDs that a run gave them. Neither format
 * has a program's path, so this needs a run among the other sources. */
#ifndef OUTLAST_MERGE_JUNIT_PROGRAMS_H
#define OUTLAST_MERGE_JUNIT_PROGRAMS_H

#include "merge/table.h"

/* A zeroed Programs has none. Once they are all added, any thread can search. */
typedef struct Programs {
    const char **paths; /* an array, which borrows from the tables */
    Nodes cases;
} Programs;

/* Adds the suites that are from a run, and are not Python files. */
void junit_programs_add(Programs *programs, const Table *table);

/* The one program that has this case and this file name or, failing that, either of them. NULL if
 * there is none, or several. `name` can be NULL. */
const char *junit_programs_find(const Programs *programs, const char *file_name, const char *name);

bool junit_programs_has(const Programs *programs, const char *id);

void junit_programs_free(Programs *programs);

#endif
