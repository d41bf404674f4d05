/* The table of nodes by runs: a row for each ID, a column for each run, and four bytes for each
 * result. diff, compare and history all read it. */
#ifndef OUTLAST_HISTORY_GRID_H
#define OUTLAST_HISTORY_GRID_H

#include "history/row_index.h"
#include "merge/entries.h"
#include "merge/source.h"

enum { GRID_MAX_COLUMNS = 1000 };

/* Each has a letter in grid_letters. */
typedef enum CellOutcome {
    OUTCOME_ABSENT,
    OUTCOME_PASSED,
    OUTCOME_FLAKY,
    OUTCOME_FAILED,
    OUTCOME_ERROR,
    OUTCOME_TIMEDOUT,
    OUTCOME_HOST_LOST,
    OUTCOME_XFAILED,
    OUTCOME_SKIPPED,
    OUTCOME_WITHHELD, /* excluded, or quarantined */
    OUTCOME_MISSED,
    OUTCOME_COUNT,
} CellOutcome;

extern const char grid_letters[];

enum { GRID_STEPS = 128, GRID_MEASURE_BITS = 13, GRID_SITE_BITS = 14 };

typedef struct Cell {
    CellOutcome outcome : 4;
    bool has_more : 1; /* its result has more to compare than its outcome */
    /* Of a failure, a hash of its cause's ID. Otherwise its duration, as GRID_STEPS for each
     * doubling from 1 ms. 0 if there is none. */
    unsigned measure : GRID_MEASURE_BITS;
    unsigned site : GRID_SITE_BITS; /* its position in its column's sites, from 1; or 0 */
} Cell;

/* Where a result was recorded. The strings are from memory_intern, and any can be NULL. */
typedef struct Site {
    const char *source, *architecture, *hip, *framework, *gpu;
} Site;

typedef struct Column {
    Cell *cells; /* an array, by row. Rows past its end are absent */
    Site *sites; /* an array */
    Position *site_positions;
    long counts[OUTCOME_COUNT];
    Result watched; /* of the grid's `watched` node */
} Column;

typedef struct Grid {
    Table *table; /* borrowed. It has a node for each row, with the row's latest failure */
    Node **rows;  /* an array */
    RowIndex index;
    Column *columns;
    size_t column_count;
    bool keeps_failures;   /* otherwise the table has only IDs */
    Precedence precedence; /* which says what is latest */
    char *watched;         /* an ID whose every result is kept, or NULL */
    pthread_rwlock_t rows_lock;
    pthread_mutex_t failures_lock;
} Grid;

/* A result whose row has not been looked up. Many are looked up at once, so that the waits for
 * memory overlap. */
typedef struct Waiting {
    RowKey key;
    size_t id; /* where it is in the Filler's `ids` */
    Cell cell;
    bool is_only_planned;
    const Entry *failure; /* to be kept, or NULL */
} Waiting;

/* What fills one column. Threads can fill different columns at once. */
typedef struct Filler {
    Grid *grid;
    Column *column;
    size_t first_source;   /* the number of the column's first source, among those of all columns */
    bool may_have_secrets; /* in IDs */
    bool has_repeats;      /* it was given a node twice, and kept the second result */
    SourceCounts counts;
    Waiting waiting[ENTRIES_BATCH];
    size_t count;
    Buffer ids; /* of those */
    unsigned recent_sites[16];
} Filler;

void grid_open(Grid *grid, Table *table, size_t column_count);

/* Empties a column. Fill it with the next three functions, and then call grid_end. */
Filler grid_begin(Grid *grid, size_t column, size_t first_source);

/* An EntrySink, whose context is a Filler. */
void grid_take(void *context, const Entry *entries, size_t count);

/* Takes a result that is neither a failure nor flaky. */
void grid_put(Filler *filler, const Record *result);

/* Makes a test pending, unless it has a result. */
void grid_plan(Filler *filler, const char *id);

void grid_end(Filler *filler);

static inline Cell grid_cell(const Grid *grid, size_t row, size_t column)
{
    const Cell *cells = grid->columns[column].cells;
    return row < arrlenu(cells) ? cells[row] : (Cell){0};
}

static inline size_t grid_row_of(const Node *node)
{
    return node->first_seen;
}

static inline bool grid_is_failure(CellOutcome outcome)
{
    return outcome >= OUTCOME_FAILED && outcome <= OUTCOME_HOST_LOST;
}

/* Whether the test passed or failed. An expected failure is neither. */
static inline bool grid_has_run(CellOutcome outcome)
{
    return outcome >= OUTCOME_PASSED && outcome <= OUTCOME_HOST_LOST;
}

double grid_seconds(double duration);

/* The most seconds in which a row has passed or xfailed, or 0. */
double grid_longest_pass(const Grid *grid, size_t row);

/* Whether the results of a row may differ. Two failures may, since their causes are not here. */
bool grid_may_differ(const Grid *grid, size_t row);

/* Whether the outcomes of a row differ. */
bool grid_differs(const Grid *grid, size_t row);

/* A file has a result of its own only if it cannot be collected. This gives it a pass in each other
 * column that has any of its tests. */
void grid_pass_collected_files(Grid *grid);

/* An array of about a thousand of the rows of the array `nodes`. The choice depends only on their
 * IDs, since threads number the rows. */
size_t *grid_sample(Node *const *nodes);

/* Puts the columns in a new order. `order` has the old position of each. */
void grid_reorder(Grid *grid, const size_t *order);

void grid_close(Grid *grid);

#endif
