#include "base/encodings.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <ctype.h>
#include <nettle/base64.h>
#include <string.h>
#include <utf8proc.h>

enum {
    SHORTEST_LINE = 16,  /* of a value with several lines, such as a key */
    SHORTEST_BASE64 = 7, /* shorter text appears in other base64 by chance */
    SHORTEST_PART = 5,   /* of a value that is cut short */
    LONGEST_PART = 15,   /* the mask finds a longer part by itself */
};

/* Each pair is a set of bytes, and the format that replaces each of those bytes. */
static const char *const quotings[][10] = {
    {"\"\\", "\\%c", "\n", "\\n", "\t", "\\t"},
    {"'\\", "\\%c", "\n", "\\n", "\t", "\\t"},
    {"\\", "\\%c", "\n", "\\n", "\t", "\\t"},
    {"\"\\$`", "\\%c"},
    {"'", "'\\''"},
    {"'", "'\"'\"'"},
    {"&", "&amp;", "<", "&lt;", ">", "&gt;", "\"", "&quot;"},
    {"&", "&amp;", "<", "&lt;", ">", "&gt;", "\"", "&quot;", "'", "&#x27;"},
};

typedef struct Encoder {
    Mask *mask;
    const char *value;
    MaskPlace place;
    Buffer text;
} Encoder;

static void add_text(Encoder *encoder)
{
    mask_add_value(encoder->mask, encoder->text.data, encoder->text.length, encoder->place);
    buffer_clear(&encoder->text);
}

/* `kept` has the bytes that are not escaped. A space in `kept` becomes a plus. */
static void add_in_url(Encoder *encoder, const char *kept)
{
    for (const char *byte = encoder->value; *byte; byte++) {
        if (isalnum((unsigned char)*byte) || strchr("._~-", *byte) || strchr(kept, *byte))
            buffer_add(&encoder->text, *byte == ' ' ? "+" : byte, 1);
        else
            buffer_format(&encoder->text, "%%%02X", (unsigned char)*byte);
    }
    add_text(encoder);
}

typedef enum Escape { ESCAPE_BYTES, ESCAPE_AS_ASCII, ESCAPE_AS_JSON } Escape;

/* Escapes non-ASCII text as Python does in bytes, in ascii() and in JSON. */
static void add_escaped(Encoder *encoder, Escape escape)
{
    for (const char *rest = encoder->value; *rest;) {
        utf8proc_int32_t point = (unsigned char)*rest;
        utf8proc_ssize_t length = 1;
        if (escape != ESCAPE_BYTES &&
            (length = utf8proc_iterate((const utf8proc_uint8_t *)rest, -1, &point)) < 0)
            point = (unsigned char)*rest, length = 1;
        if (point < 0x80)
            buffer_add(&encoder->text, rest, 1);
        else if (point < 0x100 && escape != ESCAPE_AS_JSON)
            buffer_format(&encoder->text, "\\x%02x", point);
        else
            buffer_format(&encoder->text, "\\u%04x", point);
        rest += length;
    }
    add_text(encoder);
}

static void add_quoted(Encoder *encoder, const char *const *pairs)
{
    for (const char *byte = encoder->value; *byte; byte++) {
        size_t pair = 0;
        while (pair < COUNT_OF(quotings[0]) && !(pairs[pair] && strchr(pairs[pair], *byte)))
            pair += 2;
        const char *format = pair < COUNT_OF(quotings[0]) ? pairs[pair + 1] : "%c";
        size_t before = strcspn(format, "%");
        buffer_add(&encoder->text, format, before);
        buffer_add(&encoder->text, byte, format[before] == '%');
    }
    Encoder again = {
        .mask = encoder->mask, .value = buffer_text(&encoder->text), .place = encoder->place};
    for (Escape escape = ESCAPE_BYTES; escape <= ESCAPE_AS_JSON; escape++)
        add_escaped(&again, escape);
    buffer_free(&again.text);
    add_text(encoder);
}

/* The value may follow a user's name, so it can begin at any byte of a group of three. The digits
 * at each end, which it shares with its neighbours, are not looked for. */
static void add_base64(Encoder *encoder, size_t shift, void (*begin)(struct base64_encode_ctx *))
{
    size_t length = shift + strlen(encoder->value);
    char *digits = memory_zeroed(BASE64_ENCODE_RAW_LENGTH(length) + 1);
    struct base64_encode_ctx state;
    begin(&state);
    size_t own = base64_encode_update(&state, digits, shift, (const uint8_t *)"\0\0");
    own += base64_encode_update(&state, digits + own, length - shift, (uint8_t *)encoder->value);
    size_t padded = own + base64_encode_final(&state, digits + own), first = shift + (shift > 0);
    if (own >= first + SHORTEST_BASE64)
        mask_add_value(encoder->mask, digits + first, own - first, MASK_ANYWHERE);
    if (padded >= first + SHORTEST_BASE64 - 1)
        mask_add_value(encoder->mask, digits + first, padded - first, MASK_ANYWHERE);
    free(digits);
}

static void add_lines(Encoder *encoder)
{
    for (const char *line = encoder->value; *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");
        if (length >= SHORTEST_LINE && strncmp(line, "-----", strlen("-----")) != 0)
            mask_add_value(encoder->mask, line, length, MASK_ANYWHERE);
        line += length;
    }
}

/* As pytest names a test's tmp_path. */
static void add_as_name(Encoder *encoder)
{
    for (const char *byte = encoder->value; *byte; byte++)
        buffer_add(&encoder->text, isalnum((unsigned char)*byte) ? byte : "_", 1);
    add_text(encoder);
}

/* pytest puts three dots in the place of the middle of a long text. */
static void add_shortened(Encoder *encoder)
{
    size_t length = strlen(encoder->value);
    for (size_t kept = SHORTEST_PART; kept <= LONGEST_PART && kept < length; kept++) {
        buffer_format(&encoder->text, "%.*s...", (int)kept, encoder->value);
        add_text(encoder);
        buffer_format(&encoder->text, "...%s", encoder->value + length - kept);
        add_text(encoder);
    }
}

void encodings_add_all(Mask *mask, const char *value, MaskPlace place)
{
    Encoder encoder = {.mask = mask, .value = value, .place = place};
    mask_add_value(mask, value, strlen(value), place);
    for (size_t i = 0; i < COUNT_OF(quotings); i++)
        add_quoted(&encoder, quotings[i]);
    add_in_url(&encoder, "");
    add_in_url(&encoder, " ");
    add_in_url(&encoder, "/");
    for (Escape escape = ESCAPE_BYTES; escape <= ESCAPE_AS_JSON; escape++)
        add_escaped(&encoder, escape);
    for (size_t shift = 0; shift < 3; shift++) {
        add_base64(&encoder, shift, base64_encode_init);
        add_base64(&encoder, shift, base64url_encode_init);
    }
    add_lines(&encoder);
    add_as_name(&encoder);
    if (place == MASK_ANYWHERE)
        add_shortened(&encoder);
    buffer_free(&encoder.text);
}
