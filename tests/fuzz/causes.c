/* Fuzzes the finding of a cause, and the trace of HIP's log. The first byte says how the test
 * ended, the rest of the first line is its message, and then comes its output. */
#include "base/memory.h"
#include "cause/cause.h"
#include "run/trace.h"

#include <assert.h>
#include <stdint.h>
#include <sys/param.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const CauseRule *some_rules(void)
{
    static CauseRule *rules;
    if (!rules) {
        arrput(rules, (CauseRule){.name = "split"});
        arrput(rules[0].patterns, (Expression){.text = "split (\\w*)|^$^!"});
    }
    return rules;
}

/* Adds what is left of the output, and then what was found in it. */
static void trace_in_pieces(View output, size_t piece, Buffer *out)
{
    Trace trace = {.settings.is_on = true};
    Excerpt kept = {.limits.head = output.length};
    for (size_t done = 0; done < output.length; done += piece)
        trace_add(&trace, output.at + done, MIN(piece, output.length - done), &kept);
    assert(kept.total + trace.line.length <= output.length && trace.open_calls >= 0);
    excerpt_text(&kept, out);
    trace_summary(&trace, out);
    const char *seconds = memrchr(out->data, ':', out->length - strlen(":false}")); /* it varies */
    buffer_cut(out, (size_t)(seconds - out->data));
    trace_clear(&trace);
    excerpt_clear(&kept);
}

/* A pipe gives the output in pieces of any size. */
static void check_trace(View output, size_t piece)
{
    Buffer whole = {0}, pieces = {0};
    trace_in_pieces(output, output.length, &whole);
    trace_in_pieces(output, piece, &pieces);
    assert(whole.length == pieces.length && memcmp(whole.data, pieces.data, whole.length) == 0);
    buffer_free(&whole);
    buffer_free(&pieces);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    View output = {(const char *)data + 1, size - 1}, first;
    if (size == 0 || !view_next_line(&output, &first))
        return 0;
    char *message = memory_check(strndup(first.at, first.length));
    Record failure = {
        .node = "t.py::test",
        .state = data[0] & 1 ? STATE_TIMEDOUT : STATE_FAILED,
        .signal = data[0] & 2 ? "SIGABRT" : NULL,
        .message = *message ? message : NULL,
    };
    Cause cause = {0}, again = {0};
    cause_find(&cause, &failure, output, some_rules());
    assert(strlen(cause.id) == CAUSE_ID_BYTES - 1 && cause.quoted <= cause.line.length);
    assert(!memchr(buffer_text(&cause.line), '\n', cause.line.length));

    /* A result that has lost its output keeps its cause. */
    cause_stamp(&cause, &failure);
    cause_find(&again, &failure, (View){0}, NULL);
    assert(strcmp(cause.id, again.id) == 0);
    cause_free(&cause);
    cause_free(&again);
    free(message);
    check_trace(output, 1 + data[0]);
    return 0;
}
