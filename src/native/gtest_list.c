#include "native/gtest_list.h"

#include "base/input.h"
#include "base/memory.h"

#include <string.h>
#include <yajl/yajl_parse.h>

/* {"testsuites": [{"name": SUITE, "testsuite": [{"name": TEST}]}]} */
enum { TOP_DEPTH = 1, SUITE_DEPTH, TEST_DEPTH };

enum { CHUNK = 1 << 20 };

typedef struct Listing {
    CaseHandler handle;
    void *context;
    int depth;
    bool is_name, has_run;
    Buffer suite, test, name;
} Listing;

void gtest_list_name(Buffer *out, const char *suite, const char *test)
{
    buffer_clear(out);
    buffer_add_text(out, suite);
    buffer_add_text(out, ".");
    buffer_add_text(out, test);
    for (char *at = out->data; (at = strpbrk(at, "-:*"));)
        *at = '?';
}

static int on_open(void *context)
{
    return ++((Listing *)context)->depth <= TEST_DEPTH + 1;
}

static int on_close(void *context)
{
    ((Listing *)context)->depth--;
    return true;
}

static bool is(const unsigned char *key, size_t length, const char *name)
{
    return length == strlen(name) && memcmp(key, name, length) == 0;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    Listing *listing = context;
    listing->is_name = is(key, length, "name");
    listing->has_run |= listing->depth == TOP_DEPTH && is(key, length, "failures");
    return !listing->has_run;
}

/* GoogleTest escapes each byte above 127 as if it were a character. */
static void restore_bytes(Buffer *out, const unsigned char *text, size_t length)
{
    buffer_clear(out);
    buffer_add(out, text, length);
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        bool is_pair = (text[i] == 0xC2 || text[i] == 0xC3) && i + 1 < length;
        out->data[kept++] = (char)(is_pair ? text[i] << 6 | (text[i + 1] & 0x3F) : text[i]);
        i += is_pair;
    }
    buffer_cut(out, kept);
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    Listing *listing = context;
    if (listing->is_name && listing->depth == SUITE_DEPTH) {
        restore_bytes(&listing->suite, text, length);
    } else if (listing->is_name && listing->depth == TEST_DEPTH) {
        restore_bytes(&listing->test, text, length);
        gtest_list_name(&listing->name, buffer_text(&listing->suite), buffer_text(&listing->test));
        listing->handle(listing->context, listing->name.data);
    }
    return true;
}

static bool parse(yajl_handle parser, Input *input, Error *error)
{
    Buffer piece = {0};
    bool ok = true, is_valid = true;
    while (is_valid && (ok = input_bytes(input, CHUNK, &piece, error)) && piece.length > 0)
        is_valid = yajl_parse(parser, (unsigned char *)piece.data, piece.length) == yajl_status_ok;
    buffer_free(&piece);
    if (ok && input->unpacked == 0)
        return error_set(error, "it wrote no list: is it a program of GoogleTest 1.10 or later, "
                                "and does it pass its arguments to InitGoogleTest?");
    return ok && ((is_valid && yajl_complete_parse(parser) == yajl_status_ok) ||
                  error_set(error, "the list that it wrote is not GoogleTest's"));
}

bool gtest_list_read(const char *path, CaseHandler handle, void *context, Error *error)
{
    static const yajl_callbacks callbacks = {
        .yajl_string = on_string,
        .yajl_start_map = on_open,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
    };
    Listing listing = {.handle = handle, .context = context};
    yajl_handle parser = memory_check(yajl_alloc(&callbacks, NULL, &listing));
    yajl_config(parser, yajl_dont_validate_strings, 1);
    Input input;
    bool ok = input_open(&input, path, INPUT_EXACT, error) && parse(parser, &input, error);
    input_close(&input);
    yajl_free(parser);
    buffer_free(&listing.suite);
    buffer_free(&listing.test);
    buffer_free(&listing.name);
    return ok || (listing.has_run && error_set(error, "it ran its tests, and did not list them"));
}
