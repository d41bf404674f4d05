#include "merge/run_tests.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

typedef struct Outcome {
    State state; /* STATE_NONE until its line is read */
    double duration;
    char signal[16];
} Outcome;

typedef struct Log {
    Table *table;
    Source *source;
    bool recognised, concurrent, after_rule;
    long planned;
    double clock; /* only a worker's log says when it began */
    char *gpu;

    /* The section that is being read: a test's, a batch's or neither. */
    char *node;
    long number; /* of the attempt, or 0 for the result of a batch */
    bool in_batch;
    Outcome outcome;
    Excerpt output;

    /* The last batch that failed. */
    char *batch_output;
    Outcome batch;
} Log;

static const char RULE[] = "======================================================================";

static const char *after_any(const char *text, const char *part)
{
    return text_after(text ? strstr(text, part) : NULL, part);
}

/* pytest's summary has a line for each test, but cuts it to the terminal's width. */
static char *find_message(const char *output, const char *node)
{
    Buffer lead = {0};
    buffer_format(&lead, " %s - ", node);
    const char *found = after_any(output, lead.data);
    size_t length = found ? strcspn(found, "\n") : 0;
    buffer_free(&lead);
    if (length < 3 || text_after(found + length - 3, "...")) {
        const char *raised = text_after(output, "E   ");
        raised = raised ? raised : after_any(output, "\nE   ");
        found = raised ? raised : found ? found : strstr(output, "Fatal Python error");
    }
    return found ? memory_check(strndup(found, strcspn(found, "\n"))) : NULL;
}

/* Whether the output has the whole ID, and not only as the start of a longer ID. */
static bool mentions(const char *output, const char *node)
{
    for (const char *rest = output; (rest = after_any(rest, node));)
        if (*rest == ' ' || *rest == '\n')
            return true;
    return false;
}

static void add_attempt(Log *log, Record attempt, Outcome outcome, const char *output)
{
    bool is_bad = record_state_is_failure(outcome.state);
    char *message = NULL;
    if (is_bad && attempt.number == 0 && mentions(log->batch_output, attempt.node)) {
        output = log->batch_output;
        memcpy(outcome.signal, log->batch.signal, sizeof outcome.signal);
    }
    if (is_bad && output && *output) {
        attempt.log = output;
        attempt.message = message = find_message(output, attempt.node);
    }
    const Node *node = table_node(log->table, attempt.node);
    if (attempt.number == 0) /* from a batch: it counts up only after an announced retry */
        attempt.number = node && node->result.state == STATE_NONE ? node->result.attempts + 1 : 1;
    log->clock += log->clock > 0 ? outcome.duration : 0;
    attempt.state = outcome.state;
    attempt.time = clock_round(log->clock);
    attempt.duration = outcome.duration;
    attempt.signal = outcome.signal[0] ? outcome.signal : NULL;
    attempt.gpu = log->gpu;
    table_add_foreign(log->table, &attempt);
    free(message);
}

static void end_section(Log *log)
{
    Buffer output = {0};
    excerpt_text(&log->output, &output);
    Record record = {.node = log->node, .number = log->number};
    if (log->in_batch && log->outcome.state != STATE_NONE) {
        memory_assign(&log->batch_output, output.data);
        log->batch = log->outcome;
    } else if (log->node && log->outcome.state > STATE_NONE && log->outcome.state < STATE_MISSED) {
        add_attempt(log, record, log->outcome, log->number > 0 ? output.data : NULL);
    } else if (log->node && !table_node(log->table, log->node)) {
        record.event = "result";
        record.state = STATE_MISSED;
        record.reason = log->outcome.state == STATE_MISSED ? "no-worker" : "pending";
        table_add(log->table, &record);
    }
    memory_assign(&log->node, NULL);
    log->in_batch = false;
    log->number = 0;
    log->outcome = (Outcome){0};
    excerpt_clear(&log->output);
    buffer_free(&output);
}

/* Such as "FAILED (0.34s, signal: SIGABRT)", or "FILE FAILED (a.py) with exit code -6". */
static bool read_outcome(const char *text, bool of_batch, Outcome *outcome)
{
    if (of_batch != (text_after(text, "FILE ") != NULL))
        return false;
    text += of_batch ? strlen("FILE ") : 0;
    size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    char word[16] = {0};
    memcpy(word, text, length < sizeof word ? length : 0);
    State state = strcmp(word, "TIMEOUT") == 0 ? STATE_TIMEDOUT : record_state_named(word);
    const char *rest = text + length;
    if (state == STATE_NONE ||
        !(text_after(rest, " (") || text_after(rest, " after ") || text_after(rest, ": ")))
        return false;

    const char *seconds = after_any(rest, " after ");
    double duration = of_batch ? 0 : strtod(seconds ? seconds : rest + 2, NULL);
    *outcome = (Outcome){state, duration > 0 && duration < 1e9 ? duration : 0, ""};
    const char *signal = after_any(rest, "signal: SIG");
    const char *code = after_any(rest, "exit code -");
    signal = code ? sigabbrev_np((int)strtol(code, NULL, 10)) : signal;
    if (signal)
        snprintf(outcome->signal, sizeof outcome->signal, "SIG%.*s", (int)strcspn(signal, ")"),
                 signal);
    return true;
}

/* The outcome can follow output that lacks a newline. The last outcome counts, since a test can
 * print similar text. */
static bool take_outcome(Log *log, const Line *line)
{
    const char *text = after_any(line->text, "\u2717 ");
    text = text ? text : after_any(line->text, "\u2713 ");
    Outcome outcome;
    if (!text || !read_outcome(text, log->in_batch, &outcome))
        return false;
    if (!log->node && !log->in_batch)
        source_warn(log->source, line->number, "skipped a result that follows no test's name");
    log->outcome = outcome;
    return true;
}

/* Lines that begin or end a section. */
static bool take_heading(Log *log, const char *text)
{
    const char *node = log->after_rule ? text_after(text, "Running: ") : NULL;
    const char *retried = after_any(text_after(text, "Fresh-process retry "), " for ");
    const char *retried_end = retried ? strstr(retried, " (process timeout") : NULL;
    bool batch = log->after_rule && text_after(text, "Running file batch: ");
    bool summary = log->after_rule && text_after(text, "TEST SUMMARY");
    if (!(node && *node) && !retried_end && !batch && !summary &&
        !text_after(text, "PyTorch path: "))
        return false;
    end_section(log);
    log->recognised = true;
    log->in_batch = batch;
    memory_assign(&log->node, node);
    if (retried_end) {
        char *id = memory_check(strndup(retried, (size_t)(retried_end - retried)));
        add_attempt(log, (Record){.node = id, .retry = true}, (Outcome){.state = STATE_FAILED},
                    NULL);
        free(id);
    }
    return true;
}

/* Lines from before the first section. */
static void take_preamble(Log *log, const char *text)
{
    const char *rest;
    bool zoned;
    if ((rest = text_after(text, "Found ")) || (rest = text_after(text, "Assigned tests: ")) ||
        (rest = text_after(text, "Running ")))
        log->planned = strtol(rest, NULL, 10) > 0 ? strtol(rest, NULL, 10) : log->planned;
    else if ((rest = text_after(text, "GPU: ")))
        memory_assign(&log->gpu, rest);
    else if ((rest = text_after(text, "Worker start: ")) && clock_parse(rest, &log->clock, &zoned))
        log->source->local_time |= !zoned;
    log->concurrent |= strstr(text, "suite-level GPU concurrency") != NULL;
}

/* False for the tool's own separators and notices. Output can follow a state, as after a
 * timeout. */
static bool is_output(const Log *log, const char *text)
{
    bool is_notice =
        text[0] == '[' || text_after(text, "Retrying ") || text_after(text, "Consistent failure ");
    return (log->outcome.state == STATE_NONE || !is_notice) && strcmp(text, RULE) != 0;
}

static bool take_line(Log *log, Line line, Error *error)
{
    while (line.length > 0 && strchr(" \t\r", line.text[line.length - 1]))
        line.text[--line.length] = '\0';
    const char *number = log->output.total == 0 ? text_after(line.text, "Attempt: ") : NULL;
    if (log->node && number) {
        log->number = strtol(number, NULL, 10);
    } else if (!take_heading(log, line.text) && !take_outcome(log, &line)) {
        if (!log->node && !log->in_batch) {
            take_preamble(log, line.text);
        } else if (is_output(log, line.text)) {
            excerpt_add(&log->output, line.text, strlen(line.text));
            excerpt_add(&log->output, "\n", 1);
        }
    }
    log->after_rule = line.length == 0 ? log->after_rule : strcmp(line.text, RULE) == 0;
    Error cause;
    return line.length <= BOUNDS_ID ||
           record_check(&(Record){.event = "test", .node = log->node}, &cause) ||
           error_set(error, "%s:%zu: %s", log->source->name, line.number, cause.text);
}

static bool finish(Log *log, const char *opening, Error *error)
{
    long named = 0;
    for (size_t i = 0; i < arrlenu(log->table->suites); i++)
        named += arrlen(log->table->suites[i].nodes);
    Source *source = log->source;
    if (!log->recognised)
        return error_set(error,
                         "%s:1: not JSON Lines, JUnit XML or a log of run_tests.py; it begins: %s",
                         source->name, opening);
    if (log->concurrent && named == 0)
        return error_set(error,
                         "%s holds only totals: the results are in the logs beside it that end in "
                         ".worker0, .worker1 and so on, and .serial",
                         source->name);
    source->unnamed = log->planned > named ? log->planned - named : 0;
    return true;
}

bool run_tests_read(Table *table, Source *source, Error *error)
{
    Log log = {.table = table, .source = source, .output.limits = SOURCE_OUTPUT_KEPT};
    const char *head = buffer_text(&source->input.ahead);
    char opening[40];
    snprintf(opening, sizeof opening, "%.*s", (int)strcspn(head, "\r\n"), head);
    Lines lines = {0};
    bool ok;
    do {
        ok = input_lines(&source->input, &lines, error);
        for (size_t i = 0; ok && i < arrlenu(lines.ends); i++)
            ok = take_line(&log, input_line(&lines, i), error);
    } while (ok && arrlenu(lines.ends) > 0);
    end_section(&log);
    ok = ok && finish(&log, opening, error);
    input_free_lines(&lines);
    free(log.batch_output);
    free(log.gpu);
    return ok;
}
