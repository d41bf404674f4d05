/* What a worker printed during one attempt, or while starting or exiting. Only the head and the
 * tail are kept, so that gigabytes of output cost neither memory nor disk. */
#ifndef OUTLAST_RUN_CAPTURE_H
#define OUTLAST_RUN_CAPTURE_H

#include "base/buffer.h"
#include "base/excerpt.h"
#include "gpu/kernel_log.h"
#include "run/trace.h"

/* Set `output.limits` and `trace.settings`, and zero the rest. */
typedef struct Capture {
    Excerpt output;
    Trace trace;
    Buffer kernel, notes;
    bool unsaved;  /* it has grown since it was last saved */
    bool has_file; /* it has been saved */
} Capture;

void capture_add(Capture *capture, const char *bytes, size_t length);

/* Keeps a traceback or similar text apart from the output, so that heavy output cannot displace
 * it. */
void capture_note(Capture *capture, const char *title, const char *text);

/* Notes what the trace has found, if it is on. */
void capture_note_trace(Capture *capture);

/* Keeps a line of the kernel log, unless there are hundreds already: the first are the most
 * useful. */
void capture_kernel_line(Capture *capture, const KernelLine *line);

/* Adds the output and the kernel's lines to `out`, without the notes. */
void capture_text(const Capture *capture, Buffer *out);

bool capture_is_empty(const Capture *capture);

/* Adds the output and then the notes to `out`, with their secrets hidden. */
void capture_whole(const Capture *capture, Buffer *out);

/* Empties the capture, and frees its memory. It can be used again. */
void capture_clear(Capture *capture);

#endif
