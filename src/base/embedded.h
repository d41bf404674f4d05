/* The Lua modules, policies, kernels and pytest agent that are built into the binary. */
#ifndef OUTLAST_BASE_EMBEDDED_H
#define OUTLAST_BASE_EMBEDDED_H

typedef struct Embedded {
    const char *name; /* its path in the source tree, such as "policies/default.lua" */
    const char *text;
} Embedded;

/* Ends with an entry whose name is NULL. */
extern const Embedded embedded_files[];

/* The file's text, or NULL. */
const char *embedded_find(const char *name);

#endif
