/* From JUnit's dotted class names back to node IDs.
 *
 * pytest writes a/b.py::C::test as the class "a.b.C", which no longer says where the path ends, nor
 * which dots were slashes. So this asks the files that other sources name, then the disk, and only
 * then goes by how people name things. */
#ifndef OUTLAST_MERGE_MODULES_H
#define OUTLAST_MERGE_MODULES_H

#include "base/buffer.h"

#include <stdbool.h>

/* The files that other sources name. A zeroed Modules has none. */
typedef struct Modules {
    struct Module *all; /* an array */
} Modules;

/* A test case's attributes. */
typedef struct CaseName {
    const char *classname;
    const char *file;   /* or NULL */
    bool from_pytest;   /* `file` is where the function was defined, which can be another module */
    const char *folder; /* that the XML is in */
} CaseName;

/* Borrows `path`. Call modules_sort after the last; any thread can then resolve. */
void modules_add(Modules *modules, const char *path);
void modules_sort(Modules *modules);

/* Adds the path and the classes to `out`, with "::" between. */
void modules_resolve(const Modules *modules, const CaseName *name, Buffer *out);

void modules_free(Modules *modules);

#endif
