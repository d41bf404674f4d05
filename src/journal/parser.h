/* From a line of JSON to a Record. Fields that are unknown, or of another type, are skipped. */
#ifndef OUTLAST_JOURNAL_PARSER_H
#define OUTLAST_JOURNAL_PARSER_H

#include "base/error.h"
#include "journal/record.h"

/* A zeroed Parser is ready for use. It owns what its record points to, until the next line. */
typedef struct Parser {
    Record record;
    char *strings;      /* an array, made large enough before each line so that it never moves */
    const Field *field; /* whose value is being read, or NULL */
    int depth;
} Parser;

/* Parses `length` bytes at `line`, which a NUL follows, into `parser->record`. */
bool parser_read(Parser *parser, const char *line, size_t length, Error *error);

void parser_free(Parser *parser);

#endif
