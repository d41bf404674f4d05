#include "run/errand.h"

#include "base/console.h"
#include "base/mask.h"
#include "base/memory.h"
#include "run/shortage.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

enum { REPORT_LIMIT = 1 << 20 };

void errand_start(Errand *errand, const Run *run)
{
    errand->started = true;
    errand->began = run->now;
    errand->capture.output.limits = (ExcerptLimits){.head = errand->kept, .tail = errand->kept};
    ChildOptions options = {device_pin(errand->devices), run->settings.patience, NULL, NULL};
    Error error;
    if (!child_start(&errand->child, &errand->command, &options, &error)) {
        capture_add(&errand->capture, error.text, strlen(error.text));
        errand->child.rung = RUNG_GONE;
        errand->child.deadline = run->now;
    }
    memory_free_strings(options.variables);
}

double errand_watch(const Errand *errand, struct pollfd *watched)
{
    if (errand->started)
        return child_watch(&errand->child, errand->began + errand->timeout, watched);
    for (size_t i = 0; i < CHILD_DESCRIPTORS; i++)
        watched[i] = (struct pollfd){.fd = -1};
    return errand->cancelled ? 0 : INFINITY;
}

/* A line at a time, since the console cannot hide a secret that comes in two parts. */
static void show(Errand *errand, const Buffer *printed, bool is_last)
{
    Buffer *text = &errand->unshown;
    buffer_add(text, printed->data, printed->length);
    size_t whole = text->length;
    while (!is_last && text->length < MASK_REACH && whole > 0 &&
           !strchr("\r\n", text->data[whole - 1]))
        whole--;
    if (whole > 0)
        console_write(text->data, whole);
    buffer_drop(text, whole);
}

/* It is over. Returns whether it is to be started again, and if so makes it ready for that. */
static bool is_put_off(Errand *errand, Run *run)
{
    Child *child = &errand->child;
    if (child->reported && child->status == 0) {
        if (errand->repeatable)
            shortage_note_success(run);
        return false;
    }
    if (errand->cancelled || child->wedged || !(child->unmade || errand->repeatable))
        return false;
    Blame blame = shortage_judge(run, errand->began, child->unmade);
    errand->starved = blame == BLAME_LASTING;
    if (blame != BLAME_SHORTAGE)
        return false;
    child_close(child);
    capture_clear(&errand->capture);
    buffer_clear(&errand->report);
    errand->started = errand->overdue = false;
    return true;
}

bool errand_advance(Errand *errand, Run *run)
{
    if (!errand->started)
        return errand->cancelled;
    Child *child = &errand->child;
    bool gone = child_advance(child, run->now);

    Buffer printed = {0};
    child_read(&child->output, &printed);
    child_read(&child->stacks, &printed);
    capture_add(&errand->capture, printed.data, printed.length);
    if (errand->shown)
        show(errand, &printed, gone);
    child_read(&child->channel, errand->report.length < REPORT_LIMIT ? &errand->report : &printed);
    buffer_free(&printed);

    if (child->rung == RUNG_RUNNING && run->now >= errand->began + errand->timeout) {
        errand->overdue = true;
        child_climb(child, RUNG_TERMINATE, run->now);
    }
    return gone && !is_put_off(errand, run);
}

void errand_cancel(Errand *errand, const Run *run)
{
    errand->cancelled = true;
    if (errand->started)
        child_climb(&errand->child, RUNG_KILL, run->now);
}

void errand_return(const Errand *errand, const Run *run)
{
    const Child *child = &errand->child;
    Buffer output = {0};
    capture_text(&errand->capture, &output);
    Returned returned = {
        .number = errand->number,
        .seconds = errand->started ? run->now - errand->began : 0,
        .exit_status = {child->reported && WIFEXITED(child->status), WEXITSTATUS(child->status)},
        .signal = child_signal(child),
        .overdue = errand->overdue,
        .cancelled = errand->cancelled,
        .starved = errand->starved,
        .keeper = child->wedged ? child->keeper : 0,
        .output = &output,
        .report = &errand->report,
    };
    run->hooks.returned(run->hooks.context, &returned);
    buffer_free(&output);
}

size_t errand_count_awaited(const Run *run)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->errands); i++)
        count += !run->errands[i]->background;
    return count;
}

void errand_free(Errand *errand)
{
    if (errand->started)
        child_close(&errand->child);
    child_free_command(&errand->command);
    arrfree(errand->devices);
    capture_clear(&errand->capture);
    buffer_free(&errand->report);
    buffer_free(&errand->unshown);
    free(errand);
}
