#include "report/junit_cases.h"

#include "base/text.h"

#include <string.h>

void junit_cases_attribute(Buffer *out, const char *text, size_t length)
{
    text_markup(out, text, length, true);
}

static void add_attribute(Buffer *out, const char *text)
{
    junit_cases_attribute(out, text, strlen(text));
}

/* The length of the character at `at` if it is DEL, a C1 control, U+FFFE or U+FFFF. Otherwise 0. */
static size_t forbidden_length(const unsigned char *at, unsigned *point)
{
    *point = at[0] == 0x7F ? 0x7F : at[0] == 0xC2 ? at[1] : 0;
    if (*point > 0 && *point <= 0x9F)
        return at[0] == 0x7F ? 1 : 2;
    if (at[0] != 0xEF || at[1] != 0xBF || at[2] < 0xBE)
        return 0;
    *point = 0xFFFE + (at[2] & 1);
    return 3;
}

void junit_cases_record(Buffer *out, const char *line, size_t length)
{
    size_t done = 0;
    for (size_t at = 0; at < length; at++) {
        unsigned point;
        const unsigned char *here = (const unsigned char *)line + at;
        size_t size = *here < 0x7F ? 0 : forbidden_length(here, &point);
        if (size == 0)
            continue;
        junit_cases_attribute(out, line + done, at - done);
        buffer_format(out, "\\u%04x", point);
        done = at + size;
        at = done - 1;
    }
    junit_cases_attribute(out, line + done, length - done);
}

static void add_dotted(Buffer *out, const char *text, size_t length, const char *separator)
{
    const char *end = text + length, *found;
    for (; (found = memmem(text, (size_t)(end - text), separator, strlen(separator)));
         text = found + strlen(separator)) {
        junit_cases_attribute(out, text, (size_t)(found - text));
        buffer_add_text(out, ".");
    }
    junit_cases_attribute(out, text, (size_t)(end - text));
}

static void add_names(Buffer *out, const char *id, const char *prefix)
{
    const char *first = strstr(id, "::"), *last = first;
    const char *parameters = first ? strchrnul(first, '[') : NULL;
    for (const char *at = first; at && at + 1 < parameters; at++)
        last = at[0] == ':' && at[1] == ':' ? at : last;
    size_t path = first ? (size_t)(first - id) : strlen(id);
    size_t module = path - (path >= 3 && memcmp(id + path - 3, ".py", 3) == 0 ? 3 : 0);
    buffer_add_text(out, "classname=\"");
    add_attribute(out, prefix);
    buffer_add_text(out, *prefix ? "." : "");
    if (first) {
        add_dotted(out, id, module, "/");
        add_dotted(out, first, (size_t)(last - first), "::");
    }
    buffer_add_text(out, "\" name=\"");
    if (first)
        add_attribute(out, last + 2);
    else
        add_dotted(out, id, module, "/");
    buffer_add_text(out, "\"");
}

/* A missed test is an error, so that CI fails, unless the test was excluded. */
static void add_outcome(Buffer *out, const Record *result, const Buffer *output)
{
    bool is_failure = record_state_is_failure(result->state);
    const char *element = !record_state_is_bad(result->state, result->reason) ? "skipped"
                          : is_failure && result->state != STATE_ERROR        ? "failure"
                                                                              : "error";
    const char *type = is_failure && result->signature  ? result->signature
                       : result->state == STATE_XFAILED ? "pytest.xfail"
                       : result->state == STATE_SKIPPED ? "pytest.skip"
                                                        : record_state_name(result->state);
    buffer_format(out, "      <%s type=\"", element);
    add_attribute(out, type);
    buffer_add_text(out, "\" message=\"");
    add_attribute(out, result->reason ? result->reason : "");
    buffer_add_text(out, result->reason && result->message ? ": " : "");
    add_attribute(out, result->message ? result->message : "");
    buffer_add_text(out, "\">");
    text_markup(out, buffer_text(output), result->flaky ? 0 : output->length, false);
    buffer_format(out, "</%s>\n", element);
}

void junit_cases_write(const Node *node, const CaseExtras *extras, Buffer *out)
{
    Buffer line = {0};
    table_write_result(node, &line);
    Record result = table_result(node);
    buffer_add_text(out, "    <testcase ");
    add_names(out, node->id, extras->prefix);
    buffer_format(out, " time=\"%.3f\">\n      <properties>", result.duration);
    buffer_add_text(out, extras->properties);
    buffer_add_text(out, "<property name=\"outlast.result\" value=\"");
    junit_cases_record(out, line.data, line.length - 1);
    buffer_add_text(out, "\"/></properties>\n");
    if (result.state != STATE_PASSED)
        add_outcome(out, &result, &extras->output);
    if (result.flaky && extras->output.data) {
        buffer_add_text(out, "      <system-out>");
        text_markup(out, extras->output.data, extras->output.length, false);
        buffer_add_text(out, "</system-out>\n");
    }
    buffer_add_text(out, "    </testcase>\n");
    buffer_free(&line);
}
