#include "journal/parser.h"

#include "base/bounds.h"
#include "base/json.h"
#include "base/memory.h"

#include <string.h>

enum { IN_RECORD = 1, IN_LIST = 2 };

/* Where to store a value of `type`, or NULL if that type is not expected here. */
static void *destination(Parser *parser, FieldType type)
{
    int depth = type == FIELD_LIST ? IN_LIST : IN_RECORD;
    if (!parser->field || parser->field->type != type || parser->depth != depth)
        return NULL;
    return (char *)&parser->record + parser->field->offset;
}

static void note_mistyped(Parser *parser)
{
    if (parser->field)
        parser->mistyped[(parser->field - record_fields) / 64] |=
            UINT64_C(1) << (parser->field - record_fields) % 64;
}

bool parser_is_mistyped(const Parser *parser, const Field *field)
{
    return parser->mistyped[(field - record_fields) / 64] >> (field - record_fields) % 64 & 1;
}

/* A value with its terminator is never longer than it was in the line with its punctuation.
 * A \u0000 would hide the rest of the value, and so becomes ASCII's "substitute". */
static const char *keep(Parser *parser, const void *bytes, size_t length)
{
    char *copy = memcpy(arraddnptr(parser->strings, length + 1), bytes, length);
    for (char *nul = copy; (nul = memchr(nul, '\0', length - (size_t)(nul - copy)));)
        *nul = '\x1a';
    copy[length] = '\0';
    return copy;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    Parser *parser = context;
    parser->field = parser->depth == IN_RECORD ? record_field((const char *)key, length) : NULL;
    return true;
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    Parser *parser = context;
    const char **text = destination(parser, FIELD_TEXT);
    const char ***list = destination(parser, FIELD_LIST);
    State *state = destination(parser, FIELD_STATE);
    if (text)
        *text = keep(parser, bytes, length);
    else if (list)
        arrput(*list, keep(parser, bytes, length));
    else if (state)
        *state = record_state_named(keep(parser, bytes, length));
    else
        note_mistyped(parser);
    return true;
}

static int on_number(void *context, const char *digits, size_t length)
{
    Parser *parser = context;
    double *time = destination(parser, FIELD_TIME);
    double *seconds = time ? time : destination(parser, FIELD_SECONDS);
    long *count = destination(parser, FIELD_COUNT);
    Optional *optional = destination(parser, FIELD_OPTIONAL);
    if (seconds)
        *seconds = strtod(keep(parser, digits, length), NULL);
    else if (count)
        *count = strtol(keep(parser, digits, length), NULL, 10);
    else if (optional)
        *optional = (Optional){true, strtol(keep(parser, digits, length), NULL, 10)};
    else
        note_mistyped(parser);
    return true;
}

static int on_boolean(void *context, int value)
{
    bool *flag = destination(context, FIELD_FLAG);
    if (flag)
        *flag = value;
    else
        note_mistyped(context);
    return true;
}

static int on_open_object(void *context)
{
    note_mistyped(context);
    return ++((Parser *)context)->depth <= BOUNDS_DEPTH;
}

static int on_open_list(void *context)
{
    Parser *parser = context;
    parser->depth++;
    if (!destination(parser, FIELD_LIST))
        note_mistyped(parser);
    return parser->depth <= BOUNDS_DEPTH;
}

static int on_close(void *context)
{
    ((Parser *)context)->depth--;
    return true;
}

static const yajl_callbacks callbacks = {
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_map_key = on_key,
    .yajl_start_map = on_open_object,
    .yajl_end_map = on_close,
    .yajl_start_array = on_open_list,
    .yajl_end_array = on_close,
};

static void free_rare_lists(Record *record)
{
    arrfree(record->nodes);
    arrfree(record->suites);
    arrfree(record->stale);
    arrfree(record->beside);
    arrfree(record->failed_at);
}

/* Resets the parser, and keeps the allocations that every result needs. */
static void begin(Parser *parser, const char *line, size_t length)
{
    free_rare_lists(&parser->record);
    const char **signals = parser->record.signals;
    memory_empty(signals);
    /* For this size, GCC's own code for zeroing is slower than libc's. */
    explicit_bzero(&parser->record, sizeof parser->record);
    parser->record.line = line;
    parser->record.signals = signals;
    parser->mistyped[0] = parser->mistyped[1] = 0;
    parser->field = NULL;
    parser->depth = 0;
    memory_empty(parser->strings);
    if (arrcap(parser->strings) < length + SCANNER_PADDING)
        arrsetcap(parser->strings, length + SCANNER_PADDING);
}

bool parser_read(Parser *parser, const char *line, size_t length, Error *error)
{
    begin(parser, line, length);
    memcpy(parser->strings, line, length);
    memset(parser->strings + length, 0, SCANNER_PADDING);
    return (scanner_read(parser->strings, length, &parser->guesses, &parser->record) &&
            parser->record.event) ||
           parser_read_slowly(parser, line, length, error);
}

bool parser_read_slowly(Parser *parser, const char *line, size_t length, Error *error)
{
    begin(parser, line, length);
    yajl_handle handle = memory_check(yajl_alloc(&callbacks, NULL, parser));
    bool ok = json_parse(handle, line, length, error);
    yajl_free(handle);
    return ok && (parser->record.event || error_set(error, "it names no event"));
}

void parser_free(Parser *parser)
{
    arrfree(parser->record.signals);
    free_rare_lists(&parser->record);
    arrfree(parser->strings);
}
