/* The exception that matters, in pytest's report, a Python traceback or GoogleTest's output. It is
 * found through chains of exceptions, and through the wrappers of OpInfo, Dynamo, Inductor and
 * multi-process tests. */
#ifndef OUTLAST_CAUSE_EXCEPTION_H
#define OUTLAST_CAUSE_EXCEPTION_H

#include "cause/view.h"

/* It owns its buffers. A zeroed Exception is none. */
typedef struct Exception {
    Buffer text;      /* such as "ValueError: a message", which can have several lines */
    Buffer statement; /* the source line that failed, if the traceback quotes it */
    bool is_inner;    /* it was found within another exception, or before it in a chain */
    bool is_of_gtest; /* all of its lines are its headline */
    bool is_of_child; /* another process raised it */
    int rank;         /* of that process, or LINE_NO_RANK */
    View heading;     /* the line before its traceback, within the text that it was read from */

    bool is_about_peer;    /* another process has gone away */
    bool is_vague;         /* that, or it only says that something failed, like "unknown error" */
    bool points_at_output; /* it is vague, and a child has printed the reason */
    bool is_bare;          /* it only gives the values that an assertion compared */
} Exception;

/* These fill an empty Exception, or return false. */

/* From the first report by pytest or GoogleTest. */
bool exception_from_report(Exception *found, View text);

/* From the first Python traceback that is not about a peer, or else from the first. */
bool exception_from_traceback(Exception *found, View text);

/* From an exception's own text. */
bool exception_from_message(Exception *found, View message);

/* Its first line or, if that ends in a colon, its first two lines. */
View exception_headline(const Exception *exception);

void exception_add_key(const Exception *exception, Buffer *key);

void exception_free(Exception *exception);

#endif
