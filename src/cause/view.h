/* Borrowed pieces of a text, and regular expressions on them. Any thread can use these. */
#ifndef OUTLAST_CAUSE_VIEW_H
#define OUTLAST_CAUSE_VIEW_H

#include "base/regex.h"

#include <string.h>

/* It has no NUL at its end. A zeroed View is empty. */
typedef struct View {
    const char *at;
    size_t length;
} View;

/* No pattern is given more than this of one line, which bounds its time. */
enum { VIEW_LINE_BYTES = 2000 };

/* `text` can be NULL. */
static inline View view_of(const char *text)
{
    return (View){text, text ? strlen(text) : 0};
}

static inline View view_of_buffer(const Buffer *buffer)
{
    return (View){buffer->data, buffer->length};
}

static inline const char *view_end(View view)
{
    return view.at ? view.at + view.length : NULL;
}

/* The part of `view` from `at` on. */
static inline View view_from(View view, const char *at)
{
    return (View){at, (size_t)(view_end(view) - at)};
}

static inline View view_head(View view, size_t most)
{
    return (View){view.at, view.length < most ? view.length : most};
}

static inline bool view_begins(View view, const char *prefix)
{
    size_t length = strlen(prefix);
    return view.at && view.length >= length && memcmp(view.at, prefix, length) == 0;
}

static inline bool view_is(View view, const char *text)
{
    return view.length == strlen(text) && view_begins(view, text);
}

/* NULL if `view` does not contain it. */
const char *view_find(View view, const char *text);

/* Without the white space at its ends. */
View view_trim(View view);

/* Takes the first line off `rest`, and gives it without its newline. False if `rest` is empty. */
bool view_next_line(View *rest, View *line);

/* The first line that is not blank, trimmed, and of at most VIEW_LINE_BYTES. */
View view_first_line(View view);

/* The whole line of `text` that contains `at`. */
View view_line_at(View text, const char *at);

/* The number that it begins with. NAN if there is none. */
double view_number(View view);

static inline void view_add(Buffer *out, View view)
{
    buffer_add(out, view.at, view.length);
}

enum { VIEW_GROUPS = 5 };

/* The whole match, and then its groups. A group that took no part has `at` NULL. */
typedef struct Groups {
    View of[VIEW_GROUPS];
} Groups;

/* Set `text` and zero the rest. It is compiled when it is first used. */
typedef struct Expression {
    const char *text;
    _Atomic(pcre2_code *) code;
} Expression;

/* `groups` can be NULL. An expression that is invalid, or is too costly for this subject, does not
 * match. */
bool view_match(View subject, Expression *expression, Groups *groups);

/* A thread that has matched calls this before it ends. */
void view_leave_thread(void);

#endif
