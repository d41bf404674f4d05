#include "base/json.h"

#include "base/memory.h"
#include "base/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void print(void *out, const char *bytes, size_t length)
{
    buffer_add(out, bytes, length);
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
    buffer_clear(&json->repaired);
    text_repair(&json->repaired, bytes, length);
    yajl_gen_string(json->generator, (unsigned char *)json->repaired.data, json->repaired.length);
}

void json_text(Json *json, const char *text)
{
    json_bytes(json, text, strlen(text));
}

void json_number(Json *json, double number)
{
    if (!isfinite(number)) {
        yajl_gen_null(json->generator);
        return;
    }
    char digits[DBL_MAX_10_EXP + 16];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%.6f", number);
    while (digits[length - 1] == '0' && digits[length - 2] != '.')
        length--;
    yajl_gen_number(json->generator, digits, length);
}
