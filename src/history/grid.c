#include "history/grid.h"

#include "journal/aliases.h"

#include <math.h>
#include <string.h>

const char grid_letters[] = "-.xRFETLswm";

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

static Outcome outcome_of(const Record *result)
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

static unsigned duration_of(const Record *result)
{
    float milliseconds = (float)(result->duration / SHORTEST_SECONDS);
    return milliseconds > 1 ? (unsigned)(log2f(milliseconds) * GRID_STEPS + 0.5F) : 0;
}

double grid_seconds(double duration)
{
    return exp2(duration / GRID_STEPS) * SHORTEST_SECONDS;
}

/* A test that passed on retry is placed where it failed. */
static const char *gpu_of(const Entry *entry)
{
    return entry->result->flaky ? entry->failed_on : entry->result->gpu;
}

static bool is_same_site(const Entry *one, const Entry *other)
{
    const char *gpu = gpu_of(one), *other_gpu = gpu_of(other);
    return (gpu == other_gpu || (gpu && other_gpu && strcmp(gpu, other_gpu) == 0)) &&
           origin_is_shared(one->result, other->result);
}

static unsigned find_site(Column *column, const Entry *entry, Buffer *key)
{
    const Record *result = entry->result;
    const char *parts[] = {result->source, result->architecture, result->hip, result->framework,
                           gpu_of(entry)};
    buffer_clear(key);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_add_text(key, parts[i] ? parts[i] : "");
        buffer_add(key, "\n", 1);
    }
    size_t count = arrlenu(column->sites);
    if (count == (1 << GRID_SITE_BITS) - 1)
        return (unsigned)shgeti(column->site_positions, key->data) + 1;
    size_t position = memory_position(&column->site_positions, key->data);
    if (position == count)
        arrput(column->sites,
               ((Site){memory_intern(parts[0]), memory_intern(parts[1]), memory_intern(parts[2]),
                       memory_intern(parts[3]), memory_intern(parts[4])}));
    return (unsigned)position + 1;
}

/* Only a new ID is searched for secrets. */
static Node *add_row(const Filler *filler, Key key)
{
    Grid *grid = filler->grid;
    Aliases aliases = {.keeps_paths = true};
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
    return node;
}

/* Runs have nearly the same tests, so after the first the threads only read the rows. */
static void find_rows(const Filler *filler, const Entry *entries, size_t count, Node **found)
{
    Grid *grid = filler->grid;
    const Nodes *nodes = &grid->table->nodes;
    Key keys[ENTRIES_BATCH];
    bool has_new = false;
    pthread_rwlock_rdlock(&grid->rows_lock);
    for (size_t i = 0; i < count; i++) {
        keys[i] = nodes_key(entries[i].result->node);
        nodes_prefetch_slot(nodes, &keys[i]);
    }
    for (size_t i = 0; i < count; i++)
        nodes_prefetch_node(nodes, &keys[i]);
    for (size_t i = 0; i < count; i++) {
        found[i] = nodes_find(nodes, &keys[i]);
        has_new = has_new || !found[i];
    }
    pthread_rwlock_unlock(&grid->rows_lock);
    if (!has_new)
        return;
    pthread_rwlock_wrlock(&grid->rows_lock);
    for (size_t i = 0; i < count; i++)
        found[i] = found[i] ? found[i] : add_row(filler, keys[i]);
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

static void keep_failures(const Filler *filler, const Entry *entries, size_t count, Node **nodes)
{
    pthread_mutex_lock(&filler->grid->failures_lock);
    for (size_t i = 0; i < count; i++) {
        Outcome outcome = filler->column->cells[grid_row_of(nodes[i])].outcome;
        if (outcome == OUTCOME_FLAKY || grid_is_failure(outcome))
            keep_failure(filler, nodes[i], &entries[i]);
    }
    pthread_mutex_unlock(&filler->grid->failures_lock);
}

static Cell *ensure_cell(Column *column, size_t row)
{
    size_t length = arrlenu(column->cells);
    if (row >= length)
        memset(arraddnptr(column->cells, row + 1 - length), 0, (row + 1 - length) * sizeof(Cell));
    return &column->cells[row];
}

void grid_take(void *context, const Entry *entries, size_t count)
{
    Filler *filler = context;
    Column *column = filler->column;
    const char *watched = filler->grid->watched;
    Node *nodes[ENTRIES_BATCH];
    Buffer key = {0};
    unsigned site = 0;
    find_rows(filler, entries, count, nodes);
    for (size_t i = 0; i < count; i++) {
        const Record *result = entries[i].result;
        Outcome outcome = outcome_of(result);
        if (i == 0 || !is_same_site(&entries[i], &entries[i - 1]))
            site = find_site(column, &entries[i], &key);
        Cell *cell = ensure_cell(column, grid_row_of(nodes[i]));
        column->has_repeats |= cell->outcome != OUTCOME_ABSENT;
        *cell = (Cell){
            .outcome = outcome,
            .has_more = result->flaky || result->quarantined || result->signature || result->reason,
            .duration = duration_of(result),
            .site = site,
        };
        column->counts[outcome]++;
        filler->counts.planned++;
        filler->counts.completed += result->state != STATE_MISSED;
        filler->counts.settled += !record_is_missed_as(result, "pending");
        source_count(&filler->counts, result);
        if (watched && strcmp(nodes[i]->id, watched) == 0)
            result_load(&column->watched, result);
    }
    buffer_free(&key);
    if (filler->grid->keeps_failures)
        keep_failures(filler, entries, count, nodes);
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

static bool has_any_test(const Grid *grid, const Suite *suite, size_t column)
{
    for (size_t i = 0; i < arrlenu(suite->nodes); i++)
        if (grid_cell(grid, grid_row_of(suite->nodes[i]), column).outcome != OUTCOME_ABSENT)
            return true;
    return false;
}

void grid_pass_collected_files(Grid *grid)
{
    for (size_t i = 0; i < arrlenu(grid->table->suites); i++) {
        const Suite *suite = &grid->table->suites[i];
        const Node *own = table_node(grid->table, suite->path);
        for (size_t column = 0; own && column < grid->column_count; column++) {
            Cell *cell = ensure_cell(&grid->columns[column], grid_row_of(own));
            if (cell->outcome == OUTCOME_ABSENT && has_any_test(grid, suite, column))
                cell->outcome = OUTCOME_PASSED;
        }
    }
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
    *grid = (Grid){0};
}
