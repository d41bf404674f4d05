/* A fast parser for the simple lines that nearly all records are. Parsing limits the speed of a
 * merge, and docs/performance.md compares the libraries. It accepts a flat object whose strings are
 * ASCII with no \u escape, and whose known fields have the right types. It declines anything else,
 * valid or not, and the parser then uses yajl. It must read what it accepts exactly as yajl would:
 * tests/fuzz/scanner.c checks that. */
#ifndef OUTLAST_JOURNAL_SCANNER_H
#define OUTLAST_JOURNAL_SCANNER_H

#include "journal/record.h"

#include <stdint.h>

enum { SCANNER_PADDING = 16 };

/* The lines of a file have their keys in one order, so each key is first guessed from the last
 * line's. A zeroed Guesses is ready for use. */
typedef struct Guesses {
    uint8_t fields[16]; /* by the key's position in the line, its position in record_fields */
} Guesses;

/* Fills in an empty `record`, with strings that point into `text`. SCANNER_PADDING NULs follow the
 * `length` bytes there. If the scanner declines, both `text` and `record` are invalid. */
bool scanner_read(char *text, size_t length, Guesses *guesses, Record *record);

#endif
