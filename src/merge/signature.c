#include "merge/signature.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdint.h>
#include <string.h>

enum { MESSAGE_WIDTH = 300, MESSAGE_BYTES = 4 * MESSAGE_WIDTH };

static const char SPACES[] = " \t\n\v\f\r";

typedef struct Pattern {
    const char *text, *replacement;
    Regex regex;
} Pattern;

/* What differs between two occurrences of one fault, and what is put in its place. */
static Pattern varying[] = {
    {"^==\\d+== ?", "", {0}},
    {"^:\\d+:[\\w.]+\\s*:\\s*\\d+\\s*: \\d+d? us:\\s*(?:\\d+: )?(?:\\[[^\\]]*tid:[^\\]]*\\])?\\s*",
     "",
     {0}},
    /* Up to eight digits are more often a value or a code, unless the text says otherwise. */
    {"(?i)\\b0x[0-9a-f]{9,}\\b|\\b(?:at|addr|address|handle):? \\K0x[0-9a-f]+\\b",
     "0x<address>",
     {0}},
    {"(?i)\\b(pid|tid|ppid|process|thread)([ :=#]+)\\d+\\b", "$1$2<pid>", {0}},
    {"/proc/\\d+", "/proc/<pid>", {0}},
    {"(?<![\\w.])(?:/var/tmp/|/tmp/|/dev/shm/\\K)[^\\s'\":,;)\\]]+", "<tmp>", {0}},
    {"[^\\s'\"(=]*/(?:pytest-of-|torchinductor_|tmp\\w{8}\\b)[^\\s'\":,;)\\]]*", "<tmp>", {0}},
    {"\\s+", " ", {0}},
    {"\\A | \\z", "", {0}},
};

static const Regex *compiled(Pattern *pattern)
{
    Error error;
    if (!pattern->regex.code)
        regex_compile(&pattern->regex, pattern->text, PCRE2_ZERO_TERMINATED, &error);
    return &pattern->regex;
}

bool signature_normalise(const char *text, size_t length, Buffer *out, Error *error)
{
    Buffer line = {0};
    text_line(&line, text, length < MESSAGE_BYTES ? length : MESSAGE_BYTES, SIZE_MAX);
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(varying); i++)
        ok = regex_replace(compiled(&varying[i]), &line, varying[i].replacement, error);
    text_line(out, buffer_text(&line), line.length, MESSAGE_WIDTH);
    buffer_free(&line);
    return ok;
}

static bool is_line_end(char byte)
{
    return byte == '\r' || byte == '\n';
}

/* Adds the line of a match. A fault's text can begin in the middle of a long line of other text. */
static void add_line_at(const Buffer *text, size_t at, Buffer *out)
{
    size_t start = at, end = at;
    while (start > 0 && at - start < MESSAGE_WIDTH / 2 && !is_line_end(text->data[start - 1]))
        start--;
    if (start > 0 && at - start == MESSAGE_WIDTH / 2)
        start = at;
    while (end < text->length && !is_line_end(text->data[end]))
        end++;
    buffer_add(out, text->data + start, end - start);
}

/* Adds an exception's first line and, if that ends in a colon, its second. */
static void add_headline(const char *exception, Buffer *out)
{
    const char *first = exception + strspn(exception, SPACES), *end = strchrnul(first, '\n');
    const char *second = end + strspn(end, SPACES);
    while (end > first && strchr(SPACES, end[-1]))
        end--;
    buffer_add(out, first, (size_t)(strchrnul(first, '\n') - first));
    if (end > first && end[-1] == ':')
        buffer_format(out, " %.*s", (int)strcspn(second, "\n"), second);
}

/* The message of a failure in whose text no signature matches. */
static void describe(const Record *failure, const Cause *cause, Buffer *out)
{
    const char *text = failure->message ? failure->message : record_state_name(failure->state);
    bool says_how_it_ended = failure->state == STATE_TIMEDOUT || text_after(text, "the process ");
    if (cause->quoted == 0 || says_how_it_ended)
        add_headline(text ? text : "", out);
    if (cause->quoted > 0 &&
        !memmem(buffer_text(out), out->length, cause->line.data, cause->quoted))
        buffer_format(out, "%s%.*s", out->length > 0 ? ": " : "", (int)cause->quoted,
                      cause->line.data);
}

/* Where it first matches: in the text, at its end if only by the signal, or else at SIZE_MAX. */
static bool locate(const Signature *signature, const char *signal, const Buffer *text, size_t *at,
                   Error *error)
{
    bool by_signal = signal && signature->signal && strcmp(signal, signature->signal) == 0;
    *at = by_signal ? text->length : SIZE_MAX;
    for (size_t i = 0; i < arrlenu(signature->patterns); i++) {
        Match found;
        Error cause;
        if (!regex_find(&signature->patterns[i], text->data, text->length, &found, &cause))
            return error_set(error, "the signature %s: %s", signature->name, cause.text);
        *at = found.start < *at ? found.start : *at;
    }
    return true;
}

static bool is_better(const Signature *one, size_t at, const Signature *best, size_t best_at)
{
    if (!best || one->priority != best->priority)
        return !best || one->priority > best->priority;
    return at != best_at ? at < best_at : strcmp(one->name, best->name) < 0;
}

bool signature_classify(const Signature *all, const Record *failure, const Cause *cause,
                        View printed, const char **name, Buffer *message, Error *error)
{
    const char *exception = failure->message ? failure->message : "";
    *name = NULL;
    if (record_has_reason(failure, "usage")) {
        text_line(message, exception, strlen(exception), SIZE_MAX); /* every path in it matters */
        return true;
    }
    if (failure->signature && strcmp(failure->signature, "wedge") == 0) {
        *name = "wedge"; /* which only the supervisor can tell */
        return signature_normalise(exception, strlen(exception), message, error);
    }
    Buffer text = {0}, line = {0};
    buffer_format(&text, "%s\n", exception);
    view_add(&text, printed);
    const Signature *best = NULL;
    size_t best_at = SIZE_MAX;
    bool ok = true;
    for (size_t i = 0, at; ok && i < arrlenu(all); i++) {
        ok = locate(&all[i], failure->signal, &text, &at, error);
        if (at != SIZE_MAX && is_better(&all[i], at, best, best_at)) {
            best = &all[i];
            best_at = at;
        }
    }
    *name = best ? best->name : NULL;
    /* A built-in signature may have matched a wrapper, or a line that followed from the cause. */
    if (best && best_at < text.length && (best->priority >= 0 || !cause->is_explained))
        add_line_at(&text, best_at, &line);
    else
        describe(failure, cause, &line);
    ok = ok && signature_normalise(buffer_text(&line), line.length, message, error);
    buffer_free(&text);
    buffer_free(&line);
    return ok;
}

void signature_free_all(Signature *all)
{
    for (size_t i = 0; i < arrlenu(all); i++) {
        for (size_t j = 0; j < arrlenu(all[i].patterns); j++)
            regex_free(&all[i].patterns[j]);
        arrfree(all[i].patterns);
        free(all[i].name);
        free(all[i].signal);
    }
    arrfree(all);
}
