#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <utf8proc.h>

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
