/* From a line of JSON to a Record. Fields that are unknown, or of another type, are skipped. */
#ifndef OUTLAST_JOURNAL_PARSER_H
#define OUTLAST_JOURNAL_PARSER_H

#include "base/error.h"
#include "journal/scanner.h"

/* A zeroed Parser is ready for use. It owns what its record points to, until the next line. */
typedef struct Parser {
    Record record;
    char *strings;        /* an array, made large enough before each line so that it never moves */
    uint64_t mistyped[2]; /* a bit for each of record_fields that was skipped for its type */
    const Field *field;   /* whose value is being read, or NULL */
    int depth;
    Guesses guesses;
} Parser;

/* Parses `length` bytes at `line` into `parser->record`. */
bool parser_read(Parser *parser, const char *line, size_t length, Error *error);

/* The same without the scanner, for testing the scanner against. */
bool parser_read_slowly(Parser *parser, const char *line, size_t length, Error *error);

static inline bool parser_has_mistyped(const Parser *parser)
{
    return parser->mistyped[0] || parser->mistyped[1];
}

bool parser_is_mistyped(const Parser *parser, const Field *field);

void parser_free(Parser *parser);

#endif
