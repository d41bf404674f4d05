#include "cause/cause.h"

#include "base/memory.h"
#include "base/text.h"
#include "cause/facts.h"
#include "cause/key.h"
#include "cause/line.h"
#include "cause/numbers.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { LINE_WIDTH = 300, DETAIL_WIDTH = 120, KERNEL_WIDTH = 1000, ID_BITS = 40 };

static void add_text(Buffer *out, View text, size_t width)
{
    text = view_head(text, VIEW_LINE_BYTES);
    bool is_plain = text.length <= width;
    for (size_t i = 0; i < text.length; i++)
        is_plain &= text.at[i] >= ' ' && text.at[i] <= '~';
    if (is_plain) {
        view_add(out, text);
        return;
    }
    Buffer joined = {0};
    for (View line; view_next_line(&text, &line);) {
        buffer_add_text(&joined, joined.length > 0 ? " " : "");
        view_add(&joined, view_trim(line));
    }
    text_line(out, buffer_text(&joined), joined.length, width);
    buffer_free(&joined);
}

static void quote(Cause *cause, View line)
{
    add_text(&cause->line, line, LINE_WIDTH);
    cause->quoted = cause->line.length;
}

static void set_rank(Cause *cause, int rank)
{
    cause->rank = (Optional){.present = rank >= 0, .value = rank >= 0 ? rank : 0};
}

/* The rank that raised the exception, unless that rank only saw another go away. */
static int raising_rank(const Facts *facts)
{
    const Exception *exception = &facts->exception;
    return exception->is_of_child && !exception->is_about_peer ? exception->rank : LINE_NO_RANK;
}

static void add_top(Cause *cause, Top top)
{
    if (top.function.length == 0)
        return;
    buffer_add_text(&cause->line, " in ");
    add_text(&cause->line, top.function, DETAIL_WIDTH);
    if (top.file.length > 0) {
        buffer_add_text(&cause->line, " (");
        add_text(&cause->line, top.file, DETAIL_WIDTH);
        buffer_add_text(&cause->line, ")");
    }
    key_add_words(&cause->key, top.function); /* a generated file's name varies */
}

static void take_clue(Cause *cause, const Facts *facts, const Clue *clue)
{
    View kernel = clues_kernel(&facts->clues);
    Clue identity = *clue;
    /* One bad access gives any reason, depending on its address. */
    if (kernel.length > 0 && clue->name && strcmp(clue->name, "memory fault") == 0)
        identity.groups = (Groups){0};
    quote(cause, clue->line);
    clues_add_key(&identity, &cause->key);
    if (kernel.length > 0) {
        add_text(&cause->kernel, kernel, KERNEL_WIDTH);
        key_add_kernel(&cause->key, kernel);
    }
    if (clue->name && strcmp(clue->name, "sanitizer") == 0 && clue->line.at >= facts->printed.at &&
        clue->line.at < view_end(facts->printed))
        add_top(cause, stack_native(view_from(facts->printed, clue->line.at)));
    bool has_raised = !facts->child.signal.at && raising_rank(facts) >= 0;
    set_rank(cause, clue->rank >= 0 ? clue->rank
                    : has_raised    ? raising_rank(facts)
                                    : facts->child.rank);
}

/* The line that says why a process ended, or why an exception that says nothing was raised. */
static const Clue *explanation_of(const Facts *facts, View signal)
{
    const Clue *best = facts->clues.best;
    bool has_exception = facts->exception.text.length > 0 && !signal.at;
    bool is_deliberate = !signal.at || view_is(signal, "SIGABRT");
    bool is_bare = has_exception && facts->exception.is_bare && !facts->child.exit_status.at;
    const bool applies[CLUE_KINDS] = {
        [CLUE_FATAL] = !is_bare,
        [CLUE_DIAGNOSTIC] = best[CLUE_PASS].line.at && !is_bare,
        [CLUE_LIBRARY] = is_deliberate && !facts->has_hung,
        [CLUE_LAST_WORDS] = facts->exit_status.present,
    };
    for (ClueKind kind = CLUE_FATAL; kind <= CLUE_LAST_WORDS; kind++)
        if (applies[kind] && best[kind].line.at)
            return &best[kind];
    return NULL;
}

/* A process's own report of its signal, and its stack. */
static void take_crash(Cause *cause, const Facts *facts, View signal)
{
    const Clue *crash = &facts->clues.best[CLUE_CRASH];
    bool is_child = facts->child.signal.at || facts->exception.text.length > 0;
    buffer_format(&cause->line, "%s died of %.*s", is_child ? "a child process" : "the process",
                  (int)view_head(signal, CAUSE_SIGNAL_BYTES).length, signal.at);
    cause->quoted = is_child ? cause->line.length : 0;
    key_add_words(&cause->key, signal);
    if (crash->line.at >= facts->printed.at && crash->line.at < view_end(facts->printed)) {
        View rest = view_from(facts->printed, crash->line.at);
        const char *python = view_find(rest, "Fatal Python error: ");
        Top top = python == rest.at ? (Top){0} : stack_native(rest);
        add_top(cause,
                top.function.at || !python ? top : stack_python(view_from(rest, python), true));
    }
    set_rank(cause, facts->child.rank);
}

static void take_hang(Cause *cause, const Facts *facts)
{
    int rank = LINE_NO_RANK;
    Top top = facts->stacks.at ? children_hang(facts->notes, facts->stacks, &rank)
                               : children_hang_in_output(facts->printed, &rank);
    quote(cause, facts->exception.text.length > 0 ? exception_headline(&facts->exception)
                 : facts->message.at              ? view_first_line(facts->message)
                                                  : view_of("timed out"));
    cause->quoted = 0;
    buffer_add_text(&cause->key, facts->is_stuck ? " stuck" : " hang");
    add_top(cause, top);
    set_rank(cause, rank);
}

static void take_exception(Cause *cause, const Facts *facts)
{
    const Exception *exception = &facts->exception;
    const char *numbers = numbers_classify(view_of_buffer(&exception->text));
    quote(cause, exception_headline(exception));
    cause->quoted = exception->is_inner ? cause->quoted : 0;
    if (numbers) {
        buffer_format(&cause->line, " (%s)", numbers);
        buffer_add_text(&cause->key, numbers);
    } else {
        exception_add_key(exception, &cause->key);
    }
    if (!numbers && exception->statement.length > 0 && exception->is_bare) {
        buffer_add_text(&cause->line, ", at: ");
        add_text(&cause->line, view_of_buffer(&exception->statement), DETAIL_WIDTH);
    }
    bool is_of_child = exception->is_of_child || (facts->is_unclear && facts->child.exit_status.at);
    set_rank(cause,
             raising_rank(facts) < 0 && is_of_child ? facts->child.rank : raising_rank(facts));
}

static void take_ending(Cause *cause, const Facts *facts, State state)
{
    if (facts->exit_status.present)
        buffer_format(&cause->line, "the process exited with status %ld", facts->exit_status.value);
    else
        add_text(&cause->line,
                 facts->message.at ? view_first_line(facts->message)
                                   : view_of(record_state_name(state)),
                 LINE_WIDTH);
    key_add_words(&cause->key, view_of_buffer(&cause->line));
}

static void take_silent_exit(Cause *cause, const Facts *facts)
{
    buffer_format(&cause->line, "a child process exited with status %d",
                  line_rank_of(facts->child.exit_status));
    cause->quoted = cause->line.length;
    key_add_words(&cause->key, view_of_buffer(&cause->line));
    set_rank(cause, facts->child.rank);
}

static void decide(Cause *cause, const Facts *facts, const Record *failure)
{
    const Clue *best = facts->clues.best;
    View signal = facts->deciding_signal;
    const Clue *clue = best[CLUE_FAULT].line.at         ? &best[CLUE_FAULT]
                       : signal.at || facts->is_unclear ? explanation_of(facts, signal)
                                                        : NULL;
    View headline = exception_headline(&facts->exception);
    if (clue) {
        take_clue(cause, facts, clue);
    } else if (signal.at) {
        take_crash(cause, facts, signal);
    } else if (facts->has_exited_silently) {
        take_silent_exit(cause, facts);
    } else if (facts->has_hung || view_find(headline, "terminated or timed out")) {
        take_hang(cause, facts);
    } else if (headline.length > 0) {
        take_exception(cause, facts);
    } else {
        take_ending(cause, facts, failure->state);
    }
    if (best[CLUE_PASS].line.at && (signal.at || facts->exception.is_vague)) {
        buffer_add_text(&cause->line, " (in the pass ");
        add_text(&cause->line, best[CLUE_PASS].groups.of[1], DETAIL_WIDTH);
        buffer_add_text(&cause->line, ")");
        cause->quoted = cause->line.length;
        view_add(&cause->key, best[CLUE_PASS].groups.of[1]);
    }
    cause->is_explained =
        headline.length > 0 && cause->quoted > 0 && (!clue || clue != &best[CLUE_FAULT]);
    /* The signals of peers are only a consequence. */
    if (facts->child.signal.at &&
        (cause->rank.present ? cause->rank.value == facts->child.rank
                             : signal.at || !facts->exception.is_of_child))
        snprintf(cause->signal, sizeof cause->signal, "%.*s", (int)facts->child.signal.length,
                 facts->child.signal.at);
}

static void set_id(Cause *cause)
{
    uint64_t hash = XXH3_64bits(cause->key.data, cause->key.length);
    snprintf(cause->id, sizeof cause->id, "c%010" PRIx64, hash >> (64 - ID_BITS));
}

static void apply_rules(Cause *cause, const Facts *facts, const Record *failure,
                        const CauseRule *rules)
{
    View candidates[] = {view_of_buffer(&cause->line), view_of_buffer(&facts->exception.text),
                         facts->printed, facts->notes};
    View texts[COUNT_OF(candidates) + 1] = {{0}};
    for (size_t i = 0, count = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i].length > 0)
            texts[count++] = candidates[i];
    Buffer parts = {0};
    const CauseRule *rule = rules_match(rules, cause->id, view_of(failure->node), texts, &parts);
    if (rule) {
        buffer_clear(&cause->key);
        buffer_format(&cause->key, "%s%s%s", rule->name, parts.length > 0 ? ":" : "",
                      buffer_text(&parts));
        add_text(&cause->name, view_of_buffer(&cause->key), LINE_WIDTH);
        set_id(cause);
    }
    if (rule && rule->ids && !rule->patterns && !rule->nodes) /* a name alone changes no ID */
        snprintf(cause->id, sizeof cause->id, "%s", rule->ids[0]);
    buffer_free(&parts);
}

static void load(Cause *cause, const Record *failure)
{
    snprintf(cause->id, sizeof cause->id, "%s", failure->cause_id);
    add_text(&cause->line, view_of(failure->cause ? failure->cause : failure->message),
             VIEW_LINE_BYTES);
    add_text(&cause->name, view_of(failure->cause_name), LINE_WIDTH);
    add_text(&cause->kernel, view_of(failure->kernel), KERNEL_WIDTH);
    cause->rank = failure->rank;
}

void cause_find(Cause *cause, const Record *failure, View output, const CauseRule *rules)
{
    Buffer *buffers[] = {&cause->line, &cause->name, &cause->kernel, &cause->key, &cause->plain};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_clear(buffers[i]);
    cause->rank = (Optional){0};
    cause->signal[0] = '\0';
    cause->is_explained = false;
    cause->quoted = 0;
    if (output.length > 0 &&
        (memchr(output.at, '\033', output.length) || memchr(output.at, '\r', output.length))) {
        text_plain(&cause->plain, output.at, output.length);
        output = view_of_buffer(&cause->plain);
    }
    Facts facts = {0};
    if (output.length == 0 && failure->cause_id) {
        load(cause, failure);
    } else {
        facts_gather(&facts, failure, output);
        decide(cause, &facts, failure);
        /* If a source has no output and hardly a message, its signature is all that is known. */
        if (output.length == 0 && failure->signature && !view_find(facts.message, " ")) {
            buffer_clear(&cause->key);
            buffer_add_text(&cause->key, failure->signature);
        }
        set_id(cause);
    }
    if (rules && cause->name.length == 0)
        apply_rules(cause, &facts, failure, rules);
    exception_free(&facts.exception);
    exception_free(&facts.replaced);
}

void cause_stamp(const Cause *cause, Record *record)
{
    record->cause_id = cause->id;
    record->cause = buffer_text(&cause->line);
    record->cause_name = cause->name.length > 0 ? cause->name.data : NULL;
    record->kernel = cause->kernel.length > 0 ? cause->kernel.data : NULL;
    record->rank = cause->rank;
}

void cause_free(Cause *cause)
{
    Buffer *buffers[] = {&cause->line, &cause->name, &cause->kernel, &cause->key, &cause->plain};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}
