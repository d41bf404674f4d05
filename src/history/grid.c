#include "history/grid.h"

#include "journal/aliases.h"

#include <assert.h>
#include <math.h>
#include <string.h>

const char grid_letters[] = "-.RFETLxswm";

static_assert(sizeof(Cell) == 4, "a history has tens of millions");

static const double SHORTEST_SECONDS = 0.001;

void grid_open(Grid *grid, Table *table, size_t column_count)
{
    *grid = (Grid){
        .table = table,
        .columns = memory_zeroed((column_count + 1) * sizeof(Column)),
        .column_count = column_count,
        .rows_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
        .failures_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    table->nodes.is_merge = true;
}

static void clear_column(Column *column)
{
    arrfree(column->cells);
    arrfree(column->sites);
    shfree(column->site_positions);
    result_free(&column->watched);
    *column = (Column){0};
}

Filler grid_begin(Grid *grid, size_t column, size_t first_source)
{
    clear_column(&grid->columns[column]);
    return (Filler){.grid = grid, .column = &grid->columns[column], .first_source = first_source};
}

static CellOutcome outcome_of(const Record *result)
{
    switch (result->state) {
    case STATE_PASSED:
        return result->flaky ? OUTCOME_FLAKY : OUTCOME_PASSED;
    case STATE_XFAILED:
        return result->flaky ? OUTCOME_FLAKY : OUTCOME_XFAILED;
    case STATE_SKIPPED:
        return OUTCOME_SKIPPED;
    case STATE_FAILED:
        return OUTCOME_FAILED;
    case STATE_ERROR:
        return OUTCOME_ERROR;
    case STATE_TIMEDOUT:
        return OUTCOME_TIMEDOUT;
    default:
        if (rule_is_verdict(result))
            return OUTCOME_HOST_LOST;
        bool is_withheld = record_has_reason(result, "excluded") ||
                           record_is_quarantined(result->quarantined, result->reason);
        return is_withheld ? OUTCOME_WITHHELD : OUTCOME_MISSED;
    }
}

static unsigned measure_of(const Record *result, CellOutcome outcome)
{
    if (grid_is_failure(outcome))
        return result->cause_id
                   ? origin_hash(result->cause_id, 0) % ((1 << GRID_MEASURE_BITS) - 1) + 1
                   : 0;
    float milliseconds = (float)(result->duration / SHORTEST_SECONDS);
    return milliseconds > 1 ? (unsigned)(log2f(milliseconds) * GRID_STEPS + 0.5F) : 0;
}

double grid_seconds(double duration)
{
    return exp2(duration / GRID_STEPS) * SHORTEST_SECONDS;
}

double grid_longest_pass(const Grid *grid, size_t row)
{
    unsigned longest = 0;
    for (size_t column = 0; column < grid->column_count; column++) {
        Cell cell = grid_cell(grid, row, column);
        bool is_good = cell.outcome == OUTCOME_PASSED || cell.outcome == OUTCOME_FLAKY ||
                       cell.outcome == OUTCOME_XFAILED;
        longest = is_good && cell.measure > longest ? cell.measure : longest;
    }
    return longest > 0 ? grid_seconds(longest) : 0;
}

static bool is_same(const char *one, const char *other)
{
    return one == other || (one && other && strcmp(one, other) == 0);
}

static bool is_same_site(const Site *one, const Site *other)
{
    return is_same(one->gpu, other->gpu) && is_same(one->source, other->source) &&
           is_same(one->architecture, other->architecture) && is_same(one->hip, other->hip) &&
           is_same(one->framework, other->framework);
}

static unsigned ensure_site(Column *column, const Site *site)
{
    const char *parts[] = {site->source, site->architecture, site->hip, site->framework, site->gpu};
    Buffer key = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_add_text(&key, parts[i] ? parts[i] : "");
        buffer_add(&key, "\n", 1);
    }
    size_t count = arrlenu(column->sites);
    size_t number = count + 1 < 1 << GRID_SITE_BITS
                        ? memory_position(&column->site_positions, key.data) + 1
                        : (size_t)(shgeti(column->site_positions, key.data) + 1);
    if (number > count)
        arrput(column->sites,
               ((Site){memory_intern(parts[0]), memory_intern(parts[1]), memory_intern(parts[2]),
                       memory_intern(parts[3]), memory_intern(parts[4])}));
    buffer_free(&key);
    return (unsigned)number;
}

/* A test that passed on retry is placed where it failed. Results come from several GPUs in turn, so
 * the last site of each is remembered. */
static unsigned find_site(Filler *filler, const Entry *entry)
{
    const Record *result = entry->result;
    Site site = {result->source, result->architecture, result->hip, result->framework,
                 result->flaky ? entry->failed_on : result->gpu};
    unsigned *recent = &filler->recent_sites[(unsigned char)(site.gpu ? *site.gpu : 0) %
                                             COUNT_OF(filler->recent_sites)];
    if (*recent == 0 || !is_same_site(&site, &filler->column->sites[*recent - 1]))
        *recent = ensure_site(filler->column, &site);
    return *recent;
}

/* Only a new ID is searched for secrets. */
static ptrdiff_t add_row(const Filler *filler, const Waiting *waiting)
{
    Grid *grid = filler->grid;
    ptrdiff_t row = row_index_find(&grid->index, waiting->key);
    if (row >= 0)
        return row;
    Aliases aliases = {.keeps_paths = true};
    Key key = nodes_key(filler->ids.data + waiting->id);
    if (filler->may_have_secrets && aliases_may_change(&aliases, key.id, key.length))
        key = nodes_key(aliases_of(&aliases, key.id));
    Node *node = nodes_find(&grid->table->nodes, &key);
    if (!node) {
        node = nodes_add(&grid->table->nodes, &key);
        node->first_seen = arrlenu(grid->rows);
        arrput(grid->rows, node);
        table_add_to_suite(grid->table, node);
    }
    aliases_free(&aliases);
    row_index_add(&grid->index, waiting->key, grid_row_of(node));
    return (ptrdiff_t)grid_row_of(node);
}

/* Runs have nearly the same tests, so after the first the threads only read the rows. */
static void find_rows(const Filler *filler, ptrdiff_t *rows, Node **nodes)
{
    Grid *grid = filler->grid;
    const Waiting *waiting = filler->waiting;
    bool has_new = false;
    pthread_rwlock_rdlock(&grid->rows_lock);
    for (size_t i = 0; i < filler->count; i++)
        row_index_prefetch(&grid->index, waiting[i].key);
    for (size_t i = 0; i < filler->count; i++) {
        rows[i] = row_index_find(&grid->index, waiting[i].key);
        has_new = has_new || rows[i] < 0;
    }
    if (has_new) {
        pthread_rwlock_unlock(&grid->rows_lock);
        pthread_rwlock_wrlock(&grid->rows_lock);
    }
    for (size_t i = 0; i < filler->count; i++) {
        rows[i] = rows[i] < 0 ? add_row(filler, &waiting[i]) : rows[i];
        nodes[i] = waiting[i].failure ? grid->rows[rows[i]] : NULL;
        if (nodes[i])
            __builtin_prefetch(nodes_standing(nodes[i]));
    }
    pthread_rwlock_unlock(&grid->rows_lock);
}

static void keep_failure(const Filler *filler, Node *node, const Entry *entry)
{
    const Record *result = entry->result;
    Place place = rule_place(filler->first_source + entry->source, entry->position);
    Rank rank = {.time = result->time, .place = place, .is_verdict = true};
    if (!rule_replaces(&rank, &nodes_standing(node)->rank, filler->grid->precedence))
        return;
    nodes_standing(node)->rank = rank;
    result_load(&node->result, result);
    nodes_set_output(node, entry->output);
    nodes_set_log(node, result->log);
}

static Cell *ensure_cell(Column *column, size_t row)
{
    size_t length = arrlenu(column->cells);
    if (row >= length)
        memset(arraddnptr(column->cells, row + 1 - length), 0, (row + 1 - length) * sizeof(Cell));
    return &column->cells[row];
}

static void flush(Filler *filler)
{
    Node *nodes[ENTRIES_BATCH];
    ptrdiff_t rows[ENTRIES_BATCH];
    bool has_failures = false;
    find_rows(filler, rows, nodes);
    for (size_t i = 0; i < filler->count; i++) {
        const Waiting *each = &filler->waiting[i];
        Cell *cell = ensure_cell(filler->column, (size_t)rows[i]);
        filler->has_repeats |= cell->outcome != OUTCOME_ABSENT;
        if (!each->is_only_planned || cell->outcome == OUTCOME_ABSENT)
            *cell = each->cell;
        has_failures |= each->failure != NULL;
    }
    if (has_failures) {
        pthread_mutex_lock(&filler->grid->failures_lock);
        for (size_t i = 0; i < filler->count; i++)
            if (filler->waiting[i].failure)
                keep_failure(filler, nodes[i], filler->waiting[i].failure);
        pthread_mutex_unlock(&filler->grid->failures_lock);
    }
    filler->count = 0;
    buffer_clear(&filler->ids);
}

static Waiting *add_waiting(Filler *filler, const char *id, Cell cell)
{
    if (filler->count == ENTRIES_BATCH)
        flush(filler);
    Waiting *waiting = &filler->waiting[filler->count++];
    size_t length = strlen(id);
    *waiting = (Waiting){.key = row_index_key(id, length), .id = filler->ids.length, .cell = cell};
    buffer_add(&filler->ids, id, length + 1);
    return waiting;
}

static Waiting *add_entry(Filler *filler, const Entry *entry)
{
    const Record *result = entry->result;
    const char *watched = filler->grid->watched;
    CellOutcome outcome = outcome_of(result);
    Cell cell = {
        .outcome = outcome,
        .has_more = result->flaky || result->quarantined || result->signature ||
                    (result->reason && !record_has_reason(result, "pending")),
        .measure = measure_of(result, outcome),
        .site = find_site(filler, entry),
    };
    source_count(&filler->counts, result);
    if (watched && strcmp(result->node, watched) == 0)
        result_load(&filler->column->watched, result);
    return add_waiting(filler, result->node, cell);
}

void grid_put(Filler *filler, const Record *result)
{
    add_entry(filler, &(Entry){.result = result});
}

void grid_plan(Filler *filler, const char *id)
{
    add_waiting(filler, id, (Cell){.outcome = OUTCOME_MISSED})->is_only_planned = true;
}

void grid_take(void *context, const Entry *entries, size_t count)
{
    Filler *filler = context;
    for (size_t i = 0; i < count; i++) {
        Waiting *waiting = add_entry(filler, &entries[i]);
        CellOutcome outcome = waiting->cell.outcome;
        if (filler->grid->keeps_failures && (outcome == OUTCOME_FLAKY || grid_is_failure(outcome)))
            waiting->failure = &entries[i];
    }
    flush(filler);
}

void grid_end(Filler *filler)
{
    Column *column = filler->column;
    long pending = 0, *counts = column->counts;
    flush(filler);
    buffer_free(&filler->ids);
    for (size_t row = 0; row < arrlenu(column->cells); row++) {
        counts[column->cells[row].outcome]++;
        pending += column->cells[row].outcome == OUTCOME_MISSED && !column->cells[row].has_more;
    }
    filler->counts.planned = arrlen(column->cells) - counts[OUTCOME_ABSENT];
    filler->counts.settled = filler->counts.planned - pending;
    filler->counts.completed = filler->counts.planned - counts[OUTCOME_MISSED] -
                               counts[OUTCOME_WITHHELD] - counts[OUTCOME_HOST_LOST];
}

bool grid_differs(const Grid *grid, size_t row)
{
    for (size_t column = 1; column < grid->column_count; column++)
        if (grid_cell(grid, row, column).outcome != grid_cell(grid, row, 0).outcome)
            return true;
    return false;
}

bool grid_may_differ(const Grid *grid, size_t row)
{
    for (size_t column = 0; column < grid->column_count; column++) {
        Cell cell = grid_cell(grid, row, column);
        if (cell.has_more || grid_is_failure(cell.outcome))
            return true;
    }
    return grid_differs(grid, row);
}

/* The cell of any of its tests, or an absent cell. */
static Cell any_test_of(const Grid *grid, const Suite *suite, size_t column)
{
    Cell found = {0};
    for (size_t i = 0; i < arrlenu(suite->nodes) && !grid_has_run(found.outcome); i++) {
        Cell cell = grid_cell(grid, grid_row_of(suite->nodes[i]), column);
        found = cell.outcome != OUTCOME_ABSENT ? cell : found;
    }
    return found;
}

void grid_pass_collected_files(Grid *grid)
{
    for (size_t i = 0; i < arrlenu(grid->table->suites); i++) {
        const Suite *suite = &grid->table->suites[i];
        const Node *own = table_node(grid->table, suite->path);
        for (size_t column = 0; own && column < grid->column_count; column++) {
            Cell *cell = ensure_cell(&grid->columns[column], grid_row_of(own));
            if (cell->outcome != OUTCOME_ABSENT)
                continue;
            Cell test = any_test_of(grid, suite, column);
            if (test.outcome != OUTCOME_ABSENT)
                *cell = (Cell){.outcome = OUTCOME_PASSED, .site = test.site};
        }
    }
}

size_t *grid_sample(Node *const *nodes)
{
    enum { WANTED = 1500 };
    size_t *rows = NULL, one_in = arrlenu(nodes) / WANTED + 1;
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        nodes_prefetch_ahead(nodes, i);
        if (nodes_key(nodes[i]->id).hash % one_in == 0)
            arrput(rows, grid_row_of(nodes[i]));
    }
    return rows;
}

void grid_reorder(Grid *grid, const size_t *order)
{
    Column *columns = memory_zeroed((grid->column_count + 1) * sizeof(Column));
    for (size_t i = 0; i < grid->column_count; i++)
        columns[i] = grid->columns[order[i]];
    free(grid->columns);
    grid->columns = columns;
}

void grid_close(Grid *grid)
{
    for (size_t i = 0; i < grid->column_count; i++)
        clear_column(&grid->columns[i]);
    free(grid->columns);
    free(grid->watched);
    arrfree(grid->rows);
    row_index_free(&grid->index);
    *grid = (Grid){0};
}
