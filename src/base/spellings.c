#include "base/spellings.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <ctype.h>
#include <nettle/base64.h>
#include <string.h>
#include <utf8proc.h>

enum {
    SHORTEST_LINE = 16,  /* of a value that has several, such as a key */
    SHORTEST_BASE64 = 7, /* less is found in other base64 by chance */
    SHORTEST_PART = 5,   /* of a value that is cut short */
    LONGEST_PART = 15,   /* the mask finds a longer one by itself */
};

/* Each pair is some bytes, and a format for each of them, which gets that byte. */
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

typedef struct Speller {
    Mask *mask;
    const char *value;
    MaskPlace place;
    Buffer text;
} Speller;

static void add_text(Speller *speller)
{
    mask_add_value(speller->mask, speller->text.data, speller->text.length, speller->place);
    buffer_clear(&speller->text);
}

/* `kept` has the bytes that stay as they are. A space among those becomes a plus. */
static void add_in_url(Speller *speller, const char *kept)
{
    for (const char *byte = speller->value; *byte; byte++) {
        if (isalnum((unsigned char)*byte) || strchr("._~-", *byte) || strchr(kept, *byte))
            buffer_add(&speller->text, *byte == ' ' ? "+" : byte, 1);
        else
            buffer_format(&speller->text, "%%%02X", (unsigned char)*byte);
    }
    add_text(speller);
}

typedef enum Escape { ESCAPE_BYTES, ESCAPE_AS_ASCII, ESCAPE_AS_JSON } Escape;

/* What is not ASCII, as Python writes it in bytes, in ascii() and in JSON. */
static void add_escaped(Speller *speller, Escape escape)
{
    for (const char *rest = speller->value; *rest;) {
        utf8proc_int32_t point = (unsigned char)*rest;
        utf8proc_ssize_t length = 1;
        if (escape != ESCAPE_BYTES &&
            (length = utf8proc_iterate((const utf8proc_uint8_t *)rest, -1, &point)) < 0)
            point = (unsigned char)*rest, length = 1;
        if (point < 0x80)
            buffer_add(&speller->text, rest, 1);
        else if (point < 0x100 && escape != ESCAPE_AS_JSON)
            buffer_format(&speller->text, "\\x%02x", point);
        else
            buffer_format(&speller->text, "\\u%04x", point);
        rest += length;
    }
    add_text(speller);
}

static void add_quoted(Speller *speller, const char *const *pairs)
{
    for (const char *byte = speller->value; *byte; byte++) {
        size_t pair = 0;
        while (pair < COUNT_OF(quotings[0]) && !(pairs[pair] && strchr(pairs[pair], *byte)))
            pair += 2;
        const char *format = pair < COUNT_OF(quotings[0]) ? pairs[pair + 1] : "%c";
        size_t before = strcspn(format, "%");
        buffer_add(&speller->text, format, before);
        buffer_add(&speller->text, byte, format[before] == '%');
    }
    Speller again = {
        .mask = speller->mask, .value = buffer_text(&speller->text), .place = speller->place};
    for (Escape escape = ESCAPE_BYTES; escape <= ESCAPE_AS_JSON; escape++)
        add_escaped(&again, escape);
    buffer_free(&again.text);
    add_text(speller);
}

/* The value may follow a user's name, so it can begin at any byte of a group of three. The digits
 * at each end, which it shares with its neighbours, are not looked for. */
static void add_base64(Speller *speller, size_t shift, void (*begin)(struct base64_encode_ctx *))
{
    size_t length = shift + strlen(speller->value);
    char *digits = memory_zeroed(BASE64_ENCODE_RAW_LENGTH(length) + 1);
    struct base64_encode_ctx state;
    begin(&state);
    size_t own = base64_encode_update(&state, digits, shift, (const uint8_t *)"\0\0");
    own += base64_encode_update(&state, digits + own, length - shift, (uint8_t *)speller->value);
    size_t padded = own + base64_encode_final(&state, digits + own), first = shift + (shift > 0);
    if (own >= first + SHORTEST_BASE64)
        mask_add_value(speller->mask, digits + first, own - first, MASK_ANYWHERE);
    if (padded >= first + SHORTEST_BASE64 - 1)
        mask_add_value(speller->mask, digits + first, padded - first, MASK_ANYWHERE);
    free(digits);
}

static void add_lines(Speller *speller)
{
    for (const char *line = speller->value; *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");
        if (length >= SHORTEST_LINE && strncmp(line, "-----", strlen("-----")) != 0)
            mask_add_value(speller->mask, line, length, MASK_ANYWHERE);
        line += length;
    }
}

/* As pytest names a test's tmp_path. */
static void add_as_name(Speller *speller)
{
    for (const char *byte = speller->value; *byte; byte++)
        buffer_add(&speller->text, isalnum((unsigned char)*byte) ? byte : "_", 1);
    add_text(speller);
}

/* pytest puts three dots in the place of the middle of a long text. */
static void add_shortened(Speller *speller)
{
    size_t length = strlen(speller->value);
    for (size_t kept = SHORTEST_PART; kept <= LONGEST_PART && kept < length; kept++) {
        buffer_format(&speller->text, "%.*s...", (int)kept, speller->value);
        add_text(speller);
        buffer_format(&speller->text, "...%s", speller->value + length - kept);
        add_text(speller);
    }
}

void spellings_add_all(Mask *mask, const char *value, MaskPlace place)
{
    Speller speller = {.mask = mask, .value = value, .place = place};
    mask_add_value(mask, value, strlen(value), place);
    for (size_t i = 0; i < COUNT_OF(quotings); i++)
        add_quoted(&speller, quotings[i]);
    add_in_url(&speller, "");
    add_in_url(&speller, " ");
    add_in_url(&speller, "/");
    for (Escape escape = ESCAPE_BYTES; escape <= ESCAPE_AS_JSON; escape++)
        add_escaped(&speller, escape);
    for (size_t shift = 0; shift < 3; shift++) {
        add_base64(&speller, shift, base64_encode_init);
        add_base64(&speller, shift, base64url_encode_init);
    }
    add_lines(&speller);
    add_as_name(&speller);
    if (place == MASK_ANYWHERE)
        add_shortened(&speller);
    buffer_free(&speller.text);
}
