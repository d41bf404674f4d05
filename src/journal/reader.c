#include "journal/reader.h"

#include "base/memory.h"
#include "journal/hide.h"

#include <string.h>

/* Checks the fields that readers rely on. Other events are not checked here. */
static bool check_fields(const Record *record, Error *error)
{
    bool has_state = record_is(record, "result") || record_is(record, "attempt");
    bool has_node = has_state || record_is(record, "start") || record_is(record, "abandon") ||
                    record_is(record, "output") || record_is(record, "label");
    if (has_node && !record->node)
        return error_set(error, "this %s has no node", record->event);
    if (has_state && record->state == STATE_NONE)
        return error_set(error, "this %s has no known state", record->event);
    if (record_is(record, "plan") && !record->suite)
        return error_set(error, "this plan has no suite");
    return record_check(record, error);
}

static bool check_format(const Reader *reader, const Line *line, Error *error)
{
    const Record *first = &reader->parser.record;
    if (!record_is(first, "run") || first->format < 1)
        return error_set(error, "%s:%zu: not a journal: the first record gives no format version",
                         reader->input->name, line->number);
    if (first->format > RECORD_FORMAT)
        return error_set(error, "%s is in format %ld, and this outlast reads up to %d: upgrade it",
                         reader->input->name, first->format, RECORD_FORMAT);
    return true;
}

static bool report_damage(const Reader *reader, const Line *line, const Error *cause, Error *error)
{
    return error_set(error,
                     "%s:%zu: damaged record (%s). Fix or delete that line; a test whose "
                     "records are deleted runs again on resume",
                     reader->input->name, line->number, cause->text);
}

/* At the end, the line has no text. */
static bool next_line(Reader *reader, Line *line, Error *error)
{
    if (reader->next == arrlenu(reader->lines.ends)) {
        reader->next = 0;
        if (!input_lines(reader->input, &reader->lines, error))
            return false;
    }
    bool any = reader->next < arrlenu(reader->lines.ends);
    *line = any ? input_line(&reader->lines, reader->next++) : (Line){0};
    return true;
}

/* After a power cut even a torn line can end in a newline, with zeros before it. */
static bool end_at(Reader *reader, const Line *torn, const Error *cause, Error *error)
{
    Line after = {0};
    if (torn->whole && !next_line(reader, &after, error))
        return false;
    if (after.text)
        return report_damage(reader, torn, cause, error);
    return reader->at.has_begun || error_set(error, "%s holds no records", reader->input->name);
}

/* A launch has already masked its IDs, and they must not depend on the reader's environment. Most
 * of its records have no other text. */
static bool may_have_secrets(const Reader *reader)
{
    const Record *record = &reader->parser.record;
    if (record->node)
        return record->message && !reader->wants_only_verdicts;
    return !record_is(record, "plan") && !record_is(record, "grant");
}

static bool parse(Reader *reader, const Line *line, Error *error)
{
    static const char mark[] = "\"masked\":true";
    Bookmark *at = &reader->at;
    if (!at->has_begun)
        at->is_masked = memmem(line->text, line->length, mark, strlen(mark)) != NULL;
    bool is_parsed = parser_read(&reader->parser, line->text, line->length, error);
    if (!reader->hides || (is_parsed && at->is_masked && !may_have_secrets(reader)))
        return is_parsed;
    Buffer *hidden = &reader->hidden;
    buffer_clear(hidden);
    return hide_json(line->text, line->length, at->is_masked ? NULL : &reader->aliases, false,
                     hidden)
               ? parser_read(&reader->parser, hidden->data, hidden->length, error)
               : is_parsed;
}

/* Like text_after, for a text that ends at `end`. It is inlined, so that nothing is called. */
__attribute__((always_inline)) static inline const char *after(const char *text, const char *end,
                                                               const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(end - text) >= length && memcmp(text, prefix, length) == 0 ? text + length
                                                                               : NULL;
}

/* Whether a line, as outlast writes it, adds nothing to a test's verdict: it is a start, or a good
 * attempt whose result is the next line. */
static bool is_only_a_step(const Reader *reader, const Line *line)
{
    const char *end = line->text + line->length;
    if (after(line->text, end, "{\"event\":\"start\",") ||
        after(line->text, end, "{\"event\":\"grant\","))
        return true;
    const char *id = after(line->text, end, "{\"event\":\"attempt\",\"node\":\"");
    const char *rest = id ? memchr(id, '"', (size_t)(end - id)) : NULL;
    if (!rest || !(after(rest, end, "\",\"state\":\"passed\"") ||
                   after(rest, end, "\",\"state\":\"skipped\"")))
        return false;
    const Lines *lines = &reader->lines;
    const char *next_end =
        reader->next < arrlenu(lines->ends) ? lines->text.data + lines->ends[reader->next] : NULL;
    return next_end && next_end[-1] == '\n' && after(end + 1, next_end, "{\"event\":\"result\",");
}

static void pass(Reader *reader, const Line *line)
{
    reader->at.size += (off_t)line->length + 1;
    reader->at.lines = line->number;
}

bool reader_next(Reader *reader, const Record **record, Error *error)
{
    *record = NULL;
    Line line;
    for (;; pass(reader, &line)) {
        if (!next_line(reader, &line, error))
            return false;
        bool may_skip = reader->wants_only_verdicts && reader->at.has_begun;
        if (!line.whole || !(input_is_blank(&line) || (may_skip && is_only_a_step(reader, &line))))
            break;
    }
    Error cause;
    if (!line.whole || !parse(reader, &line, &cause))
        return end_at(reader, &line, &cause, error);
    if (!reader->at.has_begun && !check_format(reader, &line, error))
        return false;
    if (reader->at.has_begun && record_is(&reader->parser.record, "run"))
        return error_set(error, "%s:%zu: another journal begins here: give each as its own source",
                         reader->input->name, line.number);
    if (!check_fields(&reader->parser.record, &cause))
        return report_damage(reader, &line, &cause, error);
    reader->at.has_begun = true;
    pass(reader, &line);
    *record = &reader->parser.record;
    return true;
}

void reader_free(Reader *reader)
{
    input_free_lines(&reader->lines);
    parser_free(&reader->parser);
    aliases_free(&reader->aliases);
    buffer_free(&reader->hidden);
    *reader = (Reader){0};
}
