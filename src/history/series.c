#include "history/series.h"

size_t series_read(Series *series, const Grid *grid, Label *const *labels, size_t row)
{
    size_t count = 0, bad = 0;
    for (size_t column = 0; column < grid->column_count; column++) {
        Cell cell = grid_cell(grid, row, column);
        if (!grid_has_run(cell.outcome))
            continue;
        Mark mark = series_mark_of(cell.outcome);
        bad += mark != MARK_GOOD;
        series->points[count++] =
            (Point){(uint16_t)column, cell.measure, mark, labels[column][cell.site]};
    }
    series->count = count;
    return bad;
}

void series_narrow(Series *part, const Series *all, Scope scope, uint32_t number)
{
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        if (all->points[i].label.of[scope] == number)
            part->points[count++] = all->points[i];
    part->count = count;
}

Point *series_read_rows(const Grid *grid, Label *const *labels, const size_t *rows)
{
    Point *points = NULL;
    for (size_t column = 0; column < grid->column_count; column++) {
        size_t sites = arrlenu(labels[column]);
        unsigned char *seen = memory_zeroed(sites); /* a bit for each Mark */
        for (size_t i = 0; i < arrlenu(rows); i++) {
            Cell cell = grid_cell(grid, rows[i], column);
            Mark mark = series_mark_of(cell.outcome);
            if (!grid_has_run(cell.outcome) || seen[cell.site] & 1U << mark)
                continue;
            seen[cell.site] |= 1U << mark;
            arrput(points, ((Point){(uint16_t)column, 0, mark, labels[column][cell.site]}));
        }
        free(seen);
    }
    return points;
}
