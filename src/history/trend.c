#include "history/trend.h"

#include "base/background.h"
#include "stats/slowdown.h"

#include <assert.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

static_assert((int)GRID_MAX_COLUMNS <= (int)SEGMENTS_MAX_MARKS &&
                  (int)GRID_MAX_COLUMNS <= (int)SLOWDOWN_MAX_VALUES,
              "a series must fit");

const char *const trend_statuses[] = {"good", "slower", "fixed", "flaky", "failing", "broken"};

/* A test that fails in this share of its runs counts as always failing. */
static const double NEARLY_ALL = 0.9;

/* A slowdown must add this much, and part of it must show without regard to the runs' pace. */
static const double LEAST_SECONDS = 0.1;
static const float LEAST_PLAIN_STEP = 0.3F;

/* The more tests are flaky, the more changes chance would imitate, so the better the evidence must
 * be. These are the odds for a suite with no flaky tests, and for a suite of nothing else. */
static const double LEAST_ODDS = 8, MOST_ODDS = 150;

static size_t run_of(const Series *series, size_t position)
{
    return position < series->count ? (size_t)series->points[position].column + 1 : 0;
}

/* The runs that are at least as bad as `least`. */
static Sample count_marks(const Mark *marks, size_t first, size_t end, Mark least)
{
    Sample sample = {.trials = (long)(end - first)};
    for (size_t i = first; i < end; i++)
        sample.failures += marks[i] >= least;
    return sample;
}

static double rate_of(Sample sample)
{
    return (double)sample.failures / (double)sample.trials;
}

static Status status_after_change(const Mark *marks, size_t count, Segments found)
{
    double was = rate_of(count_marks(marks, found.previous, found.last, MARK_FAILED));
    double fails = rate_of(count_marks(marks, found.last, count, MARK_FAILED));
    double is_bad = rate_of(count_marks(marks, found.last, count, MARK_RETRIED));
    if (fails >= NEARLY_ALL && marks[count - 1] == MARK_FAILED)
        return STATUS_BROKEN;
    bool is_nearly_good = was >= NEARLY_ALL && is_bad <= 1 - NEARLY_ALL;
    return is_bad == 0 || (is_nearly_good && marks[count - 1] == MARK_GOOD) ? STATUS_FIXED
                                                                            : STATUS_FLAKY;
}

static void note_streak(Trend *trend, const Series *series, const Mark *marks, Sample failed)
{
    size_t first = 0;
    while (marks[first] == MARK_GOOD)
        first++;
    size_t end = first + (size_t)failed.failures;
    trend->is_one_streak =
        count_marks(marks, 0, series->count, MARK_RETRIED).failures == failed.failures &&
        count_marks(marks, first, end, MARK_FAILED).failures == failed.failures;
    trend->before_streak = first > 0 ? run_of(series, first - 1) : 0;
    trend->first_failure = run_of(series, first);
    trend->after_streak = run_of(series, end);
}

/* The run from which the last failures have their cause, if those before had another. Or 0. */
static size_t find_new_cause(const Series *series)
{
    const Point *points = series->points;
    unsigned cause = points[series->count - 1].measure;
    size_t first = series->count - 1;
    for (size_t i = first; cause && i-- > 0 && points[i].mark == MARK_FAILED;) {
        if (points[i].measure && points[i].measure != cause)
            return run_of(series, first);
        first = points[i].measure ? i : first;
    }
    return 0;
}

static Trend judge_rate(const Judge *judge, const Series *series)
{
    Mark marks[GRID_MAX_COLUMNS];
    size_t count = series->count;
    for (size_t i = 0; i < count; i++)
        marks[i] = series->points[i].mark;
    Sample failed = count_marks(marks, 0, count, MARK_FAILED);
    Sample bad = count_marks(marks, 0, count, MARK_RETRIED);
    if (bad.failures == 0 || failed.failures == failed.trials)
        return (Trend){.status = bad.failures > 0 ? STATUS_FAILING : STATUS_GOOD};
    /* Whether a lone failure is a change depends on the other tests. */
    Segments found = bad.failures > 1 ? segments_find(marks, count, judge->odds) : (Segments){0};
    Trend trend = {.status = STATUS_FLAKY};
    if (found.last == 0) {
        note_streak(&trend, series, marks, failed);
        return trend;
    }
    trend.status = status_after_change(marks, count, found);
    trend.since = run_of(series, found.last);
    trend.before = run_of(series, found.last - 1);
    trend.earlier = count_marks(marks, found.previous, found.last, MARK_RETRIED);
    trend.later = count_marks(marks, found.last, count, MARK_RETRIED);
    return trend;
}

static Trend judge_failures(const Judge *judge, const Series *series)
{
    Trend trend = judge_rate(judge, series);
    if (trend.status == STATUS_BROKEN || trend.status == STATUS_FAILING)
        trend.cause_since = find_new_cause(series);
    return trend;
}

static Trend judge_durations(const Judge *judge, const Series *series)
{
    const Pace *pace = &judge->pace;
    float plain[GRID_MAX_COLUMNS], paced[GRID_MAX_COLUMNS];
    size_t count = 0, positions[GRID_MAX_COLUMNS];
    for (size_t i = 0; i < series->count; i++) {
        const Point *point = &series->points[i];
        plain[count] = (float)point->measure / GRID_STEPS;
        paced[count] = plain[count] - pace->of_column[point->column];
        positions[count] = i;
        count += point->mark == MARK_GOOD && (point->measure > 0 || pace->is_known[point->column]);
    }
    Slowdown found = slowdown_find(paced, count, pace->noise);
    if (found.since == 0)
        return (Trend){0};
    float step = slowdown_median(plain + found.since, count - found.since) -
                 slowdown_median(plain, found.since);
    Trend trend = {.status = STATUS_SLOWER,
                   .since = run_of(series, positions[found.since]),
                   .before = run_of(series, positions[found.since - 1]),
                   .seconds_before = grid_seconds(found.before * GRID_STEPS),
                   .seconds_after = grid_seconds(found.after * GRID_STEPS)};
    bool matters = trend.seconds_after - trend.seconds_before >= LEAST_SECONDS;
    return matters && step >= LEAST_PLAIN_STEP ? trend : (Trend){0};
}

/* Runs on one architecture say nothing of another, so each is judged alone, and the most urgent
 * status wins. */
static Trend judge_architectures(const Judge *judge, const Series *all,
                                 Trend (*judge_one)(const Judge *, const Series *))
{
    Series part;
    uint32_t seen[GRID_MAX_COLUMNS];
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        uint32_t number = all->points[i].label.of[SCOPE_ARCHITECTURE];
        size_t position = 0;
        while (position < count && seen[position] != number)
            position++;
        seen[position] = number;
        count += position == count;
    }
    Trend worst = {0};
    for (size_t i = 0; i < count; i++) {
        if (count > 1)
            series_narrow(&part, all, SCOPE_ARCHITECTURE, seen[i]);
        Trend trend = judge_one(judge, count > 1 ? &part : all);
        trend.judged_on = count > 1 ? seen[i] : 0;
        if (trend.status > worst.status ||
            (trend.status == worst.status && trend.since < worst.since))
            worst = trend;
    }
    return worst;
}

static void add_counts(Trend *trend, const Series *series)
{
    trend->all.trials = (long)series->count;
    for (size_t i = 0; i < series->count; i++) {
        Mark mark = series->points[i].mark;
        trend->all.failures += mark != MARK_GOOD;
        trend->retried += mark == MARK_RETRIED;
        trend->last_failure = mark != MARK_GOOD ? run_of(series, i) : trend->last_failure;
    }
}

/* Few failures tell little among all the runs, but may if they are all the runs since a change. */
static Locality locality_since(const Series *series, size_t since)
{
    size_t first = 0;
    while (run_of(series, first) != since)
        first++;
    return locality_find(series->points + first, series->count - first);
}

static Trend trend_of(const Judge *judge, size_t row)
{
    Series all, there;
    Trend trend = {0};
    if (series_read(&all, judge->grid, judge->labels, row) > 0) {
        Locality only_on = locality_find(all.points, all.count);
        if (only_on.number)
            series_narrow(&there, &all, only_on.scope, only_on.number);
        trend = judge_architectures(judge, only_on.number ? &there : &all, judge_failures);
        trend.only_on = only_on.number || trend.status != STATUS_BROKEN
                            ? only_on
                            : locality_since(&all, trend.since);
    }
    if (trend.status == STATUS_GOOD)
        trend = judge_architectures(judge, &all, judge_durations);
    if (trend.status != STATUS_GOOD)
        add_counts(&trend, &all);
    return trend;
}

enum { ROWS_AT_A_TIME = 1024 };

typedef struct Work {
    const Judge *judge;
    atomic_size_t next;
    pthread_mutex_t lock;
    Trend *found; /* an array */
} Work;

static void *judge_some(void *context)
{
    Work *work = context;
    size_t count = arrlenu(work->judge->grid->rows);
    for (size_t first; (first = atomic_fetch_add(&work->next, ROWS_AT_A_TIME)) < count;) {
        for (size_t row = first; row < MIN(first + ROWS_AT_A_TIME, count); row++) {
            Trend trend = trend_of(work->judge, row);
            if (trend.status == STATUS_GOOD)
                continue;
            trend.row = row;
            pthread_mutex_lock(&work->lock);
            arrput(work->found, trend);
            pthread_mutex_unlock(&work->lock);
        }
    }
    return NULL;
}

static int compare_ids(const void *one, const void *other, void *grid)
{
    Node **rows = ((const Grid *)grid)->rows;
    return strcmp(rows[((const Trend *)one)->row]->id, rows[((const Trend *)other)->row]->id);
}

Trend *trend_find_all(const Judge *judge)
{
    Work work = {.judge = judge, .lock = PTHREAD_MUTEX_INITIALIZER};
    background_share(judge_some, &work, arrlenu(judge->grid->rows) / ROWS_AT_A_TIME);
    if (work.found)
        qsort_r(work.found, arrlenu(work.found), sizeof(Trend), compare_ids, (void *)judge->grid);
    return work.found;
}

Trend trend_of_rows(const Judge *judge, const size_t *rows)
{
    Series any;
    Point *points = series_read_rows(judge->grid, judge->labels, rows);
    Locality only_on = locality_find(points, arrlenu(points));
    any.count = 0;
    for (const Point *point = points; point < points + arrlen(points); point++) {
        if (only_on.number && point->label.of[only_on.scope] != only_on.number)
            continue;
        bool is_new = any.count == 0 || any.points[any.count - 1].column != point->column;
        any.count += is_new;
        if (is_new || point->mark > any.points[any.count - 1].mark)
            any.points[any.count - 1] = *point;
    }
    arrfree(points);
    Trend trend = judge_architectures(judge, &any, judge_failures);
    trend.only_on = only_on;
    return trend;
}

/* The share of the rows that go from good to bad, or back, more than once. */
static double flaky_share(const Judge *judge)
{
    size_t *rows = grid_sample(judge->grid->rows), flaky = 0, count = arrlenu(rows);
    Series series;
    for (size_t i = 0; i < count; i++) {
        size_t switches = 0;
        series_read(&series, judge->grid, judge->labels, rows[i]);
        for (size_t j = 1; j < series.count; j++)
            switches +=
                (series.points[j].mark == MARK_GOOD) != (series.points[j - 1].mark == MARK_GOOD);
        flaky += switches > 1;
    }
    arrfree(rows);
    return (double)flaky / fmax((double)count, 1);
}

void trend_prepare(Judge *judge)
{
    pace_measure(&judge->pace, judge->grid);
    judge->odds = fmax(LEAST_ODDS, MOST_ODDS * flaky_share(judge));
}
