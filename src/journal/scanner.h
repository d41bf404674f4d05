/* The quick way to parse a record, for the plain lines that nearly all are. Merging is bound by
 * parsing, and docs/performance.md has what the libraries make of it.
 *
 * It takes a flat object whose strings are ASCII with no \u escape, and whose known fields have
 * their right types. It declines anything else, valid or not, and the parser then asks yajl. What
 * it takes, it must read exactly as yajl would: tests/fuzz/scanner.c holds it to that. */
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
 * `length` bytes there. Both are spoilt if it declines. */
bool scanner_read(char *text, size_t length, Guesses *guesses, Record *record);

#endif
