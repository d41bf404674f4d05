#include "run/capture.h"

#include "base/secrets.h"

enum { NOTES_LIMIT = 256 << 10, KERNEL_LIMIT = 64 << 10 };

void capture_add(Capture *capture, const char *bytes, size_t length)
{
    if (length == 0)
        return;
    if (capture->trace.settings.is_on)
        trace_add(&capture->trace, bytes, length, &capture->output);
    else
        excerpt_add(&capture->output, bytes, length);
    capture->unsaved = true;
}

void capture_note(Capture *capture, const char *title, const char *text)
{
    int room = NOTES_LIMIT - (int)capture->notes.length;
    if (room <= 0)
        return;
    buffer_format(&capture->notes, "\n--- outlast: %s ---\n%.*s\n", title, room, text);
    capture->unsaved = true;
}

void capture_note_trace(Capture *capture)
{
    if (!capture->trace.settings.is_on)
        return;
    Buffer summary = {0};
    trace_summary(&capture->trace, &summary);
    capture_note(capture, TRACE_NOTE, summary.data);
    buffer_free(&summary);
}

void capture_kernel_line(Capture *capture, const KernelLine *line)
{
    if (capture->kernel.length >= KERNEL_LIMIT)
        return;
    buffer_add_text(&capture->kernel, capture->kernel.length == 0 ? "\n--- kernel log ---\n" : "");
    kernel_log_format(line, &capture->kernel);
    if (capture->kernel.length >= KERNEL_LIMIT)
        buffer_add_text(&capture->kernel, "[outlast: any later lines were dropped]\n");
    capture->unsaved = true;
}

void capture_text(const Capture *capture, Buffer *out)
{
    excerpt_text(&capture->output, out);
    buffer_add(out, capture->trace.line.data, capture->trace.line.length);
    buffer_add(out, capture->kernel.data, capture->kernel.length);
}

bool capture_is_empty(const Capture *capture)
{
    return capture->output.total == 0 && capture->trace.line.length == 0 &&
           capture->kernel.length == 0 && capture->notes.length == 0;
}

void capture_whole(const Capture *capture, Buffer *out)
{
    capture_text(capture, out);
    buffer_add(out, capture->notes.data, capture->notes.length);
    secrets_hide(out->data, out->length);
}

void capture_clear(Capture *capture)
{
    excerpt_clear(&capture->output);
    buffer_free(&capture->kernel);
    buffer_free(&capture->notes);
    trace_clear(&capture->trace);
    *capture = (Capture){.output = capture->output, .trace = capture->trace};
}
