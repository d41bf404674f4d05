#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>
#include <utf8proc.h>

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

void text_repair(Buffer *out, const char *bytes, size_t length)
{
    const utf8proc_uint8_t *input = (const utf8proc_uint8_t *)bytes;
    size_t copied = 0;
    for (size_t at = 0; at < length;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size =
            input[at] < 0x80 ? 1 : utf8proc_iterate(input + at, (ptrdiff_t)(length - at), &point);
        if (size > 0) {
            at += (size_t)size;
            continue;
        }
        buffer_add(out, bytes + copied, at - copied);
        buffer_add_text(out, "\xEF\xBF\xBD");
        copied = ++at;
    }
    buffer_add(out, bytes + copied, length - copied);
}

void text_plain(Buffer *out, const char *bytes, size_t length)
{
    Buffer text = {0};
    text_repair(&text, bytes, length);
    const unsigned char *at = (const unsigned char *)buffer_text(&text), *end = at + text.length;
    for (bool follows_return = false; at < end; at++) {
        const unsigned char *start = at;
        while (at < end &&
               ((*at >= ' ' && *at < 0x7F) || *at == '\t' || (*at > 0x7F && *at != 0xC2)))
            at++;
        buffer_add(out, start, (size_t)(at - start));
        follows_return = follows_return && at == start;
        if (at == end)
            break;
        size_t colour =
            *at == '\033' && at[1] == '[' ? 2 + strspn((char *)at + 2, "0123456789;") : 0;
        if (colour > 0 && at[colour] == 'm') {
            at += colour;
            continue;
        }
        if (*at == '\r' || *at == '\n')
            buffer_add_text(out, *at == '\n' && follows_return ? "" : "\n");
        else if (*at != 0xC2)
            buffer_format(out, "\\x%02x", *at);
        else if (*++at <= 0x9F) /* a C1 control */
            buffer_add_text(out, "\xEF\xBF\xBD");
        else
            buffer_add(out, at - 1, 2);
        follows_return = *at == '\r';
    }
    buffer_free(&text);
}

static const char *entity_for(char special)
{
    static const char *const entities[] = {
        ['&'] = "&amp;",  ['<'] = "&lt;",   ['>'] = "&gt;",
        ['"'] = "&quot;", ['\n'] = "&#10;", ['\t'] = "&#9;",
    };
    return entities[(unsigned char)special];
}

void text_markup(Buffer *out, const char *bytes, size_t length, bool is_attribute)
{
    Buffer plain = {0};
    text_plain(&plain, bytes, length);
    for (char *at = plain.data; at && (at = strstr(at, "\xEF\xBF")); at += 2)
        if ((unsigned char)at[2] >= 0xBE) /* XML cannot contain U+FFFE or U+FFFF in any form */
            at[2] = '\xBD';
    for (const char *at = buffer_text(&plain); *at; at++) {
        size_t count = strcspn(at, is_attribute ? "&<>\"\n\t" : "&<>\"");
        buffer_add(out, at, count);
        at += count;
        if (!*at)
            break;
        buffer_add_text(out, entity_for(*at));
    }
    buffer_free(&plain);
}

void text_line(Buffer *out, const char *bytes, size_t length, size_t width)
{
    size_t at = out->length, last = at, characters = 0;
    for (text_plain(out, bytes, length); at < out->length; at++) {
        if (out->data[at] == '\n' || out->data[at] == '\t')
            out->data[at] = ' ';
        if ((out->data[at] & 0xC0) == 0x80)
            continue;
        if (++characters > width) {
            buffer_cut(out, last);
            buffer_add_text(out, "\u2026");
            return;
        }
        last = at;
    }
}

bool text_decode(Buffer *out, const char *bytes, size_t length, const char *encoding, Error *error)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_system(error, "decode", encoding);
    char *input = (char *)bytes;
    bool ok = true;
    while (ok && length > 0) {
        char chunk[4096];
        char *end = chunk;
        size_t room = sizeof chunk;
        if (iconv(converter, &input, &length, &end, &room) == (size_t)-1 && errno != E2BIG)
            ok = error_set(error, "not valid %s at byte %td", encoding, input - bytes);
        buffer_add(out, chunk, (size_t)(end - chunk));
    }
    iconv_close(converter);
    return ok;
}
