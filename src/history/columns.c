#include "history/columns.h"

#include "base/background.h"
#include "merge/json_lines.h"

#include <stdatomic.h>
#include <string.h>

typedef struct Work {
    Grid *grid;
    ColumnSource *sources;
    atomic_size_t claimed;
} Work;

/* Whether the record is a verdict that needs nothing from a test's earlier records. */
static bool is_plain_result(const Table *rest, const Record *record)
{
    bool is_good = record->state != STATE_MISSED && !record_state_is_failure(record->state);
    if (!is_good || record->flaky || record->trial > 0 || !record_is(record, "result"))
        return false;
    Key key = nodes_key(record->node);
    return !nodes_find(&rest->nodes, &key) &&
           memchr(key.id, ':', key.length); /* a file's can be dropped */
}

static void put_result(Filler *filler, const Table *rest, const Record *record)
{
    if (record->source || !rest->build) {
        grid_put(filler, record);
        return;
    }
    Record result = *record;
    origin_stamp(rest->build, &result);
    grid_put(filler, &result);
}

/* The table gets only the file's own entry, since a later plan can drop that. */
static void put_plan(Filler *filler, Table *rest, const Record *plan)
{
    Record own = *plan;
    own.nodes = NULL;
    for (size_t i = 0; i < arrlenu(plan->nodes); i++) {
        if (strcmp(plan->nodes[i], plan->suite) == 0)
            arrput(own.nodes, plan->nodes[i]);
        else
            grid_plan(filler, plan->nodes[i]);
    }
    table_add(rest, &own);
    arrfree(own.nodes);
}

/* Most tests go straight to their cells. A table is kept for the rest, which have the last word. */
static void read_journal(Source *source, Filler *filler)
{
    Table *rest = memory_zeroed(sizeof *rest);
    Reader reader = {.input = &source->input, .hides = true, .wants_only_verdicts = true};
    const Record *record;
    Error error;
    bool ok;
    while ((ok = reader_next(&reader, &record, &error)) && record) {
        if (is_plain_result(rest, record))
            put_result(filler, rest, record);
        else if (record_is(record, "plan"))
            put_plan(filler, rest, record);
        else
            table_add(rest, record);
    }
    if (ok)
        entries_of_table(rest, grid_take, filler);
    else
        source_fail(source, 0, &error);
    source->history = rest->history;
    rest->history = (History){0};
    reader_free(&reader);
    table_free(rest);
    free(rest);
}

static void read_source(Work *work, ColumnSource *each)
{
    Source *source = each->source;
    Filler filler = grid_begin(work->grid, each->column, source->number);
    Error error;
    if (!source_open(source, &error)) {
        source_fail(source, 0, &error);
    } else if (source->kind == SOURCE_JOURNAL) {
        read_journal(source, &filler);
        each->is_read = true;
    } else if (source->kind == SOURCE_JSON_LINES) {
        filler.may_have_secrets = true;
        json_lines_read(source, grid_take, &filler);
        each->is_read = !filler.has_repeats;
    }
    grid_end(&filler);
    source->counts = filler.counts;
    input_close(&source->input);
}

/* The last source goes first: it probably has the latest failures, which are the ones to keep. */
static void *read_some(void *context)
{
    Work *work = context;
    size_t count = arrlenu(work->sources);
    for (size_t claimed; (claimed = atomic_fetch_add(&work->claimed, 1)) < count;)
        read_source(work, &work->sources[count - 1 - claimed]);
    return NULL;
}

bool columns_read(Grid *grid, ColumnSource *sources, Error *error)
{
    Work work = {.grid = grid, .sources = sources};
    background_share(read_some, &work, arrlenu(sources));
    for (size_t i = 0; i < arrlenu(sources); i++)
        if (sources[i].source->problem)
            return error_set(error, "%s", sources[i].source->problem);
    return true;
}
