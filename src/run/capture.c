#include "run/capture.h"

#include "base/file.h"

enum { NOTES_LIMIT = 256 << 10, KERNEL_LIMIT = 64 << 10 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

void capture_add(Capture *capture, const char *bytes, size_t length)
{
    if (length == 0)
        return;
    size_t to_head = least(length, capture->limits.head - capture->head.length);
    buffer_add(&capture->head, bytes, to_head);
    buffer_add(&capture->tail, bytes + to_head, length - to_head);
    /* Trimming only at twice the limit moves each byte at most once. */
    if (capture->tail.length > 2 * capture->limits.tail)
        buffer_drop(&capture->tail, capture->tail.length - capture->limits.tail);
    capture->total += length;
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
    size_t kept = least(capture->tail.length, capture->limits.tail);
    unsigned long long dropped = capture->total - capture->head.length - kept;
    buffer_add(out, capture->head.data, capture->head.length);
    if (dropped > 0)
        buffer_format(out, "\n[outlast: %llu bytes of output dropped here]\n", dropped);
    buffer_add(out, buffer_text(&capture->tail) + capture->tail.length - kept, kept);
    buffer_add(out, capture->kernel.data, capture->kernel.length);
}

bool capture_is_empty(const Capture *capture)
{
    return capture->total == 0 && capture->kernel.length == 0 && capture->notes.length == 0;
}

bool capture_save(Capture *capture, const char *path, Error *error)
{
    if (!capture->unsaved)
        return true;
    capture->unsaved = false;
    Buffer text = {0};
    capture_text(capture, &text);
    buffer_add(&text, capture->notes.data, capture->notes.length);
    bool ok = file_replace(path, text.data, text.length, FILE_CACHED, error);
    buffer_free(&text);
    return ok;
}

void capture_clear(Capture *capture)
{
    buffer_free(&capture->head);
    buffer_free(&capture->tail);
    buffer_free(&capture->kernel);
    buffer_free(&capture->notes);
    *capture = (Capture){.limits = capture->limits};
}
