#include "base/xml.h"

#include "base/memory.h"

#include <expat.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

struct XmlReader {
    XML_Parser parser;
    const XmlHandlers *handlers;
    void *context;
    size_t lines_skipped;
    size_t unparsed; /* bytes given to expat since it last called a handler */
    int depth;
    bool refused;
    Error cause;
};

/* expat salts its hashes with arc4random_buf, which would be the binary's only need of a glibc
 * later than 2.34. The linker sends it here. */
void __wrap_arc4random_buf(void *bytes, size_t length);
void __wrap_arc4random_buf(void *bytes, size_t length)
{
    (void)!getrandom(bytes, length, 0);
}

/* The newest expat versions prefer a 64-bit form of this call, which Debian 12's version lacks. */
static size_t current_line(const XmlReader *reader)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    return reader->lines_skipped + XML_GetCurrentLineNumber(reader->parser);
#pragma GCC diagnostic pop
}

static void refuse(XmlReader *reader)
{
    reader->refused = true;
    XML_StopParser(reader->parser, false);
}

static void on_open(void *context, const char *name, const char **attributes)
{
    XmlReader *reader = context;
    reader->unparsed = 0;
    bool ok = ++reader->depth > BOUNDS_DEPTH
                  ? error_set(&reader->cause, "it is nested over %d deep", BOUNDS_DEPTH)
                  : reader->handlers->open(reader->context, name, attributes, current_line(reader),
                                           &reader->cause);
    if (!ok)
        refuse(reader);
}

static void on_text(void *context, const char *bytes, int length)
{
    XmlReader *reader = context;
    reader->unparsed = 0;
    reader->handlers->text(reader->context, bytes, (size_t)length);
}

static void on_close(void *context, const char *name)
{
    XmlReader *reader = context;
    reader->depth--;
    if (!reader->refused)
        reader->handlers->close(reader->context, name);
}

static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_declarations)
{
    (void)name, (void)system, (void)public;
    XmlReader *reader = context;
    if (has_declarations) {
        error_set(&reader->cause, "a DOCTYPE with declarations of its own is not supported");
        refuse(reader);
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
static size_t next_size(const XmlReader *reader)
{
    size_t pending = MIN(reader->unparsed, BOUNDS_LINE);
    return MIN(pending, BOUNDS_LINE - pending) + 1;
}

static bool feed(XmlReader *reader, const char *bytes, size_t length)
{
    bool last = length == 0;
    if (reader->unparsed > BOUNDS_LINE)
        return error_set(&reader->cause, "a tag is longer than %d MiB", BOUNDS_LINE >> 20);
    reader->unparsed += length;
    if (XML_Parse(reader->parser, bytes, (int)length, last) == XML_STATUS_OK)
        return true;
    return !reader->refused && error_set(&reader->cause, "bad XML (%s)%s",
                                         XML_ErrorString(XML_GetErrorCode(reader->parser)),
                                         last ? "; was the file cut short?" : "");
}

XmlReader *xml_open(const XmlHandlers *handlers, void *context, const char *encoding)
{
    XmlReader *reader = memory_zeroed(sizeof *reader);
    reader->parser = memory_check(XML_ParserCreate(encoding));
    reader->handlers = handlers;
    reader->context = context;
    XML_SetUserData(reader->parser, reader);
    XML_SetElementHandler(reader->parser, on_open, on_close);
    XML_SetCharacterDataHandler(reader->parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader->parser, on_doctype);
    return reader;
}

bool xml_add(XmlReader *reader, const char *bytes, size_t length, Error *error)
{
    return length == 0 || feed(reader, bytes, length) || error_set(error, "%s", reader->cause.text);
}

void xml_close(XmlReader *reader)
{
    if (reader)
        XML_ParserFree(reader->parser);
    free(reader);
}

bool xml_read(Input *input, const XmlHandlers *handlers, void *context, Error *error)
{
    XmlReader *reader = xml_open(handlers, context, input->transcoded ? "UTF-8" : NULL);
    reader->lines_skipped = skip_blank(&input->ahead);
    Buffer piece = {0};
    bool ok;
    do
        ok =
            input_bytes(input, next_size(reader), &piece, error) &&
            (feed(reader, piece.data, piece.length) ||
             error_set(error, "%s:%zu: %s", input->name, current_line(reader), reader->cause.text));
    while (ok && piece.length > 0);
    buffer_free(&piece);
    xml_close(reader);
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
