#include "run/capture.h"

#include "base/file.h"

enum { NOTES_LIMIT = 256 << 10, KERNEL_LIMIT = 64 << 10 };

void capture_add(Capture *capture, const char *bytes, size_t length)
{
    if (length == 0)
        return;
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
    buffer_add(out, capture->kernel.data, capture->kernel.length);
}

bool capture_is_empty(const Capture *capture)
{
    return capture->output.total == 0 && capture->kernel.length == 0 && capture->notes.length == 0;
}

bool capture_save(Capture *capture, const char *path, const Mask *secrets, Error *error)
{
    if (!capture->unsaved)
        return true;
    capture->unsaved = false;
    Buffer text = {0};
    capture_text(capture, &text);
    buffer_add(&text, capture->notes.data, capture->notes.length);
    mask_values(secrets, text.data, text.length);
    bool ok = file_replace(path, text.data, text.length, FILE_CACHED, error);
    buffer_free(&text);
    return ok;
}

void capture_clear(Capture *capture)
{
    excerpt_clear(&capture->output);
    buffer_free(&capture->kernel);
    buffer_free(&capture->notes);
    *capture = (Capture){.output = capture->output};
}
