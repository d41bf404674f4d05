#include "history/pace.h"

#include "stats/slowdown.h"

#include <math.h>

enum {
    LEAST_TESTS = 3,
    LEAST_DURATION = 4 * GRID_STEPS, /* 16 ms. Shorter times are mostly pytest's own */
};

static bool is_timed(Cell cell)
{
    return cell.outcome == OUTCOME_PASSED && cell.measure >= LEAST_DURATION;
}

static size_t *sample_rows(const Grid *grid)
{
    size_t last = grid->column_count - 1;
    Node **timed = NULL;
    for (size_t row = 0; row < arrlenu(grid->rows); row++)
        if (is_timed(grid_cell(grid, row, 0)) || is_timed(grid_cell(grid, row, last / 2)) ||
            is_timed(grid_cell(grid, row, last)))
            arrput(timed, grid->rows[row]);
    size_t *sample = grid_sample(timed);
    arrfree(timed);
    return sample;
}

/* Adds to each column's array how much slower than usual the row was there. */
static void add_excesses(const Grid *grid, size_t row, float **excesses)
{
    float times[GRID_MAX_COLUMNS];
    size_t columns[GRID_MAX_COLUMNS], count = 0;
    for (size_t column = 0; column < grid->column_count; column++) {
        Cell cell = grid_cell(grid, row, column);
        if (cell.outcome == OUTCOME_PASSED && cell.measure > 0) {
            times[count] = (float)cell.measure / GRID_STEPS;
            columns[count++] = column;
        }
    }
    float usual = slowdown_median(times, count);
    for (size_t i = 0; count > 1 && i < count; i++)
        arrput(excesses[columns[i]], times[i] - usual);
}

void pace_measure(Pace *pace, const Grid *grid)
{
    float *excesses[GRID_MAX_COLUMNS] = {0}, *distances = NULL;
    size_t *rows = sample_rows(grid);
    for (size_t i = 0; i < arrlenu(rows); i++)
        add_excesses(grid, rows[i], excesses);
    for (size_t column = 0; column < grid->column_count; column++) {
        size_t count = arrlenu(excesses[column]) >= LEAST_TESTS ? arrlenu(excesses[column]) : 0;
        pace->is_known[column] = count > 0;
        pace->of_column[column] = slowdown_sorting_median(excesses[column], count);
        for (size_t i = 0; i < count; i++)
            arrput(distances, fabsf(excesses[column][i] - pace->of_column[column]));
        arrfree(excesses[column]);
    }
    pace->noise =
        SLOWDOWN_DEVIATION_BY_MEDIAN * slowdown_sorting_median(distances, arrlenu(distances));
    arrfree(distances);
    arrfree(rows);
}
