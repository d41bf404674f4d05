/* The probe's kernels as machine code, from hiprtc or from a cache. They are compiled at run time
 * so that a GPU newer than this binary works. An architecture that hiprtc does not know can kill
 * the process. */
#ifndef OUTLAST_GPU_COMPILE_H
#define OUTLAST_GPU_COMPILE_H

#include "base/buffer.h"
#include "gpu/hip.h"

typedef struct Compilation {
    const Hip *hip;
    int version;        /* HIP's */
    const char *target; /* "gfx942:sramecc+:xnack-" */
    const char *cache;  /* a folder, which need not exist or be writable */
} Compilation;

/* Adds the code object to `code`, if the cache has it undamaged. */
bool compile_load_cached(const Compilation *compilation, Buffer *code);

/* Adds the code object to `code`, and keeps a copy in the cache if it can. */
bool compile_and_cache(const Compilation *compilation, Buffer *code, Error *error);

#endif
