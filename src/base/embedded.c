#include "base/embedded.h"

#include <string.h>

/* The Makefile writes embedded.inc, with one EMBED(symbol, name, path) for each file. */
#define EMBED(symbol, name, path)                                                                  \
    extern const char(symbol)[] __attribute__((visibility("hidden")));                             \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection");
#include "embedded.inc"
#undef EMBED

const Embedded embedded_files[] = {
#define EMBED(symbol, name, path) {name, symbol},
#include "embedded.inc"
    {NULL, NULL},
};

const char *embedded_find(const char *name)
{
    for (const Embedded *file = embedded_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file->text;
    return NULL;
}
