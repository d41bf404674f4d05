/* Reading a journal, one record at a time. It may be in use by a run. */
#ifndef OUTLAST_JOURNAL_READER_H
#define OUTLAST_JOURNAL_READER_H

#include "base/input.h"
#include "journal/aliases.h"
#include "journal/parser.h"

#include <sys/types.h>

/* A Reader that is zeroed but for its first two fields is ready for use. */
typedef struct Reader {
    Input *input;   /* borrowed */
    bool hides;     /* secrets, for whoever shows the records and runs no test by them */
    bool is_masked; /* the journal was, as it was written */
    Aliases aliases;
    Buffer hidden;
    Lines lines;
    size_t next; /* of those */
    Parser parser;
    bool begun;
    off_t whole_size; /* up to the end of the last whole record: where a writer goes on */
} Reader;

/* Sets `*record`, valid until the next call, or NULL at the end. A torn last line is the end.
 * Damage anywhere else fails with its line number, and so does a format that is too new. */
bool reader_next(Reader *reader, const Record **record, Error *error);

void reader_free(Reader *reader);

#endif
