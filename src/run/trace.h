/* Reads the logs of HIP and of ROCm's libraries as a test prints them, and takes them out of its
 * output. They can be gigabytes, and would displace the rest of the output and change its cause.
 * What is kept of them is what the GPU was doing when it faulted, or when the test ended. */
#ifndef OUTLAST_RUN_TRACE_H
#define OUTLAST_RUN_TRACE_H

#include "base/excerpt.h"

#include <stdbool.h>

/* The title of the note that has trace_summary. */
#define TRACE_NOTE "trace"

typedef struct TraceSettings {
    bool is_on;
    int kept_level; /* HIP's lines up to this level stay in the output */
} TraceSettings;

/* Set `settings` and zero the rest. */
typedef struct Trace {
    TraceSettings settings;
    Buffer line;         /* that has no end yet */
    Buffer kernel;       /* the last that was launched */
    Buffer status;       /* that its launch returned; empty until then */
    Buffer other_kernel; /* that may have been running at the same time */
    Buffer open_call;    /* the last launch or copy that began, until it returns */
    Buffer failed_call;  /* the first that returned an error that is not a GPU fault */
    Buffer library_call; /* the last, as a benchmark command */
    Buffer sample;       /* the index of the OpInfo sample that the test took last */
    long open_calls;     /* launches and copies. More than one takes several threads or ranks */
    double launched_at;  /* that kernel, by clock_steady */
    bool is_waiting;     /* the last HIP call has not returned, or found the GPU busy */
    bool has_faulted;    /* nothing changes after that */
} Trace;

/* Adds to `output` the complete lines that are not from a log. */
void trace_add(Trace *trace, const char *bytes, size_t length, Excerpt *output);

/* Adds one line of JSON, whose fields are in lua/types/trials.lua. */
void trace_summary(const Trace *trace, Buffer *out);

/* Keeps the settings. */
void trace_clear(Trace *trace);

#endif
