#include "base/json.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Beyond this, a double has no millionths. */
static const double LARGE = 8e9;

/* yajl prints each quote, colon and comma by itself. */
static void print(void *context, const char *bytes, size_t length)
{
    Buffer *out = context;
    if (length == 1 && out->length + 1 < out->capacity) {
        out->data[out->length++] = *bytes;
        out->data[out->length] = '\0';
    } else {
        buffer_add(out, bytes, length);
    }
}

Json json_open(Buffer *out, bool indented)
{
    Json json = {.generator = memory_check(yajl_gen_alloc(NULL))};
    yajl_gen_config(json.generator, yajl_gen_print_callback, print, out);
    yajl_gen_config(json.generator, yajl_gen_beautify, (int)indented);
    yajl_gen_config(json.generator, yajl_gen_indent_string, "  ");
    return json;
}

void json_close(Json *json)
{
    yajl_gen_free(json->generator);
    buffer_free(&json->repaired);
}

void json_bytes(Json *json, const char *bytes, size_t length)
{
    unsigned char any = 0;
    for (size_t i = 0; i < length; i++)
        any |= (unsigned char)bytes[i];
    if (any & 0x80) { /* it is not all ASCII */
        buffer_clear(&json->repaired);
        text_repair(&json->repaired, bytes, length);
        bytes = json->repaired.data;
        length = json->repaired.length;
    }
    yajl_gen_string(json->generator, (const unsigned char *)(bytes ? bytes : ""), length);
}

void json_text(Json *json, const char *text)
{
    json_bytes(json, text, strlen(text));
}

/* Without printf, which would be most of the cost of writing a record. */
static void write_millionths(Json *json, long long millionths)
{
    char digits[32];
    char *end = digits + sizeof digits;
    char *first = end;
    for (long long rest = llabs(millionths); rest > 0 || end - first < 8; rest /= 10) {
        if (end - first == 6)
            *--first = '.';
        *--first = (char)('0' + rest % 10);
    }
    if (millionths < 0)
        *--first = '-';
    while (end[-1] == '0' && end[-2] != '.')
        end--;
    yajl_gen_number(json->generator, first, (size_t)(end - first));
}

void json_number(Json *json, double number)
{
    json_exact(json, fabs(number) < LARGE ? clock_round(number) : number);
}

void json_exact(Json *json, double number)
{
    char digits[32];
    if (!isfinite(number))
        yajl_gen_null(json->generator);
    else if (fabs(number) < LARGE && clock_round(number) == number)
        write_millionths(json, llround(number * 1e6));
    else
        yajl_gen_number(json->generator, digits, (size_t)sprintf(digits, "%.17g", number));
}

static bool report_syntax(yajl_handle parser, Error *error)
{
    char *cause = (char *)yajl_get_error(parser, false, NULL, 0);
    error_set(error, "%.*s", (int)strcspn(cause, "\n"), cause);
    yajl_free_error(parser, (unsigned char *)cause);
    return false;
}

bool json_feed(yajl_handle parser, const char *text, size_t length, Error *error)
{
    yajl_status status = length > 0 ? yajl_parse(parser, (const unsigned char *)text, length)
                                    : yajl_complete_parse(parser);
    /* yajl waits for the rest of a string that opens after the document. A newline is invalid in a
     * string, so it forces the error. */
    if (length == 0 && status == yajl_status_ok)
        status = yajl_parse(parser, (const unsigned char *)"\n", 1);
    return status == yajl_status_error ? report_syntax(parser, error) : status == yajl_status_ok;
}

bool json_parse(yajl_handle parser, const char *text, size_t length, Error *error)
{
    Error cause;
    cause.text[0] = '\0';
    if ((length == 0 || json_feed(parser, text, length, &cause)) &&
        json_feed(parser, "", 0, &cause))
        return true;
    return cause.text[0] ? error_set(error, "%s", cause.text)
                         : error_set(error, "it is nested over %d deep", BOUNDS_DEPTH);
}
