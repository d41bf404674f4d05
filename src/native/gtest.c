/* GoogleTest. Its list is the JSON that --gtest_output writes, and its report is the events of
 * --gtest_stream_result_to. No listener and no test's output can change either. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "native/framework.h"
#include "native/gtest_list.h"

#include <string.h>

static void add_flag(char ***arguments, const char *flag, const char *value)
{
    Buffer whole = {0};
    buffer_format(&whole, "%s%s", flag, value);
    arrput(*arguments, whole.data);
}

/* rocBLAS sets a filter of its own unless it finds the flag itself among its arguments. */
static void add_flags(char ***arguments, const Link *link, Purpose purpose)
{
    if (purpose == PURPOSE_LIST) {
        add_flag(arguments, "--gtest_list_tests", "");
        add_flag(arguments, "--gtest_output=json:", link->report);
        return;
    }
    add_flag(arguments, LINK_FILTER_FLAG, LINK_PLACEHOLDER);
    add_flag(arguments, "--gtest_flagfile=", link->filter);
    if (purpose == PURPOSE_ALONE)
        add_flag(arguments, "--gtest_output=xml:", link->report);
}

static void write_filter(const char *const *names, size_t count, Buffer *out)
{
    buffer_add_text(out, count > 0 ? LINK_FILTER_FLAG : LINK_FILTER_FLAG LINK_PLACEHOLDER "\n");
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, names[i]);
        buffer_add_text(out, i + 1 < count ? ":" : "\n");
    }
}

static bool read_list(const Link *link, const Buffer *printed, CaseHandler handle, void *context,
                      Error *error)
{
    if (strstr(buffer_text(printed), "This program contains tests written using Google Test"))
        return error_set(error, "it printed GoogleTest's help, and no tests: is a --gtest flag "
                                "misspelt?");
    return gtest_list_read(link->report, handle, context, error);
}

static bool is_disabled(const char *name)
{
    for (const char *at = name; (at = strstr(at, "DISABLED_")); at++)
        if (at == name || at[-1] == '.' || at[-1] == '/')
            return true;
    return false;
}

/* Adds the value of a key such as "&line=" to `out`, with each %XX decoded. */
static void add_value(Buffer *out, const char *event, const char *key)
{
    const char *at = strstr(event, key);
    for (at = at ? at + strlen(key) : ""; *at && *at != '&'; at++) {
        char byte = *at;
        if (byte == '%' && at[1] && at[2]) {
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        buffer_add(out, &byte, 1);
    }
}

/* A part that is outside any case is from a global environment, or from a suite's setup or
 * teardown. */
static void take_part(Report *report, const char *event, PartType part)
{
    buffer_clear(&report->place);
    buffer_clear(&report->text);
    add_value(&report->place, event, "&file=");
    if (report->place.length > 0) {
        buffer_add_text(&report->place, ":");
        add_value(&report->place, event, "&line=");
    }
    add_value(&report->text, event, "&message=");
    const char *message = buffer_text(&report->text), *own = text_after(message, "Failed\n");
    Verdict *verdict = report->in_case            ? &report->of_assertion
                       : report->has_ended        ? &report->verdict
                       : report->suite.length > 0 ? &report->of_suite
                                                  : &report->of_program;
    if (part == PART_FAILURE || (part == PART_UNKNOWN && report->in_case))
        report_add(verdict, report->in_case ? STATE_FAILED : STATE_ERROR, own ? own : message,
                   report->place.data);
    else if (part == PART_SKIP && verdict != &report->verdict)
        report_add(verdict, STATE_SKIPPED, message, report->place.data);
    report->suite_has_failed |= part == PART_FAILURE;
    report->has_unknown_part |= part == PART_UNKNOWN && report->in_case;
    report->is_uncertain |= part == PART_UNKNOWN && !report->in_case;
}

/* GoogleTest skips the cases of a suite whose setup has failed. */
static void add_setups(Report *report)
{
    const Verdict *setups[] = {&report->of_program, &report->of_suite};
    for (size_t i = 0; i < COUNT_OF(setups); i++)
        report_add(&report->verdict, setups[i]->state, buffer_text(&setups[i]->message), NULL);
}

/* GoogleTest's word counts: a test can withdraw a failure that it has reported. */
static void end_case(Report *report, bool has_passed)
{
    Verdict *own = &report->of_assertion;
    if (has_passed) {
        report_add(&report->verdict, STATE_PASSED, "", NULL);
    } else {
        report->is_uncertain |= report->has_unknown_part || own->state == STATE_NONE;
        report_add(own, own->state ? own->state : STATE_FAILED, "it did not pass", NULL);
        report_add(&report->verdict, own->state, buffer_text(&own->message), NULL);
    }
    own->state = STATE_NONE;
    report->in_case = report->has_unknown_part = false;
    report->has_ended = true;
}

static void take_event(Report *report, const char *event, PartType part)
{
    const char *rest;
    if ((rest = text_after(event, "event=TestCaseStart&name="))) {
        buffer_clear(&report->suite);
        buffer_add_text(&report->suite, rest);
        gtest_list_name(&report->name, rest, "");
        report->boundary = BOUNDARY_SUITE;
        report->of_suite.state = STATE_NONE;
        report->suite_has_failed = false;
    } else if ((rest = text_after(event, "event=TestStart&name="))) {
        gtest_list_name(&report->name, buffer_text(&report->suite), rest);
        report->boundary = BOUNDARY_CASE;
        report->in_case = true;
    } else if (text_after(event, "event=TestPartResult&")) {
        take_part(report, event, part);
    } else if (text_after(event, "event=TestEnd&")) {
        add_setups(report);
        end_case(report, strstr(event, "&passed=1") != NULL);
    } else if (text_after(event, "event=TestCaseEnd&passed=0") && !report->suite_has_failed) {
        report_add(&report->verdict, STATE_ERROR, "GoogleTest counts its suite as failed", NULL);
    } else if (text_after(event, "event=TestIterationEnd&")) {
        report->boundary = BOUNDARY_END;
        if (!report->has_ended)
            add_setups(report);
    }
}

static void take(Report *report, const char *bytes, size_t length, PartType part)
{
    Buffer *unread = &report->unread;
    buffer_add(unread, bytes, length);
    if (length == 0 || bytes[length - 1] != '\n')
        return;
    buffer_cut(unread, unread->length - 1);
    take_event(report, unread->data, part);
    buffer_clear(unread);
}

/* A case that was passed over because a setup failed or skipped has no time. */
static void open_case(Report *report, XmlAttributes attributes)
{
    gtest_list_name(&report->name, xml_attribute_or(attributes, "classname", ""),
                    xml_attribute_or(attributes, "name", ""));
    const char *timestamp = xml_attribute_or(attributes, "timestamp", "");
    bool has_begun = !text_after(timestamp, "1970-") && !text_after(timestamp, "1969-");
    report->in_case = *xml_attribute_or(attributes, "name", "") != '\0';
    if (!report_is_wanted(report))
        return;
    report->has_ended = true;
    if (!has_begun)
        report_add(&report->of_suite, STATE_SKIPPED, "its setup skipped it", NULL);
    else if (strcmp(xml_attribute_or(attributes, "result", ""), "skipped") != 0)
        report_add(&report->verdict, STATE_PASSED, "", NULL);
    else
        report_add(&report->of_suite, STATE_SKIPPED, "skipped", NULL);
}

static bool on_open(void *context, const char *name, XmlAttributes attributes, size_t line,
                    Error *error)
{
    (void)line, (void)error;
    Report *report = context;
    bool is_failure = strcmp(name, "failure") == 0, is_skip = strcmp(name, "skipped") == 0;
    if (strcmp(name, "testcase") == 0)
        open_case(report, attributes);
    bool is_of_other = report->in_case && !report_is_wanted(report);
    report->has_other_failure |= is_failure && is_of_other;
    if ((!is_failure && !is_skip) || is_of_other)
        return true;
    const char *place = xml_attribute_or(attributes, "message", ""), *rest = strchrnul(place, '\n');
    buffer_clear(&report->place);
    buffer_add(&report->place, place, (size_t)(rest - place));
    const char *own = text_after(rest, "\nFailed\n");
    State state = is_skip ? STATE_SKIPPED : report->in_case ? STATE_FAILED : STATE_ERROR;
    report_add(&report->verdict, state, own ? own : rest, report->place.data);
    return true;
}

static void on_text(void *context, const char *bytes, size_t length)
{
    (void)context, (void)bytes, (void)length;
}

static void on_close(void *context, const char *name)
{
    Report *report = context;
    if (strcmp(name, "testsuites") == 0) {
        report->boundary = BOUNDARY_END;
        add_setups(report);
    }
}

/* GoogleTest copies any bytes into its XML, so they are repaired first. */
static void read_report(Report *report, const char *path)
{
    static const XmlHandlers handlers = {.open = on_open, .text = on_text, .close = on_close};
    Buffer raw = {0}, repaired = {0};
    Error ignored;
    file_read(path, BOUNDS_WHOLE, &raw, &ignored);
    text_repair(&repaired, buffer_text(&raw), raw.length);
    report->xml = xml_open(&handlers, report, NULL);
    xml_add(report->xml, buffer_text(&repaired), repaired.length, &ignored);
    buffer_free(&raw);
    buffer_free(&repaired);
}

const Framework gtest_framework = {
    .link = LINK_GTEST,
    .add_flags = add_flags,
    .write_filter = write_filter,
    .read_list = read_list,
    .take = take,
    .read_report = read_report,
    .is_disabled = is_disabled,
};
