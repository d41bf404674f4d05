#include "stats/segments.h"

#include "base/memory.h"
#include "stats/rate.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>

/* A test that passes or fails this often in a row, each time, is not doing so by chance. */
enum { LONG_STREAK = 3 };

/* The prior shares of segments that always pass, always fail, and do both. */
static const double ALWAYS_GOOD = 0.5, ALWAYS_FAILED = 0.2, MIXED = 0.3;

/* log Gamma(n / 2). */
static double log_gammas[2 * (SEGMENTS_MAX_MARKS + 2) + 1];

static void fill_log_gammas(void)
{
    for (size_t halves = 1; halves < COUNT_OF(log_gammas); halves++)
        log_gammas[halves] = lgamma((double)halves / 2);
}

static double log_beta(long one_halves, long other_halves)
{
    return log_gammas[one_halves] + log_gammas[other_halves] -
           log_gammas[one_halves + other_halves];
}

/* The log of the chance of one segment's marks. A mixed segment has an unknown rate, from
 * Beta(1/2, 1). Its bad runs are all failures, all passes on retry, or an unknown mix. */
static double evidence(long good, long retried, long failed)
{
    if (retried + failed == 0)
        return log(ALWAYS_GOOD);
    if (good + retried == 0)
        return log(ALWAYS_FAILED);
    double mix = retried > 0 && failed > 0 ? log_beta(2 * retried + 2, 2 * failed + 2) : 0;
    return log(MIXED / 3) + mix + log_beta(2 * (retried + failed) + 1, 2 * good + 2) -
           log_beta(1, 2);
}

/* A streak of equal marks, and how many of each kind come before it. */
typedef struct Streak {
    size_t first;
    long before[MARK_KINDS];
} Streak;

/* Returns their number. One more follows them, for the end. */
static size_t find_streaks(const Mark *marks, size_t count, Streak *streaks)
{
    Streak next = {0};
    size_t found = 0;
    for (; next.first < count; next.before[marks[next.first++]]++)
        if (next.first == 0 || marks[next.first] != marks[next.first - 1])
            streaks[found++] = next;
    streaks[found] = next;
    return found;
}

/* Whether it only goes between passing and failing, and stays so for a while each time. */
static bool is_plain(const Streak *streaks, size_t count)
{
    for (size_t i = 1; i + 1 < count; i++)
        if (streaks[i + 1].first - streaks[i].first < LONG_STREAK)
            return false;
    const long *all = streaks[count].before;
    bool fails_only_at_ends = count == 3 && all[MARK_FAILED] == 2;
    return all[MARK_RETRIED] == 0 && !fails_only_at_ends;
}

/* Whether it ends in more failures than chance would put there. A test that breaks does so now, and
 * not at any of the runs, so this needs less than a change elsewhere does. */
static bool ends_in_failures(const Mark *marks, const Streak *last, double odds)
{
    static const double BY_ODDS = 30;
    long count = (long)last[1].first, length = count - (long)last->first;
    long bad = count - last[1].before[MARK_GOOD];
    double chance = exp(rate_log_choose(bad, length) - rate_log_choose(count, length));
    return marks[last->first] == MARK_FAILED && chance * odds * BY_ODDS <= 1;
}

Segments segments_find(const Mark *marks, size_t count, double odds)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_log_gammas);
    Streak streaks[SEGMENTS_MAX_MARKS + 1];
    double best[SEGMENTS_MAX_MARKS + 1];   /* the score of the streaks before each */
    size_t begins[SEGMENTS_MAX_MARKS + 1]; /* and where their last segment begins */
    size_t total = find_streaks(marks, count, streaks);
    if (total < 2)
        return (Segments){0};
    if (is_plain(streaks, total))
        return (Segments){streaks[total - 2].first, streaks[total - 1].first};
    double penalty = log(odds * (double)(count - 1));
    for (size_t end = 1; end <= total; end++) {
        best[end] = -INFINITY;
        begins[end] = 0;
        for (size_t begin = 0; begin < end; begin++) {
            const long *from = streaks[begin].before, *to = streaks[end].before;
            double score =
                (begin > 0 ? best[begin] - penalty : 0) +
                evidence(to[MARK_GOOD] - from[MARK_GOOD], to[MARK_RETRIED] - from[MARK_RETRIED],
                         to[MARK_FAILED] - from[MARK_FAILED]);
            if (score > best[end]) {
                best[end] = score;
                begins[end] = begin;
            }
        }
    }
    size_t last = begins[total];
    if (last == 0 && ends_in_failures(marks, &streaks[total - 1], odds))
        last = total - 1;
    return (Segments){last > 0 ? streaks[begins[last]].first : 0, streaks[last].first};
}
