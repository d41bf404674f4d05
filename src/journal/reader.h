/* Reading a journal, one record at a time. It may be in use by a run. */
#ifndef OUTLAST_JOURNAL_READER_H
#define OUTLAST_JOURNAL_READER_H

#include "base/input.h"
#include "journal/aliases.h"
#include "journal/parser.h"

#include <sys/types.h>

/* Set the first two fields, and zero the rest. */
typedef struct Reader {
    Input *input;   /* borrowed */
    bool hides;     /* mask secrets; for callers that only show the records */
    bool is_masked; /* the journal was masked as it was written */
    Aliases aliases;
    Buffer hidden;
    Lines lines;
    size_t next; /* index in `lines` */
    Parser parser;
    bool begun;
    off_t whole_size; /* the end of the last whole record: where a writer continues */
} Reader;

/* Sets `*record`, valid until the next call, or NULL at the end. A torn last line is the end.
 * Damage anywhere else fails with its line number, and so does a format that is too new. */
bool reader_next(Reader *reader, const Record **record, Error *error);

void reader_free(Reader *reader);

#endif
