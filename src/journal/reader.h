/* Reading a journal, one record at a time. It may be in use by a run. */
#ifndef OUTLAST_JOURNAL_READER_H
#define OUTLAST_JOURNAL_READER_H

#include "base/input.h"
#include "journal/aliases.h"
#include "journal/parser.h"

#include <sys/types.h>

/* A place between two records. Zero is the start of a journal. */
typedef struct Bookmark {
    off_t size; /* the end of the last whole record: where a writer continues */
    size_t lines;
    bool has_begun;
    bool is_masked; /* the journal was masked as it was written */
} Bookmark;

/* Set the fields up to `at`, and zero the rest. */
typedef struct Reader {
    Input *input; /* borrowed, and open at `at` */
    bool hides;   /* mask secrets; for callers that only show the records */
    /* Skip most starts and good attempts, and leave tests' messages for the caller to mask. */
    bool wants_only_verdicts;
    Bookmark at;
    Aliases aliases;
    Buffer hidden;
    Lines lines;
    size_t next; /* index in `lines` */
    Parser parser;
} Reader;

/* Sets `*record`, valid until the next call, or NULL at the end. A torn last line is the end.
 * Damage anywhere else fails with its line number, and so does a format that is too new. */
bool reader_next(Reader *reader, const Record **record, Error *error);

void reader_free(Reader *reader);

#endif
