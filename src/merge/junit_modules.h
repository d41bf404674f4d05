/* From JUnit's dotted class names back to node IDs.
 *
 * pytest writes a/b.py::C::test as the class "a.b.C", which no longer says where the path ends, nor
 * which dots were slashes. So this tries the files that other sources name, then the disk, and only
 * then uses naming conventions. */
#ifndef OUTLAST_MERGE_JUNIT_MODULES_H
#define OUTLAST_MERGE_JUNIT_MODULES_H

#include "merge/junit_programs.h"

#include <stdbool.h>

/* The files that other sources name. A zeroed Modules has none. */
typedef struct Modules {
    struct Module *all;      /* an array */
    const char **unbalanced; /* an array of their IDs that only seem to have an added bracket */
    Programs programs;
} Modules;

/* A test case's attributes. */
typedef struct CaseName {
    const char *classname;
    const char *file;   /* or NULL */
    bool from_pytest;   /* `file` is where the function was defined, which can be another module */
    bool from_unittest; /* `file` is probably the full path */
    const char *folder; /* that the XML is in */
} CaseName;

/* These borrow the text. Call modules_sort after the last addition. Any thread can then resolve. */
void junit_modules_add(Modules *modules, const char *path);
void junit_modules_add_id(Modules *modules, const char *id);
void junit_modules_sort(Modules *modules);

/* Adds the path and the classes to `out`, with "::" between. */
void junit_modules_resolve(const Modules *modules, const CaseName *name, Buffer *out);

/* pytest 9.2 adds "]" to the end of any name that has a bracket, even "test_f32[2,3]_axis=0". */
bool junit_modules_has_added_bracket(const Modules *modules, const char *id);

void junit_modules_free(Modules *modules);

#endif
