#include "run/trace.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "cause/clues.h"

/* A longer line is cut in pieces. A call of MIOpen or a kernel's name can have thousands of bytes.
 */
enum { LINE_BYTES = 16 << 10, CALL_LEVEL = 3 };

/* ":3:hip_module.cpp   :462 : ". It can follow a test's own text on the same line. */
static Expression HIP_PREFIX = {.text = ":([0-5]):[\\w.+-]* *: *\\d+ *: "};
static Expression LAUNCH = {.text = "ShaderName : (\\S.*?)(?:\\.kd| \\[clone \\.kd\\])?\\s*$"};
static Expression RETURN = {.text = "\\b(hip\\w+): Returned (hip\\w+)"};
static Expression ENTRY = {.text = "(?:\\b|\\[32m)(hip\\w+) \\("};
static Expression USES_GPU = {.text = "\\Ahip\\w*(?:Launch\\w*Kernel|GraphLaunch|Memcpy|Memset)"};
static Expression GPU_FAULT = {.text =
                                   "\\AhipError(?:Illegal|LaunchFailure|LaunchTime|Assert|ECC)"};

/* Correct programs get these errors all the time. */
static Expression HARMLESS = {
    .text = "Get|Query|Peek|Returned hip(?:Success|Error(?:NotReady|NotFound|\\w*Already))"};

static Expression LIBRARY_CALL = {
    .text = "(?<!\\S)\\S*(?:rocblas-bench|hipblaslt-bench|MIOpenDriver) .*\\S"};
static Expression SAMPLE = {.text = "outlast: OpInfo sample (\\d+)$"}; /* see outlast_samples.py */

static void set(Trace *trace, Buffer *field, View text)
{
    if (trace->has_faulted)
        return;
    buffer_clear(field);
    view_add(field, text);
}

static void note_launch(Trace *trace, View kernel)
{
    bool is_running = trace->kernel.length > 0 && trace->status.length == 0;
    bool is_graph = view_find(view_of_buffer(&trace->open_call), "Graph") != NULL;
    if (!is_running)
        set(trace, &trace->other_kernel, (View){0});
    else if ((trace->open_calls > 1 || is_graph) && !view_is(kernel, trace->kernel.data))
        set(trace, &trace->other_kernel, view_of_buffer(&trace->kernel));
    set(trace, &trace->kernel, kernel);
    set(trace, &trace->status, (View){0});
    trace->launched_at = clock_steady();
}

/* The lines do not say which thread or rank returned, so a kernel is known to have ended only when
 * all of them have. */
static void note_return(Trace *trace, const Groups *groups)
{
    View whole = groups->of[0], call = groups->of[1], status = groups->of[2];
    bool is_fault = view_match(status, &GPU_FAULT, NULL);
    bool uses_gpu = view_match(call, &USES_GPU, NULL);
    trace->open_calls -= uses_gpu && trace->open_calls > 0;
    if (uses_gpu && (trace->open_calls == 0 || is_fault) && trace->status.length == 0)
        set(trace, &trace->status, status);
    if (trace->open_calls == 0 && !is_fault)
        set(trace, &trace->open_call, (View){0});
    if (!is_fault && trace->failed_call.length == 0 && !view_match(whole, &HARMLESS, NULL))
        set(trace, &trace->failed_call, whole);
    trace->has_faulted |= is_fault;
    trace->is_waiting = view_is(status, "hipErrorNotReady");
}

/* Returns whether it is a line about a launch or a call. */
static bool read_call(Trace *trace, View line, bool has_prefix)
{
    Groups groups;
    if (view_match(line, &LAUNCH, &groups)) {
        note_launch(trace, groups.of[1]);
    } else if (view_match(line, &RETURN, &groups)) {
        note_return(trace, &groups);
    } else if (has_prefix && view_match(line, &ENTRY, &groups)) {
        trace->is_waiting = true;
        if (view_match(groups.of[1], &USES_GPU, NULL)) {
            set(trace, &trace->open_call, groups.of[1]);
            trace->open_calls++;
        }
    } else {
        return false;
    }
    return true;
}

/* Returns the part of the line that stays in the output. */
static View read_line(Trace *trace, View line)
{
    Groups groups;
    bool has_prefix = view_match(line, &HIP_PREFIX, &groups);
    int level = has_prefix ? *groups.of[1].at - '0' : CALL_LEVEL;
    View before = view_head(line, has_prefix ? (size_t)(groups.of[0].at - line.at) : 0);
    View kept = level > trace->settings.kept_level ? before : line;
    if (read_call(trace, line, has_prefix))
        return kept;
    if (view_match(line, &LIBRARY_CALL, &groups)) {
        set(trace, &trace->library_call, groups.of[0]);
        return (View){0};
    }
    if (view_match(line, &SAMPLE, &groups)) {
        set(trace, &trace->sample, groups.of[1]);
        return view_head(line, (size_t)(groups.of[0].at - line.at));
    }
    Clues clues = {0};
    clues_find(&clues, line, (View){0});
    const Clue *fault = &clues.best[CLUE_FAULT];
    trace->has_faulted |= fault->line.at && !(fault->name && strcmp(fault->name, "sanitizer") == 0);
    return has_prefix && !fault->line.at ? kept : line;
}

void trace_add(Trace *trace, const char *bytes, size_t length, Excerpt *output)
{
    for (View rest = {bytes, length}; rest.length > 0;) {
        View piece = view_head(rest, LINE_BYTES - trace->line.length);
        const char *newline = memchr(piece.at, '\n', piece.length);
        piece.length = newline ? (size_t)(newline + 1 - piece.at) : piece.length;
        view_add(&trace->line, piece);
        rest = view_from(rest, view_end(piece));
        if (!newline && trace->line.length < LINE_BYTES)
            return;
        View kept = read_line(trace, view_of_buffer(&trace->line));
        if (kept.length > 0)
            excerpt_add(output, kept.at, kept.length);
        buffer_clear(&trace->line);
    }
}

void trace_summary(const Trace *trace, Buffer *out)
{
    const struct {
        const char *name;
        const Buffer *text;
    } fields[] = {
        {"kernel", &trace->kernel},
        {"status", &trace->status},
        {"other_kernel", &trace->other_kernel},
        {"open_call", &trace->open_call},
        {"failed_call", &trace->failed_call},
        {"library_call", &trace->library_call},
        {"sample", &trace->sample},
    };
    Json json = json_open(out, false);
    yajl_gen_map_open(json.generator);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (fields[i].text->length > 0) {
            json_text(&json, fields[i].name);
            json_bytes(&json, fields[i].text->data, fields[i].text->length);
        }
    }
    json_text(&json, "is_waiting");
    yajl_gen_bool(json.generator, trace->is_waiting);
    json_text(&json, "seconds");
    json_number(&json, trace->kernel.length > 0 ? clock_steady() - trace->launched_at : 0);
    json_text(&json, "has_faulted");
    yajl_gen_bool(json.generator, trace->has_faulted);
    yajl_gen_map_close(json.generator);
    json_close(&json);
}

void trace_clear(Trace *trace)
{
    Buffer *buffers[] = {&trace->line,         &trace->kernel,    &trace->status,
                         &trace->other_kernel, &trace->open_call, &trace->failed_call,
                         &trace->library_call, &trace->sample};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    *trace = (Trace){.settings = trace->settings};
}
