#include "merge/source.h"

#include "base/text.h"
#include "journal/parser.h"

#include <string.h>
#include <sys/param.h>

Source *source_new(const char *name, const char *path, size_t number)
{
    Source *source = memory_zeroed(sizeof *source);
    *source = (Source){.name = memory_copy(name), .path = memory_copy(path), .number = number};
    pthread_mutex_init(&source->lock, NULL);
    return source;
}

/* A journal's first record can be longer than what has been read so far. It is then recognised by
 * its first bytes. */
static bool begins_journal(const char *text)
{
    static const char opening[] = "{\"event\":\"run\",";
    Parser parser = {0};
    Error ignored;
    bool parsed = parser_read(&parser, text, strcspn(text, "\r\n"), &ignored);
    bool begins = parsed ? record_is(&parser.record, "run") && parser.record.format > 0
                         : strncmp(text, opening, strlen(opening)) == 0;
    parser_free(&parser);
    return begins;
}

/* By a first key that pytest-json-report writes, and that no result has. */
static bool begins_json_report(const char *text)
{
    static const char *const keys[] = {"\"created\"", "\"collectors\"", "\"exitcode\"",
                                       "\"summary\"", "\"tests\""};
    const char *first = text + 1 + strspn(text + 1, " \t\r\n");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (text_after(first, keys[i]))
            return true;
    return false;
}

static bool is_archive(const Buffer *head)
{
    enum { TAR_MAGIC = 257 };
    return strncmp(buffer_text(head), "PK\3\4", 4) == 0 ||
           (head->length > TAR_MAGIC && strncmp(head->data + TAR_MAGIC, "ustar", 5) == 0);
}

bool source_open(Source *source, Error *error)
{
    if (!input_open(&source->input, source->path, INPUT_AS_SAVED, error))
        return false;
    source->is_pipe = source->input.is_pipe;
    const Buffer *head = &source->input.ahead;
    if (is_archive(head))
        return error_set(error, "%s is an archive: unpack it, and name what is inside",
                         source->name);
    size_t blank = strspn(buffer_text(head), " \t\r\n");
    const char *text = buffer_text(head) + blank;
    if (*text == '<')
        source->kind = SOURCE_JUNIT;
    else if (*text == '{' && begins_json_report(text))
        source->kind = SOURCE_JSON_REPORT;
    else if (source->is_found)
        return blank < head->length || error_set(error, "%s is empty", source->name);
    else if (*text == '{' || blank == head->length)
        source->kind = begins_journal(text) ? SOURCE_JOURNAL : SOURCE_JSON_LINES;
    else
        source->kind = SOURCE_RUN_TESTS; /* that reader rejects any other text */
    return true;
}

void source_add_skip_reason(const char *longrepr, Buffer *out)
{
    const char *reason = strstr(longrepr, "Skipped: ");
    reason = reason ? reason + strlen("Skipped: ") : "";
    for (const char *end = reason + strlen(reason); reason + strlen("')") < end; reason++) {
        bool is_escape = *reason == '\\' && strchr("\\'\"n", reason[1]);
        reason += is_escape;
        buffer_add(out, is_escape && *reason == 'n' ? " " : reason, 1);
    }
}

static void widen(SourceCounts *counts, double first, double last)
{
    if (first > 0 && (counts->first_time == 0 || first < counts->first_time))
        counts->first_time = first;
    if (last > counts->last_time)
        counts->last_time = last;
}

void source_count(SourceCounts *counts, const Record *result)
{
    if (result->attempts > 1) {
        counts->restarts += result->attempts - 1;
        counts->recovered += result->flaky;
    }
    if (rule_is_verdict(result)) {
        counts->undated += result->time == 0;
        widen(counts, result->time - result->duration, result->time);
    }
}

void source_add_counts(Source *source, const SourceCounts *counts)
{
    pthread_mutex_lock(&source->lock);
    source->counts.planned += counts->planned;
    source->counts.completed += counts->completed;
    source->counts.settled += counts->settled;
    source->counts.undated += counts->undated;
    source->counts.restarts += counts->restarts;
    source->counts.recovered += counts->recovered;
    widen(&source->counts, counts->first_time, counts->last_time);
    pthread_mutex_unlock(&source->lock);
}

void source_warn(Source *source, size_t line, const char *text)
{
    pthread_mutex_lock(&source->lock);
    size_t at = 0;
    while (at < arrlenu(source->warnings) && strcmp(source->warnings[at].text, text) != 0)
        at++;
    if (at >= arrlenu(source->warnings))
        arrput(source->warnings, ((Warning){.text = memory_copy(text), .line = line}));
    Warning *warning = &source->warnings[at];
    warning->line = MIN(line, warning->line);
    warning->count++;
    pthread_mutex_unlock(&source->lock);
}

void source_fail(Source *source, size_t line, const Error *error)
{
    pthread_mutex_lock(&source->lock);
    source->cut_short |= source->is_found;
    if (!source->problem || line < source->problem_line) {
        memory_assign(&source->problem, error->text);
        source->problem_line = line;
    }
    pthread_mutex_unlock(&source->lock);
}

void source_free(Source *source)
{
    input_close(&source->input);
    for (size_t i = 0; i < arrlenu(source->warnings); i++)
        free(source->warnings[i].text);
    arrfree(source->warnings);
    memory_free_strings(source->history.events);
    pthread_mutex_destroy(&source->lock);
    free(source->problem);
    free(source->path);
    free(source->name);
    free(source);
}
