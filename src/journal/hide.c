#include "journal/hide.h"

#include "base/bounds.h"
#include "base/json.h"

#include <string.h>

typedef enum Content {
    CONTENT_TEXT,
    CONTENT_OWN,        /* outlast's words, and the names of its files */
    CONTENT_OWN_IF_ONE, /* either one such word, or a sentence */
    CONTENT_ID,
    CONTENT_PATH, /* of a test file */
} Content;

/* The kind of the strings under each key. */
static const struct {
    const char *key;
    Content content;
} contents[] = {
    {"event", CONTENT_OWN},         {"state", CONTENT_OWN},
    {"phase", CONTENT_OWN},         {"worker", CONTENT_OWN},
    {"output", CONTENT_OWN},        {"evidence", CONTENT_OWN},
    {"kind", CONTENT_OWN},          {"cause_id", CONTENT_OWN},
    {"reason", CONTENT_OWN_IF_ONE}, {"signature", CONTENT_OWN_IF_ONE},
    {"node", CONTENT_ID},           {"nodes", CONTENT_ID},
    {"culprits", CONTENT_ID},       {"failed", CONTENT_ID},
    {"suite", CONTENT_PATH},        {"suites", CONTENT_PATH},
};

typedef struct Hider {
    Aliases *aliases;
    Json json;
    Buffer text, hidden;
    Content below[BOUNDS_DEPTH + 2]; /* by depth */
    int depth;
    bool changed;
} Hider;

static bool is_own_word(const char *text)
{
    return text[strspn(text, "abcdefghijklmnopqrstuvwxyz_-")] == '\0';
}

static void hide_text(const Aliases *aliases, const char *text, size_t length, Buffer *out)
{
    size_t start = out->length;
    buffer_add(out, text, length);
    aliases_hide(aliases ? aliases : &(Aliases){0}, text, out->data + start, length);
}

static void add_string(Hider *hider, Content content)
{
    const Buffer *text = &hider->text;
    bool is_name = content == CONTENT_ID || content == CONTENT_PATH;
    buffer_clear(&hider->hidden);
    if (content == CONTENT_OWN || (content == CONTENT_OWN_IF_ONE && is_own_word(text->data)) ||
        (is_name && !hider->aliases))
        buffer_add(&hider->hidden, text->data, text->length);
    else if (content == CONTENT_ID)
        buffer_add_text(&hider->hidden, aliases_of(hider->aliases, text->data));
    else
        hide_text(hider->aliases, text->data, text->length, &hider->hidden);
    hider->changed = hider->changed || hider->hidden.length != text->length ||
                     memcmp(hider->hidden.data, text->data, text->length) != 0;
    json_bytes(&hider->json, hider->hidden.data, hider->hidden.length);
}

static Hider *take_text(void *context, const unsigned char *bytes, size_t length)
{
    Hider *hider = context;
    buffer_clear(&hider->text);
    buffer_add(&hider->text, bytes, length);
    return hider;
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    Hider *hider = take_text(context, bytes, length);
    add_string(hider, hider->below[hider->depth]);
    return true;
}

static int on_key(void *context, const unsigned char *bytes, size_t length)
{
    Hider *hider = take_text(context, bytes, length);
    hider->below[hider->depth] = CONTENT_TEXT;
    for (size_t i = 0; i < COUNT_OF(contents); i++)
        if (strcmp(hider->text.data, contents[i].key) == 0)
            hider->below[hider->depth] = contents[i].content;
    add_string(hider, CONTENT_OWN_IF_ONE);
    return true;
}

static yajl_gen generator_of(void *context)
{
    return ((Hider *)context)->json.generator;
}

static int on_null(void *context)
{
    yajl_gen_null(generator_of(context));
    return true;
}

static int on_boolean(void *context, int value)
{
    yajl_gen_bool(generator_of(context), value);
    return true;
}

static int on_number(void *context, const char *digits, size_t length)
{
    yajl_gen_number(generator_of(context), digits, length);
    return true;
}

static int descend(Hider *hider)
{
    hider->below[hider->depth + 1] = hider->below[hider->depth];
    return ++hider->depth <= BOUNDS_DEPTH;
}

static int on_open_object(void *context)
{
    yajl_gen_map_open(generator_of(context));
    return descend(context);
}

static int on_open_list(void *context)
{
    yajl_gen_array_open(generator_of(context));
    return descend(context);
}

static int on_close_object(void *context)
{
    yajl_gen_map_close(generator_of(context));
    return ((Hider *)context)->depth-- > 0;
}

static int on_close_list(void *context)
{
    yajl_gen_array_close(generator_of(context));
    return ((Hider *)context)->depth-- > 0;
}

bool hide_json(const char *text, size_t length, Aliases *aliases, bool indented, Buffer *out)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_map_key = on_key,
        .yajl_start_map = on_open_object,
        .yajl_end_map = on_close_object,
        .yajl_start_array = on_open_list,
        .yajl_end_array = on_close_list,
    };
    if (!aliases_may_change(aliases ? aliases : &(Aliases){0}, text, length))
        return false;
    size_t start = out->length;
    Hider hider = {.aliases = aliases, .json = json_open(out, indented)};
    yajl_handle parser = memory_check(yajl_alloc(&callbacks, NULL, &hider));
    yajl_config(parser, yajl_dont_validate_strings, 1);
    Error no_json;
    if (!json_parse(parser, text, length, &no_json)) {
        buffer_cut(out, start);
        hide_text(aliases, text, length, out);
        hider.changed = memcmp(out->data + start, text, length) != 0;
    }
    if (!hider.changed)
        buffer_cut(out, start);
    yajl_free(parser);
    json_close(&hider.json);
    buffer_free(&hider.text);
    buffer_free(&hider.hidden);
    return hider.changed;
}
