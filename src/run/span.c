#include "run/span.h"

#include "base/memory.h"
#include "base/secrets.h"

#include <string.h>

void span_note(Span *span, const Record *message)
{
    if (message->importing)
        memory_assign(&span->importing, message->importing);
    if (message->signal)
        memory_assign(&span->signal, message->signal);
    if (message->state != STATE_NONE)
        span->state = message->state;
    if (message->message) {
        memory_assign(&span->message, message->message);
        secrets_hide_text(span->message);
    }
    if (message->log)
        capture_add(&span->capture, message->log, strlen(message->log));
    if (message->traceback)
        capture_note(&span->capture, "traceback", message->traceback);
    span->reruns += message->reruns;
    span->inherited = span->inherited || message->inherited;
}

void span_free(Span *span)
{
    capture_clear(&span->capture);
    buffer_free(&span->children);
    free(span->importing);
    free(span->message);
    free(span->signal);
}
