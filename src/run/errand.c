#include "run/errand.h"

#include "base/console.h"
#include "base/memory.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

enum { REPORT_LIMIT = 1 << 20 };

void errand_start(Errand *errand, const Run *run)
{
    errand->started = true;
    errand->began = run->now;
    errand->capture.output.limits = (ExcerptLimits){.head = errand->kept, .tail = errand->kept};
    char **pin = device_pin(errand->devices);
    Error error;
    if (!child_start(&errand->child, &errand->command, pin, run->settings.patience, &error)) {
        capture_add(&errand->capture, error.text, strlen(error.text));
        errand->child.rung = RUNG_GONE;
        errand->child.deadline = run->now;
    }
    memory_free_strings(pin);
}

double errand_watch(const Errand *errand, struct pollfd *watched)
{
    if (errand->started)
        return child_watch(&errand->child, errand->began + errand->timeout, watched);
    for (size_t i = 0; i < CHILD_DESCRIPTORS; i++)
        watched[i] = (struct pollfd){.fd = -1};
    return errand->cancelled ? 0 : INFINITY;
}

bool errand_advance(Errand *errand, const Run *run)
{
    if (!errand->started)
        return errand->cancelled;
    Child *child = &errand->child;
    bool gone = child_advance(child, run->now);

    Buffer printed = {0};
    child_read(&child->output, &printed);
    child_read(&child->stacks, &printed);
    capture_add(&errand->capture, printed.data, printed.length);
    if (errand->shown && printed.length > 0)
        console_write(printed.data, printed.length);
    child_read(&child->channel, errand->report.length < REPORT_LIMIT ? &errand->report : &printed);
    buffer_free(&printed);

    if (child->rung == RUNG_RUNNING && run->now >= errand->began + errand->timeout) {
        errand->overdue = true;
        child_climb(child, RUNG_TERMINATE, run->now);
    }
    return gone;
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
    free(errand);
}
