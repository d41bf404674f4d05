/* Fuzzes the finding of a cause. The first byte says how the test ended, the rest of the first line
 * is its message, and then comes its output. */
#include "base/memory.h"
#include "cause/cause.h"

#include <assert.h>
#include <stdint.h>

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
    return 0;
}
