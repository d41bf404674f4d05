#include "history/columns.h"

#include "base/background.h"
#include "merge/json_lines.h"

#include <semaphore.h>
#include <stdatomic.h>

/* A journal needs a table of its own while it is read: 70 MB for 300,000 tests. */
enum { MAX_JOURNALS = 3 };

typedef struct Work {
    Grid *grid;
    ColumnSource *sources;
    atomic_size_t claimed;
    sem_t journals;
} Work;

static void read_journal(Source *source, Filler *filler)
{
    Table *own = memory_zeroed(sizeof *own);
    Error error;
    if (table_read_journal(own, &source->input, true, &error))
        entries_of_table(own, grid_take, filler);
    else
        source_fail(source, 0, &error);
    source->history = own->history;
    own->history = (History){0};
    table_free(own);
    free(own);
}

static void read_source(Work *work, ColumnSource *each)
{
    Source *source = each->source;
    Filler filler = grid_begin(work->grid, each->column, source->number);
    Error error;
    if (!source_open(source, &error)) {
        source_fail(source, 0, &error);
    } else if (source->kind == SOURCE_JOURNAL) {
        while (sem_wait(&work->journals) != 0)
            continue;
        read_journal(source, &filler);
        sem_post(&work->journals);
        each->is_read = true;
    } else if (source->kind == SOURCE_JSON_LINES) {
        filler.may_have_secrets = true;
        json_lines_read(source, grid_take, &filler);
        each->is_read = !filler.column->has_repeats;
    }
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
    sem_init(&work.journals, 0, MAX_JOURNALS);
    background_share(read_some, &work, arrlenu(sources));
    sem_destroy(&work.journals);
    for (size_t i = 0; i < arrlenu(sources); i++)
        if (sources[i].source->problem)
            return error_set(error, "%s", sources[i].source->problem);
    return true;
}
