/* JSON with yajl. What is written into a Buffer is valid whatever bytes the strings hold. Brackets,
 * booleans and integers are yajl's own calls on `json.generator`. */
#ifndef OUTLAST_BASE_JSON_H
#define OUTLAST_BASE_JSON_H

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>
#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>

typedef struct Json {
    yajl_gen generator;
    Buffer repaired;
} Json;

/* Starts one document, to be added to `out`. */
Json json_open(Buffer *out, bool indented);
void json_close(Json *json);

void json_bytes(Json *json, const char *bytes, size_t length);
void json_text(Json *json, const char *text);

/* Written to a millionth, which suits times, durations and rates. A number that is not finite
 * becomes null. */
void json_number(Json *json, double number);

/* With as many digits as it takes to read the same number back. */
void json_exact(Json *json, double number);

/* Feeds the next piece of a document to a parser, or its end if `length` is 0. If a callback
 * refuses, this leaves `error` as it is. */
bool json_feed(yajl_handle parser, const char *text, size_t length, Error *error);

/* Feeds one whole document to a parser. Its callbacks may refuse only what is nested past
 * BOUNDS_DEPTH. */
bool json_parse(yajl_handle parser, const char *text, size_t length, Error *error);

#endif
