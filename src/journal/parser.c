#include "journal/parser.h"

#include "base/memory.h"

#include <string.h>
#include <yajl/yajl_parse.h>

enum { IN_RECORD = 1, IN_LIST = 2 };

/* Where a value of `type` goes, if one is wanted here. */
static void *destination(Parser *parser, FieldType type)
{
    int depth = type == FIELD_LIST ? IN_LIST : IN_RECORD;
    if (!parser->field || parser->field->type != type || parser->depth != depth)
        return NULL;
    return (char *)&parser->record + parser->field->offset;
}

/* A value with its terminator is never longer than it was in the line with its punctuation. */
static const char *keep(Parser *parser, const void *bytes, size_t length)
{
    char *copy = arraddnptr(parser->strings, length + 1);
    memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    Parser *parser = context;
    parser->field = NULL;
    if (parser->depth != IN_RECORD || length == 0)
        return true;
    for (const Field *field = record_fields; field->name && !parser->field; field++)
        if (field->name[0] == (char)key[0] && strlen(field->name) == length &&
            memcmp(field->name, key, length) == 0)
            parser->field = field;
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
    return true;
}

static int on_number(void *context, const char *digits, size_t length)
{
    Parser *parser = context;
    double *seconds = destination(parser, FIELD_SECONDS);
    long *count = destination(parser, FIELD_COUNT);
    Optional *optional = destination(parser, FIELD_OPTIONAL);
    if (seconds)
        *seconds = strtod(keep(parser, digits, length), NULL);
    else if (count)
        *count = strtol(keep(parser, digits, length), NULL, 10);
    else if (optional)
        *optional = (Optional){true, strtol(keep(parser, digits, length), NULL, 10)};
    return true;
}

static int on_boolean(void *context, int value)
{
    bool *flag = destination(context, FIELD_FLAG);
    if (flag)
        *flag = value;
    return true;
}

static int on_open(void *context)
{
    ((Parser *)context)->depth++;
    return true;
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
    .yajl_start_map = on_open,
    .yajl_end_map = on_close,
    .yajl_start_array = on_open,
    .yajl_end_array = on_close,
};

static void free_lists(Record *record)
{
    arrfree(record->signals);
    arrfree(record->nodes);
    arrfree(record->suites);
}

bool parser_read(Parser *parser, const char *line, size_t length, Error *error)
{
    free_lists(&parser->record);
    *parser = (Parser){.record.line = line, .strings = parser->strings};
    arrsetcap(parser->strings, length + 1);
    arrdeln(parser->strings, 0, arrlenu(parser->strings));

    yajl_handle handle = memory_check(yajl_alloc(&callbacks, NULL, parser));
    bool ok = yajl_parse(handle, (const unsigned char *)line, length) == yajl_status_ok &&
              yajl_complete_parse(handle) == yajl_status_ok;
    if (!ok) {
        char *cause = (char *)yajl_get_error(handle, false, NULL, 0);
        error_set(error, "%.*s", (int)strcspn(cause, "\n"), cause);
        yajl_free_error(handle, (unsigned char *)cause);
    }
    yajl_free(handle);
    return ok && (parser->record.event || error_set(error, "it names no event"));
}

void parser_free(Parser *parser)
{
    free_lists(&parser->record);
    arrfree(parser->strings);
}
