#include "merge/skim.h"

#include "base/memory.h"
#include "base/text.h"
#include "journal/hide.h"

#include <string.h>

/* Most lines are known by their first bytes. */
static const char *const OF_TESTS[] = {"start\"", "attempt\"", "result\"", "grant\"", "plan\""};

/* After one of these, the counts may be out of date. */
static const char *const CHANGES[] = {"launch", "survey", "plan"};

static bool is_of_tests(const char *event)
{
    for (size_t i = 0; event && i < COUNT_OF(OF_TESTS); i++)
        if (event[0] == OF_TESTS[i][0] && text_after(event, OF_TESTS[i]))
            return true;
    return false;
}

typedef struct Skim {
    Table *table;
    Parser parser;
    Buffer hidden, *counts;
    History history; /* as at the last `counts` */
    size_t events_before;
    bool is_damaged;
} Skim;

static void take_line(Skim *skim, const char *text, size_t length)
{
    Error ignored;
    buffer_clear(&skim->hidden);
    if (hide_json(text, length, NULL, false, &skim->hidden)) {
        text = skim->hidden.data;
        length = skim->hidden.length;
    }
    skim->is_damaged = !parser_read(&skim->parser, text, length, &ignored);
    if (!skim->is_damaged)
        table_add_history(skim->table, &skim->parser.record);
}

/* Takes the events, and finds the last `counts`. */
static bool scan(Skim *skim, Input *input, Error *error)
{
    Lines lines = {0};
    Bookmark at = {.has_begun = true, .is_masked = true};
    bool ok;
    while ((ok = input_lines(input, &lines, error)) && arrlenu(lines.ends) > 0) {
        for (size_t i = 0; i < arrlenu(lines.ends) && !skim->is_damaged; i++) {
            Line line = input_line(&lines, i);
            at.size += (off_t)line.length + 1;
            at.lines = line.number;
            if (!line.whole || is_of_tests(text_after(line.text, "{\"event\":\"")))
                continue;
            take_line(skim, line.text, line.length);
            if (skim->is_damaged || !record_is(&skim->parser.record, "counts"))
                continue;
            buffer_clear(skim->counts);
            buffer_add_text(skim->counts, skim->parser.record.line);
            skim->history = skim->table->history;
            skim->history.end = at;
            skim->events_before = arrlenu(skim->history.events);
        }
    }
    input_free_lines(&lines);
    return ok;
}

static void rewind_to_counts(Skim *skim)
{
    History *history = &skim->table->history;
    while (arrlenu(history->events) > skim->events_before)
        free(arrpop(history->events));
    skim->history.events = history->events;
    *history = skim->history;
}

/* Each result must complete a pending test, and come with its attempt. */
static bool read_rest(Skim *skim, Input *input, Error *error)
{
    Reader reader = {.input = input, .hides = true, .at = skim->table->history.end};
    const Record *record;
    bool ok;
    while ((ok = reader_next(&reader, &record, error)) && record) {
        const Node *node = record->node ? table_node(skim->table, record->node) : NULL;
        bool is_plain = !record_is(record, "result") || (node && node->unsettled);
        for (size_t i = 0; i < COUNT_OF(CHANGES); i++)
            is_plain = is_plain && !record_is(record, CHANGES[i]);
        if (!is_plain) {
            buffer_clear(skim->counts);
            break;
        }
        table_add(skim->table, record);
    }
    reader_free(&reader);
    return ok;
}

bool skim_journal(Table *table, const char *path, Buffer *counts, Error *error)
{
    Skim skim = {.table = table, .counts = counts};
    Input input;
    bool ok = input_open_at(&input, path, 0, 0, error) && scan(&skim, &input, error);
    input_close(&input);
    if (skim.is_damaged)
        buffer_clear(counts);
    if (ok && counts->length > 0) {
        rewind_to_counts(&skim);
        const Bookmark *end = &table->history.end;
        ok = input_open_at(&input, path, end->size, end->lines, error) &&
             read_rest(&skim, &input, error);
        input_close(&input);
    }
    parser_free(&skim.parser);
    buffer_free(&skim.hidden);
    return ok;
}
