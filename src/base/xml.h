/* Reading XML with expat, as a stream of elements and text. */
#ifndef OUTLAST_BASE_XML_H
#define OUTLAST_BASE_XML_H

#include "base/input.h"

/* Names and values in turn, and then NULL. */
typedef const char **XmlAttributes;

/* `open` can reject the document, with a cause to which the file and line are then added. */
typedef struct XmlHandlers {
    bool (*open)(void *context, const char *name, XmlAttributes attributes, size_t line,
                 Error *error);
    void (*text)(void *context, const char *bytes, size_t length);
    void (*close)(void *context, const char *name);
} XmlHandlers;

/* Rejects entity declarations, and anything that exceeds the limits in bounds.h. */
bool xml_read(Input *input, const XmlHandlers *handlers, void *context, Error *error);

/* The same for a document that is still being written. `encoding` overrides the document's, unless
 * it is NULL. Closing NULL does nothing. */
typedef struct XmlReader XmlReader;
XmlReader *xml_open(const XmlHandlers *handlers, void *context, const char *encoding);
bool xml_add(XmlReader *reader, const char *bytes, size_t length, Error *error);
void xml_close(XmlReader *reader);

/* The value, or NULL. */
const char *xml_attribute(XmlAttributes attributes, const char *name);
const char *xml_attribute_or(XmlAttributes attributes, const char *name, const char *otherwise);

#endif
