/* Reading a journal, one record at a time. It may be in use by a run. */
#ifndef OUTLAST_JOURNAL_READER_H
#define OUTLAST_JOURNAL_READER_H

#include "journal/parser.h"

#include <stdio.h>
#include <sys/types.h>

typedef struct Reader {
    FILE *file;
    char *path;
    char *line;
    size_t capacity;
    size_t line_number;
    Parser parser;
    bool begun;
    off_t whole_size; /* up to the end of the last whole record: where a writer goes on */
} Reader;

/* Call reader_close whether or not this succeeds. */
bool reader_open(Reader *reader, const char *path, Error *error);

/* Sets `*record`, valid until the next call, or NULL at the end. A torn last line is the end.
 * Damage anywhere else fails with its line number, and so does a format that is too new. */
bool reader_next(Reader *reader, const Record **record, Error *error);

void reader_close(Reader *reader);

#endif
