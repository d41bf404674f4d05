#include "base/embedded.h"

#include <string.h>

/* The Makefile writes embedded.inc, with one EMBED(symbol, name, path) for each file. */
#define EMBED(symbol, name, path)                                                                  \
    __attribute__((visibility("hidden"))) extern const char(symbol)[], symbol##_end[];             \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n" #symbol                    \
            "_end: .byte 0\n.popsection");
#include "embedded.inc"
#undef EMBED

const Embedded embedded_files[] = {
#define EMBED(symbol, name, path) {name, symbol, symbol##_end},
#include "embedded.inc"
    {NULL, NULL, NULL},
};

const Embedded *embedded_get(const char *name)
{
    for (const Embedded *file = embedded_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

const char *embedded_find(const char *name)
{
    const Embedded *file = embedded_get(name);
    return file ? file->text : NULL;
}
