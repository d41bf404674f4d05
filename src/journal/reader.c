#include "journal/reader.h"

#include "base/memory.h"

#include <string.h>

bool reader_open(Reader *reader, const char *path, Error *error)
{
    *reader = (Reader){.path = memory_copy(path), .file = fopen(path, "re")};
    return reader->file || error_system(error, "read", path);
}

/* The fields that readers rely on. Events that are not named here are for somebody else. */
static bool check_fields(const Record *record, Error *error)
{
    bool has_state = record_is(record, "result") || record_is(record, "attempt");
    bool has_node = has_state || record_is(record, "start") || record_is(record, "abandon");
    if (has_node && !record->node)
        return error_set(error, "this %s has no node", record->event);
    if (has_state && record->state == STATE_NONE)
        return error_set(error, "this %s has no known state", record->event);
    if (record_is(record, "plan") && !record->suite)
        return error_set(error, "this plan has no suite");
    return true;
}

static bool check_format(const Reader *reader, const Record *first, Error *error)
{
    if (!record_is(first, "run") || first->format < 1)
        return error_set(error, "%s:%zu: not a journal: the first record gives no format version",
                         reader->path, reader->line_number);
    if (first->format > RECORD_FORMAT)
        return error_set(error, "%s is in format %ld, and this outlast reads up to %d: upgrade it",
                         reader->path, first->format, RECORD_FORMAT);
    return true;
}

static bool report_damage(const Reader *reader, const Error *cause, Error *error)
{
    return error_set(error,
                     "%s:%zu: damaged record (%s). Mend or delete that line; a test whose "
                     "records are deleted runs again on resume",
                     reader->path, reader->line_number, cause->text);
}

/* The length of the next line that is whole and not blank, or 0. */
static size_t next_line(Reader *reader)
{
    ssize_t length;
    while ((length = getline(&reader->line, &reader->capacity, reader->file)) > 0 &&
           reader->line[length - 1] == '\n') {
        reader->line_number++;
        if (strspn(reader->line, " \t\r\n") < (size_t)length)
            return (size_t)length;
        reader->whole_size += length;
    }
    return 0;
}

bool reader_next(Reader *reader, const Record **record, Error *error)
{
    *record = NULL;
    size_t length = next_line(reader);
    Error cause;
    /* After a power cut even a torn line can end in a newline, with zeros before it. */
    bool parsed = length > 0 && parser_read(&reader->parser, reader->line, length, &cause);
    if (!parsed && length > 0 && getc(reader->file) != EOF)
        return report_damage(reader, &cause, error);
    if (ferror(reader->file))
        return error_system(error, "read", reader->path);
    if (!parsed)
        return reader->begun || error_set(error, "%s holds no records", reader->path);

    if (!reader->begun && !check_format(reader, &reader->parser.record, error))
        return false;
    if (!check_fields(&reader->parser.record, &cause))
        return report_damage(reader, &cause, error);
    reader->begun = true;
    reader->whole_size += (off_t)length;
    *record = &reader->parser.record;
    return true;
}

void reader_close(Reader *reader)
{
    if (reader->file)
        fclose(reader->file);
    parser_free(&reader->parser);
    free(reader->line);
    free(reader->path);
    *reader = (Reader){0};
}
