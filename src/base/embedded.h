/* The Lua modules, policies, kernels, pytest agent and preloaded library that are built into the
 * binary. */
#ifndef OUTLAST_BASE_EMBEDDED_H
#define OUTLAST_BASE_EMBEDDED_H

typedef struct Embedded {
    const char *name;       /* its path in the source tree, such as "policies/default.lua" */
    const char *text, *end; /* a NUL is at `end` */
} Embedded;

/* Ends with an entry whose name is NULL. */
extern const Embedded embedded_files[];

/* The file, or its text; or NULL. */
const Embedded *embedded_get(const char *name);
const char *embedded_find(const char *name);

#endif
