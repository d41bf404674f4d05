#include "native/channel.h"

#include "base/file.h"
#include "proc/child.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK = 64 << 10 };

static Buffer inbox, outbox, output;

Mark *channel_mark(void)
{
    static Mark *shared, unshared;
    if (!shared)
        shared = mmap(NULL, sizeof(Mark), PROT_READ | PROT_WRITE, MAP_SHARED, CHILD_MARK, 0);
    return shared == MAP_FAILED ? &unshared : shared;
}

void channel_add_output(const char *bytes, size_t length)
{
    for (const char *nul; length > 0 && (nul = memchr(bytes, '\0', length));) {
        buffer_add(&output, bytes, (size_t)(nul - bytes));
        buffer_add_text(&output, "\\0"); /* a message's text cannot hold a NUL */
        length -= (size_t)(nul + 1 - bytes);
        bytes = nul + 1;
    }
    buffer_add(&output, bytes, length);
}

void channel_send(Record message)
{
    message.log = output.length > 0 ? output.data : NULL;
    record_write(&message, &outbox);
    buffer_clear(&output);
}

/* How many bytes at the end may be the first part of a UTF-8 character. */
static size_t partial_character(const Buffer *text)
{
    for (size_t count = 1; count <= 3 && count <= text->length; count++) {
        unsigned char byte = (unsigned char)text->data[text->length - count];
        if (byte < 0x80 || byte >= 0xC0)
            return byte >= 0xC0 && count < 2U + (byte >= 0xE0) + (byte >= 0xF0) ? count : 0;
    }
    return 0;
}

static void send_output(void)
{
    char rest[3];
    size_t count = partial_character(&output);
    if (output.length == count)
        return;
    memcpy(rest, output.data + output.length - count, count);
    buffer_cut(&output, output.length - count);
    channel_send((Record){.event = "progress"});
    buffer_add(&output, rest, count);
}

void channel_send_line(const char *line)
{
    send_output();
    buffer_format(&outbox, "%s\n", line);
}

void channel_flush(void)
{
    send_output();
    file_write_all(CHILD_CHANNEL, outbox.data, outbox.length);
    buffer_clear(&outbox);
}

bool channel_has_line(void)
{
    return strchr(buffer_text(&inbox), '\n') != NULL;
}

bool channel_receive(Buffer *line)
{
    channel_flush();
    size_t searched = 0;
    const char *newline;
    while (!(newline = strchr(buffer_text(&inbox) + searched, '\n'))) {
        char chunk[CHUNK];
        ssize_t got = TEMP_FAILURE_RETRY(read(CHILD_CHANNEL, chunk, sizeof chunk));
        if (got <= 0)
            return false;
        searched = inbox.length;
        buffer_add(&inbox, chunk, (size_t)got);
    }
    size_t length = (size_t)(newline - inbox.data);
    buffer_add(line, inbox.data, length);
    buffer_drop(&inbox, length + 1);
    return true;
}
