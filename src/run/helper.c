#include "run/helper.h"

#include "base/console.h"
#include "base/mask.h"
#include "base/memory.h"
#include "run/shortage.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

enum { REPORT_LIMIT = 1 << 20 };

void helper_start(Helper *helper, const Run *run)
{
    helper->started = true;
    helper->began = run->now;
    helper->capture.output.limits = (ExcerptLimits){.head = helper->kept, .tail = helper->kept};
    ChildOptions options = {device_pin(helper->devices), run->settings.grace, NULL, NULL};
    Error error;
    if (!child_start(&helper->child, &helper->command, &options, &error)) {
        capture_add(&helper->capture, error.text, strlen(error.text));
        helper->child.stage = STAGE_GONE;
        helper->child.deadline = run->now;
    }
    memory_free_strings(options.variables);
}

double helper_watch(const Helper *helper, struct pollfd *watched)
{
    if (helper->started)
        return child_watch(&helper->child, helper->began + helper->timeout, watched);
    for (size_t i = 0; i < CHILD_DESCRIPTORS; i++)
        watched[i] = (struct pollfd){.fd = -1};
    return helper->cancelled ? 0 : INFINITY;
}

/* A line at a time, since the console cannot hide a secret that comes in two parts. */
static void show(Helper *helper, const Buffer *printed, bool is_last)
{
    Buffer *text = &helper->unshown;
    buffer_add(text, printed->data, printed->length);
    size_t whole = text->length;
    while (!is_last && text->length < MASK_REACH && whole > 0 &&
           !strchr("\r\n", text->data[whole - 1]))
        whole--;
    if (whole > 0)
        console_write(text->data, whole);
    buffer_drop(text, whole);
}

/* The process has ended. Returns whether it must be started again, and if so resets the helper. */
static bool is_postponed(Helper *helper, Run *run)
{
    Child *child = &helper->child;
    if (child->reported && child->status == 0) {
        if (helper->repeatable)
            shortage_note_success(run);
        return false;
    }
    if (helper->cancelled || child->wedged || !(child->start_failed || helper->repeatable))
        return false;
    FailureCause cause = shortage_find_cause(run, helper->began, child->start_failed);
    helper->hit_shortage = cause == CAUSE_LONG_SHORTAGE;
    if (cause != CAUSE_SHORTAGE)
        return false;
    child_close(child);
    capture_clear(&helper->capture);
    buffer_clear(&helper->report);
    helper->started = helper->timed_out = false;
    return true;
}

bool helper_advance(Helper *helper, Run *run)
{
    if (!helper->started)
        return helper->cancelled;
    Child *child = &helper->child;
    bool gone = child_advance(child, run->now);

    Buffer printed = {0};
    child_read(&child->output, &printed);
    child_read(&child->stacks, &printed);
    capture_add(&helper->capture, printed.data, printed.length);
    if (helper->shown)
        show(helper, &printed, gone);
    child_read(&child->channel, helper->report.length < REPORT_LIMIT ? &helper->report : &printed);
    buffer_free(&printed);

    if (child->stage == STAGE_RUNNING && run->now >= helper->began + helper->timeout) {
        helper->timed_out = true;
        child_escalate(child, STAGE_TERMINATE, run->now);
    }
    return gone && !is_postponed(helper, run);
}

void helper_cancel(Helper *helper, const Run *run)
{
    helper->cancelled = true;
    if (helper->started)
        child_escalate(&helper->child, STAGE_KILL, run->now);
}

void helper_report_exit(const Helper *helper, const Run *run)
{
    const Child *child = &helper->child;
    Buffer output = {0};
    capture_text(&helper->capture, &output);
    HelperExit report = {
        .number = helper->number,
        .seconds = helper->started ? run->now - helper->began : 0,
        .exit_status = {child->reported && WIFEXITED(child->status), WEXITSTATUS(child->status)},
        .signal = child_signal(child),
        .timed_out = helper->timed_out,
        .cancelled = helper->cancelled,
        .hit_shortage = helper->hit_shortage,
        .keeper = child->wedged ? child->keeper : 0,
        .output = &output,
        .report = &helper->report,
    };
    run->hooks.on_helper_exit(run->hooks.context, &report);
    buffer_free(&output);
}

size_t helper_count_awaited(const Run *run)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->helpers); i++)
        count += !run->helpers[i]->background;
    return count;
}

void helper_free(Helper *helper)
{
    if (helper->started)
        child_close(&helper->child);
    child_free_command(&helper->command);
    arrfree(helper->devices);
    capture_clear(&helper->capture);
    buffer_free(&helper->report);
    buffer_free(&helper->unshown);
    free(helper);
}
