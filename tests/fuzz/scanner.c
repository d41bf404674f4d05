/* Compares the scanner with yajl: each line must parse the same with and without the scanner. */
#include "base/memory.h"
#include "journal/parser.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void expect_same_text(const char *one, const char *other)
{
    assert(one == other || (one && other && strcmp(one, other) == 0));
}

static void expect_same_member(const void *one, const void *other, FieldType type)
{
    switch (type) {
    case FIELD_TEXT:
        expect_same_text(*(const char *const *)one, *(const char *const *)other);
        break;
    case FIELD_STATE:
        assert(*(const State *)one == *(const State *)other);
        break;
    case FIELD_TIME:
    case FIELD_SECONDS:
        assert(*(const double *)one == *(const double *)other);
        break;
    case FIELD_COUNT:
        assert(*(const long *)one == *(const long *)other);
        break;
    case FIELD_OPTIONAL:
        assert(((const Optional *)one)->present == ((const Optional *)other)->present);
        assert(((const Optional *)one)->value == ((const Optional *)other)->value);
        break;
    case FIELD_FLAG:
        assert(*(const bool *)one == *(const bool *)other);
        break;
    case FIELD_LIST: {
        const char **list = *(const char **const *)one;
        const char **other_list = *(const char **const *)other;
        assert(arrlenu(list) == arrlenu(other_list));
        for (size_t i = 0; i < arrlenu(list); i++)
            expect_same_text(list[i], other_list[i]);
    }
    }
}

static void compare(Parser *quick, const char *line, size_t length)
{
    Parser slow = {0};
    Error error;
    bool ok = parser_read(quick, line, length, &error);
    bool slow_ok = parser_read_slowly(&slow, line, length, &error);
    assert(ok == slow_ok && memcmp(quick->mistyped, slow.mistyped, sizeof slow.mistyped) == 0);
    for (const Field *field = record_fields; ok && field->name; field++)
        expect_same_member(record_member(&quick->record, field), record_member(&slow.record, field),
                           field->type);
    parser_free(&slow);
}

/* Mutation seldom makes long numbers, where rounding is hardest. So any input is also turned into a
 * long number. */
static void compare_number(Parser *quick, const uint8_t *data, size_t size)
{
    Buffer line = {0};
    buffer_add_text(&line, "{\"event\":\"result\",\"time\":");
    for (size_t i = 1; i < size && i < 20; i++)
        buffer_format(&line, i == data[0] % 20U ? "%d." : "%d", data[i] % 10);
    buffer_add_text(&line, "}");
    compare(quick, line.data, line.length);
    buffer_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Parser quick = {0}; /* one for all the lines, since it guesses from the line before */
    const char *end = (const char *)data + size;
    for (const char *line = (const char *)data; line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        const char *next = newline ? newline + 1 : end;
        compare(&quick, line, (size_t)(next - line));
        compare_number(&quick, (const uint8_t *)line, (size_t)(next - line));
        line = next;
    }
    parser_free(&quick);
    return 0;
}
