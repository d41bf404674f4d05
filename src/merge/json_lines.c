#include "merge/json_lines.h"

#include "base/text.h"

#include <string.h>

enum { ROOMY_PARSER = 4096 };

/* A parser for each entry, since an entry borrows its strings until the batch is added. */
typedef struct Batch {
    Parser parsers[ENTRIES_BATCH];
    Entry entries[ENTRIES_BATCH];
    size_t count;
} Batch;

bool json_lines_check(Parser *parser, Error *error)
{
    Record *result = &parser->record;
    if (!result->node || !result->node[0])
        return error_set(error, "this result has no node, or its node is not a string");
    if (result->state == STATE_NONE)
        return error_set(error, "this result's state is not one of passed, skipped, xfailed, "
                                "failed, error, timedout and missed");
    if (parser_has_mistyped(parser) && parser_is_mistyped(parser, record_field("time", 4)))
        result->time = -1;
    result->event = "result";
    if (!record_check(result, error))
        return false;
    bool is_good = !record_state_is_failure(result->state) && result->state != STATE_MISSED;
    result->flaky = result->flaky && is_good;
    result->order_dependent = result->order_dependent && !is_good;
    result->failed_earlier = is_good && result->failed_earlier > 0 ? result->failed_earlier : 0;
    result->log = NULL;
    return true;
}

static void enter(Batch *batch, EntrySink *take, void *context)
{
    take(context, batch->entries, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        if (arrcap(batch->parsers[i].strings) > ROOMY_PARSER)
            parser_free(&batch->parsers[i]);
    batch->count = 0;
}

static const char *guess_cause(const Line *line)
{
    if (strstr(line->text, "NaN") || strstr(line->text, "Infinity"))
        return "; JSON has no NaN or Infinity, though Python writes them";
    if (line->text[0] == '{' && strspn(line->text + 1, " \r") == line->length - 1)
        return "; this is JSON over many lines, and a source must have one result on each line";
    return line->whole ? "" : "; was the file cut short?";
}

static bool add_line(Source *source, Batch *batch, Line line, Error *error)
{
    if (line.text[0] != '{' && strncmp(line.text, TEXT_MARK, strlen(TEXT_MARK)) == 0) {
        line.text += strlen(TEXT_MARK); /* where files were joined */
        line.length -= strlen(TEXT_MARK);
    }
    if (input_is_blank(&line))
        return true;
    Parser *parser = &batch->parsers[batch->count];
    Error cause;
    if (!parser_read(parser, line.text, line.length, &cause))
        return error_set(error, "%s:%zu: not a record (%s)%s", source->name, line.number,
                         cause.text, guess_cause(&line));
    if (!record_is(&parser->record, "result")) {
        source_warn(source, line.number, "skipped a record whose event is not 'result'");
        return true;
    }
    if (!json_lines_check(parser, &cause))
        return error_set(error, "%s:%zu: %s", source->name, line.number, cause.text);
    for (const Field *field = record_fields; parser_has_mistyped(parser) && field->name; field++) {
        if (parser_is_mistyped(parser, field)) {
            error_set(&cause, "left out a result's '%s', which is of the wrong type", field->name);
            source_warn(source, line.number, cause.text);
        }
    }
    batch->entries[batch->count++] = (Entry){.result = &parser->record, .position = line.number};
    return true;
}

/* Returns whether there were more lines. */
static bool take_lines(Source *source, Lines *lines)
{
    Error error;
    pthread_mutex_lock(&source->lock);
    bool wanted = !source->problem && source->input.archive;
    bool ok = !wanted || input_lines(&source->input, lines, &error);
    bool any = wanted && ok && arrlenu(lines->ends) > 0;
    if (!any)
        input_close(&source->input);
    pthread_mutex_unlock(&source->lock);
    if (!ok)
        source_fail(source, lines->number, &error);
    return any;
}

void json_lines_read(Source *source, EntrySink *take, void *context)
{
    Batch *batch = memory_zeroed(sizeof *batch);
    Lines lines = {0};
    while (take_lines(source, &lines)) {
        for (size_t i = 0; i < arrlenu(lines.ends); i++) {
            Error error;
            if (!add_line(source, batch, input_line(&lines, i), &error)) {
                source_fail(source, lines.number + i, &error);
                break;
            }
            if (batch->count == ENTRIES_BATCH)
                enter(batch, take, context);
        }
    }
    enter(batch, take, context);
    for (size_t i = 0; i < ENTRIES_BATCH; i++)
        parser_free(&batch->parsers[i]);
    input_free_lines(&lines);
    free(batch);
}
