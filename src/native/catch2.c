/* Catch2, versions 2 and 3. Its report is that of the XML reporter, in a file of its own. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "native/framework.h"

#include <ctype.h>
#include <string.h>

enum { TEXT_LIMIT = 64 << 10 };

static bool is(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static void add_each(char ***arguments, const char *const *flags)
{
    for (; *flags; flags++)
        arrput(*arguments, memory_copy(*flags));
}

static void add_flags_v2(char ***arguments, const Link *link, Purpose purpose)
{
    add_each(arguments, (const char *[]){"--order", "decl", NULL});
    if (purpose == PURPOSE_LIST)
        add_each(arguments, (const char *[]){"--list-test-names-only", "-v", "high", NULL});
    else
        add_each(arguments,
                 (const char *[]){"-r", "xml", "-o", link->report, "-f", link->filter, NULL});
}

/* Version 3 would fail if every case skips. */
static void add_flags(char ***arguments, const Link *link, Purpose purpose)
{
    add_each(arguments, (const char *[]){"--order", "decl", "-r", "xml", "-o", link->report, NULL});
    if (purpose == PURPOSE_LIST)
        add_each(arguments, (const char *[]){"--list-tests", NULL});
    else
        add_each(arguments, (const char *[]){"--allow-running-no-tests", "-f", link->filter, NULL});
}

static void write_filter(const char *const *names, size_t count, Buffer *out)
{
    buffer_add_text(out, count == 0 ? LINK_PLACEHOLDER "\n" : "");
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, "\"");
        for (const char *at = names[i]; *at; at++) {
            buffer_add_text(out, strchr("\\\",[]~*", *at) ? "\\" : "");
            buffer_add(out, at, 1);
        }
        buffer_add_text(out, "\"\n");
    }
}

/* Catch2 ignores the spaces around a name, in its filters and in its report. */
static const char *trim(Buffer *text)
{
    size_t length = text->length;
    while (length > 0 && isspace((unsigned char)text->data[length - 1]))
        length--;
    buffer_cut(text, length);
    return buffer_text(text) + strspn(buffer_text(text), " \t\r\n");
}

typedef struct Listing {
    CaseHandler handle;
    void *context;
    Buffer text;
} Listing;

static bool on_list_open(void *context, const char *name, XmlAttributes attributes, size_t line,
                         Error *error)
{
    (void)attributes, (void)line;
    buffer_clear(&((Listing *)context)->text);
    return !is(name, "OverallResults") || error_set(error, "it ran its tests");
}

static void on_list_text(void *context, const char *bytes, size_t length)
{
    buffer_add(&((Listing *)context)->text, bytes, length);
}

static void on_list_close(void *context, const char *name)
{
    Listing *listing = context;
    if (is(name, "Name"))
        listing->handle(listing->context, trim(&listing->text));
}

static bool read_list(const Link *link, const Buffer *printed, CaseHandler handle, void *context,
                      Error *error)
{
    (void)printed;
    static const XmlHandlers handlers = {on_list_open, on_list_text, on_list_close};
    Listing listing = {.handle = handle, .context = context};
    Input input;
    Error cause;
    bool ok = input_open(&input, link->report, INPUT_EXACT, &cause) &&
              xml_read(&input, &handlers, &listing, &cause);
    input_close(&input);
    buffer_free(&listing.text);
    return ok || error_set(error, "it wrote no valid list: is it a program of Catch2, and does it "
                                  "pass its arguments to Catch::Session?");
}

/* Version 2 can only print its list. Each line is NAME, a tab, "@" and FILE:LINE, which the
 * program's other lines are not. A name that begins with "#" is in quotes. */
static bool read_list_v2(const Link *link, const Buffer *printed, CaseHandler handle, void *context,
                         Error *error)
{
    (void)link, (void)error;
    Buffer name = {0};
    for (const char *line = buffer_text(printed), *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        const char *tab = memmem(line, (size_t)(end - line), "\t@", 2);
        if (!tab || !isdigit((unsigned char)end[-1]) || !memchr(tab, ':', (size_t)(end - tab)))
            continue;
        size_t quotes = tab - line > 2 && line[0] == '"' && line[1] == '#' && tab[-1] == '"';
        buffer_clear(&name);
        buffer_add(&name, line + quotes, (size_t)(tab - line) - 2 * quotes);
        handle(context, trim(&name));
    }
    buffer_free(&name);
    return true;
}

static bool is_detail(const char *element)
{
    return is(element, "Exception") || is(element, "Failure") || is(element, "Skip") ||
           is(element, "FatalErrorCondition") || is(element, "Expression");
}

static void begin_detail(Report *report, const char *element, XmlAttributes attributes)
{
    report->is_dying |= is(element, "FatalErrorCondition");
    if (report->collecting || is(xml_attribute_or(attributes, "success", ""), "true"))
        return;
    report->collecting = &report->text;
    buffer_clear(&report->text);
    buffer_clear(&report->place);
    buffer_add_text(&report->text, xml_attribute_or(attributes, "type", ""));
    buffer_format(&report->place, "%s:%s", xml_attribute_or(attributes, "filename", ""),
                  xml_attribute_or(attributes, "line", ""));
}

static void end_case(Report *report, XmlAttributes attributes)
{
    const Verdict *assertion = &report->of_assertion;
    const char *message = assertion->state ? buffer_text(&assertion->message) : "";
    if (!is(xml_attribute_or(attributes, "success", ""), "true"))
        report_add(&report->verdict, STATE_FAILED,
                   *message           ? message
                   : report->may_fail ? "it passed, and was expected to fail"
                                      : "Catch2 counts it as failed",
                   NULL);
    else if (report->may_fail && assertion->state)
        report_add(&report->verdict, STATE_XFAILED, message, NULL);
    else
        report_add(&report->verdict, STATE_PASSED, "", NULL);
    report->has_ended = !report->is_dying;
}

static bool on_open(void *context, const char *name, XmlAttributes attributes, size_t line,
                    Error *error)
{
    (void)line, (void)error;
    Report *report = context;
    if (is(name, "TestCase")) {
        const char *tags = xml_attribute_or(attributes, "tags", "");
        report->may_fail = strcasestr(tags, "[!mayfail]") || strcasestr(tags, "[!shouldfail]");
        report->of_assertion.state = STATE_NONE;
        report->boundary = BOUNDARY_CASE;
        buffer_clear(&report->name);
        buffer_add_text(&report->name, xml_attribute_or(attributes, "name", ""));
    } else if (!report_is_wanted(report)) {
        report->has_other_failure |=
            is(name, "OverallResult") && is(xml_attribute_or(attributes, "success", ""), "false");
    } else if (is_detail(name)) {
        begin_detail(report, name, attributes);
    } else if (is(name, "Expanded") && report->collecting == &report->text) {
        buffer_add_text(&report->text, " with expansion: ");
    } else if (is(name, "StdOut") || is(name, "StdErr") || is(name, "Info") ||
               is(name, "Warning")) {
        buffer_clear(&report->remark);
        report->collecting = &report->remark;
    } else if (is(name, "OverallResult")) {
        end_case(report, attributes);
    }
    return true;
}

static void on_text(void *context, const char *bytes, size_t length)
{
    Report *report = context;
    if (report->collecting &&
        (report->collecting != &report->text || report->text.length < TEXT_LIMIT))
        buffer_add(report->collecting, bytes, length);
}

/* The console would have shown each failure, so it goes to the output too. */
static void end_detail(Report *report, const char *element)
{
    bool is_skip = is(element, "Skip");
    Verdict own = {0};
    report_add(&own, is_skip ? STATE_SKIPPED : STATE_FAILED, report->text.data, report->place.data);
    report_add(is_skip ? &report->verdict : &report->of_assertion, own.state, own.message.data,
               NULL);
    buffer_format(&report->output, "%s: %s\n", is_skip ? "SKIPPED" : "FAILED", own.message.data);
    buffer_free(&own.message);
    report->collecting = NULL;
}

static void on_close(void *context, const char *name)
{
    Report *report = context;
    if (report->collecting == &report->remark) {
        buffer_format(&report->output, "%s\n", trim(&report->remark));
        report->collecting = NULL;
    } else if (report->collecting && is_detail(name)) {
        end_detail(report, name);
    } else if ((is(name, "Catch") || is(name, "Catch2TestRun")) && !report->is_dying) {
        report->boundary = BOUNDARY_END;
    }
}

static void take(Report *report, const char *bytes, size_t length, PartType part)
{
    (void)part;
    static const XmlHandlers handlers = {on_open, on_text, on_close};
    if (!report->xml)
        report->xml = xml_open(&handlers, report, NULL);
    Error cause;
    if (xml_add(report->xml, bytes, length, &cause))
        return;
    report_add(&report->verdict, STATE_ERROR, "Catch2's report of it is not valid XML", NULL);
    report->is_broken = report->has_ended = true;
    report->boundary = BOUNDARY_END;
}

static void read_report(Report *report, const char *path)
{
    Buffer xml = {0};
    Error ignored;
    file_read(path, BOUNDS_WHOLE, &xml, &ignored);
    take(report, buffer_text(&xml), xml.length, PART_UNKNOWN);
    buffer_free(&xml);
}

const Framework catch2_framework = {
    .link = LINK_CATCH2,
    .add_flags = add_flags,
    .write_filter = write_filter,
    .read_list = read_list,
    .take = take,
    .read_report = read_report,
};

const Framework catch2_v2_framework = {
    .link = LINK_CATCH2,
    .lists_with_count = true,
    .add_flags = add_flags_v2,
    .write_filter = write_filter,
    .read_list = read_list_v2,
    .take = take,
    .read_report = read_report,
};
