#include "report/page_rows.h"

#include "base/json.h"

#include <math.h>
#include <string.h>

static const char *name_of(const Node *node)
{
    const char *separator = strstr(node->id, "::");
    return separator ? separator : strchr(node->id, '\0');
}

/* The key has no NUL. */
static void add_part(Buffer *out, const char *text)
{
    buffer_add_text(out, text ? text : "\x02");
    buffer_add_text(out, "\x01");
}

void page_rows_key(const Node *node, Buffer *out)
{
    const Result *result = &node->result;
    const Details *details = result_details(result);
    buffer_clear(out);
    buffer_format(out, "%d %d %d %d %p ", result->state, result->flaky, result->quarantined,
                  result->attempts, (const void *)node->origin);
    buffer_add(out, node->id, (size_t)(name_of(node) - node->id));
    const char *parts[] = {NULL,
                           details->reason,
                           details->signature,
                           details->message,
                           details->known,
                           details->link,
                           details->cause ? details->cause->id : NULL};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        add_part(out, parts[i]);
    if (details->cause && details->cause->rank.present)
        buffer_format(out, "%ld", details->cause->rank.value);
    for (size_t i = 0; i < arrlenu(details->signals); i++)
        add_part(out, details->signals[i]);
}

static void add_string(Buffer *out, const char *string)
{
    Buffer text = {0};
    Json json = json_open(&text, false);
    json_text(&json, string);
    json_close(&json);
    for (const char *at = text.data; *at;) {
        size_t length = strcspn(at, "<");
        buffer_add(out, at, length);
        buffer_add_text(out, at[length] ? "\\u003c" : "");
        at += length + (at[length] != '\0');
    }
    buffer_free(&text);
}

void page_rows_write(const Node *node, const Node *previous, long kind, const char *output,
                     Buffer *out)
{
    const char *name = name_of(node), *before = previous ? name_of(previous) : "";
    size_t shared = 0; /* only ASCII, where JavaScript counts as we do */
    while (name[shared] && name[shared] == before[shared] && (unsigned char)name[shared] < 0x80)
        shared++;
    buffer_format(out, "%s%ld,%lld,%zu,", previous ? "," : "", kind,
                  llround(node->result.duration * 100), shared);
    add_string(out, name + shared);
    buffer_add_text(out, output ? "," : ",0");
    if (output)
        add_string(out, output);
}
