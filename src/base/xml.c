#include "base/xml.h"

#include "base/memory.h"

#include <expat.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

typedef struct Reading {
    XML_Parser parser;
    const XmlHandlers *handlers;
    void *context;
    size_t lines_skipped;
    size_t unparsed; /* bytes given to expat since it last called a handler */
    int depth;
    bool refused;
    Error cause;
} Reading;

/* expat salts its hashes with arc4random_buf, which would be the binary's only need of a glibc
 * later than 2.34. The linker sends it here. */
void __wrap_arc4random_buf(void *bytes, size_t length);
void __wrap_arc4random_buf(void *bytes, size_t length)
{
    (void)!getrandom(bytes, length, 0);
}

/* The newest expat versions prefer a 64-bit form of this call, which Debian 12's version lacks. */
static size_t current_line(const Reading *reading)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    return reading->lines_skipped + XML_GetCurrentLineNumber(reading->parser);
#pragma GCC diagnostic pop
}

static void refuse(Reading *reading)
{
    reading->refused = true;
    XML_StopParser(reading->parser, false);
}

static void on_open(void *context, const char *name, const char **attributes)
{
    Reading *reading = context;
    reading->unparsed = 0;
    bool ok = ++reading->depth > BOUNDS_DEPTH
                  ? error_set(&reading->cause, "it is nested over %d deep", BOUNDS_DEPTH)
                  : reading->handlers->open(reading->context, name, attributes,
                                            current_line(reading), &reading->cause);
    if (!ok)
        refuse(reading);
}

static void on_text(void *context, const char *bytes, int length)
{
    Reading *reading = context;
    reading->unparsed = 0;
    reading->handlers->text(reading->context, bytes, (size_t)length);
}

static void on_close(void *context, const char *name)
{
    Reading *reading = context;
    reading->depth--;
    if (!reading->refused)
        reading->handlers->close(reading->context, name);
}

static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_declarations)
{
    (void)name, (void)system, (void)public;
    Reading *reading = context;
    if (has_declarations) {
        error_set(&reading->cause, "a DOCTYPE with declarations of its own is not supported");
        refuse(reading);
    }
}

/* XML allows nothing before its declaration, but a pasted file often has a blank line there. */
static size_t skip_blank(Buffer *head)
{
    size_t blank = strspn(buffer_text(head), " \t\r\n");
    size_t lines = 0;
    for (size_t i = 0; i < blank; i++)
        lines += head->data[i] == '\n';
    buffer_drop(head, blank);
    return lines;
}

/* expat parses an unfinished tag again with each piece, so the pieces double until the tag ends. */
static size_t next_size(const Reading *reading)
{
    size_t pending = MIN(reading->unparsed, BOUNDS_LINE);
    return MIN(pending, BOUNDS_LINE - pending) + 1;
}

static bool feed(Reading *reading, const Buffer *piece)
{
    bool last = piece->length == 0;
    if (reading->unparsed > BOUNDS_LINE)
        return error_set(&reading->cause, "a tag is longer than %d MiB", BOUNDS_LINE >> 20);
    reading->unparsed += piece->length;
    if (XML_Parse(reading->parser, piece->data, (int)piece->length, last) == XML_STATUS_OK)
        return true;
    return !reading->refused && error_set(&reading->cause, "bad XML (%s)%s",
                                          XML_ErrorString(XML_GetErrorCode(reading->parser)),
                                          last ? "; was the file cut short?" : "");
}

bool xml_read(Input *input, const XmlHandlers *handlers, void *context, Error *error)
{
    Reading reading = {
        .parser = memory_check(XML_ParserCreate(input->transcoded ? "UTF-8" : NULL)),
        .handlers = handlers,
        .context = context,
        .lines_skipped = skip_blank(&input->ahead),
    };
    XML_SetUserData(reading.parser, &reading);
    XML_SetElementHandler(reading.parser, on_open, on_close);
    XML_SetCharacterDataHandler(reading.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reading.parser, on_doctype);
    Buffer piece = {0};
    bool ok;
    do
        ok = input_bytes(input, next_size(&reading), &piece, error) &&
             (feed(&reading, &piece) || error_set(error, "%s:%zu: %s", input->name,
                                                  current_line(&reading), reading.cause.text));
    while (ok && piece.length > 0);
    buffer_free(&piece);
    XML_ParserFree(reading.parser);
    return ok;
}

const char *xml_attribute(XmlAttributes attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return NULL;
}

const char *xml_attribute_or(XmlAttributes attributes, const char *name, const char *otherwise)
{
    const char *value = xml_attribute(attributes, name);
    return value ? value : otherwise;
}
