#include "native/report.h"

#include <string.h>

enum { MESSAGE_BYTES = 2000 };

/* On one line. It is cut between two words, since the mask would not recognise a part of a
 * secret. */
static void add_words(Buffer *out, const char *text)
{
    static const char SPACES[] = " \t\r\n";
    for (text += strspn(text, SPACES); *text; text += strspn(text, SPACES)) {
        size_t length = strcspn(text, SPACES);
        buffer_add_text(out, out->length > 0 ? " " : "");
        if (out->length + length > MESSAGE_BYTES) {
            buffer_add_text(out, "…");
            return;
        }
        buffer_add(out, text, length);
        text += length;
    }
}

void report_add(Verdict *verdict, State state, const char *message, const char *place)
{
    static const int severity[STATE_COUNT] = {[STATE_PASSED] = 1,
                                              [STATE_XFAILED] = 2,
                                              [STATE_SKIPPED] = 3,
                                              [STATE_ERROR] = 4,
                                              [STATE_FAILED] = 5};
    if (severity[state] <= severity[verdict->state])
        return;
    verdict->state = state;
    buffer_clear(&verdict->message);
    add_words(&verdict->message, message);
    if (!place || !*place)
        return;
    const char *slash = strrchr(place, '/');
    if (verdict->message.length == 0)
        buffer_add_text(&verdict->message, state == STATE_SKIPPED ? "Skipped" : "Failure");
    buffer_format(&verdict->message, " (%s)", slash ? slash + 1 : place);
}

bool report_is_wanted(const Report *report)
{
    return report->wanted && strcmp(buffer_text(&report->name), report->wanted) == 0;
}

void report_want(Report *report, const char *name)
{
    report->wanted = name;
    report->verdict.state = STATE_NONE;
    buffer_clear(&report->verdict.message);
    report->has_ended = report->is_uncertain = false;
}

void report_free(Report *report)
{
    Buffer *buffers[] = {
        &report->name,
        &report->output,
        &report->verdict.message,
        &report->of_program.message,
        &report->of_suite.message,
        &report->of_assertion.message,
        &report->unread,
        &report->suite,
        &report->place,
        &report->text,
        &report->remark,
    };
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        buffer_free(buffers[i]);
    xml_close(report->xml);
    *report = (Report){.wanted = report->wanted};
}
