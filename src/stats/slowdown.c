#include "stats/slowdown.h"

#include "base/memory.h"
#include "stats/contrast.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* One slow run is no slowdown. Two are, if enough runs before them show that it is never slow. */
enum { LEAST_AFTER = 2, SURE_AFTER = 3, SURE_BEFORE = 10 };

static const float LEAST_STEP = 0.585F; /* one and a half times as long */
static const float LEAST_ERRORS = 4;    /* standard errors of the step */
static const double OVERLAP_CHANCE = 1e-3;

/* For normal noise: the error of a median, by that of a mean. */
static const float MEDIAN_ERROR = 1.25F;

static int compare_values(const void *left, const void *right)
{
    float one = *(const float *)left, other = *(const float *)right;
    return (one > other) - (one < other);
}

float slowdown_sorting_median(float *values, size_t count)
{
    if (count == 0)
        return 0;
    qsort(values, count, sizeof *values, compare_values);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

float slowdown_median(const float *values, size_t count)
{
    float copy[SLOWDOWN_MAX_VALUES];
    return slowdown_sorting_median(memcpy(copy, values, count * sizeof *values), count);
}

static float middle_of_three(const float *values)
{
    float low = values[0] < values[1] ? values[0] : values[1];
    float high = values[0] < values[1] ? values[1] : values[0];
    float capped = high < values[2] ? high : values[2];
    return low > capped ? low : capped;
}

/* The split with the clearest rise of the mean, or 0. This is all that most tests cost. A running
 * median of three removes lone slow runs first. */
static size_t find_rough_split(const float *values, size_t count)
{
    float sums[SLOWDOWN_MAX_VALUES + 1];
    sums[0] = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = i == 0 ? 0 : i + 1 == count ? i - 2 : i - 1;
        float middle = middle_of_three(values + first);
        sums[i + 1] = sums[i] + (i == 0 ? fminf(middle, values[0]) : middle) - values[0];
    }
    size_t split = 0;
    float best = 0;
    for (size_t i = 1; i + LEAST_AFTER <= count; i++) {
        float before = (float)i, after = (float)(count - i);
        float scaled_rise = sums[count] * before - sums[i] * (float)count; /* by before * after */
        if (scaled_rise < 0.75F * LEAST_STEP * before * after)
            continue;
        float score = scaled_rise * scaled_rise / (before * after);
        split = score > best ? i : split;
        best = fmaxf(score, best);
    }
    return split;
}

/* The split that puts the values nearest to their levels. A value far from both says little. */
static size_t find_exact_split(const float *values, size_t count, Slowdown levels)
{
    size_t split = 0;
    float cost = 0, least = 0, far = 0.7F * (levels.after - levels.before);
    for (size_t i = 0; i < count; i++) {
        float before = fabsf(values[i] - levels.before), after = fabsf(values[i] - levels.after);
        cost += fminf(before, far) - fminf(after, far) + 0.05F * (before - after);
        split = cost < least ? i + 1 : split;
        least = fminf(cost, least);
    }
    return split;
}

static Slowdown measure(const float *values, size_t count, size_t split)
{
    return (Slowdown){split, slowdown_median(values, split),
                      slowdown_median(values + split, count - split)};
}

static bool is_above_noise(const float *values, size_t count, Slowdown found, float noise)
{
    float distances[SLOWDOWN_MAX_VALUES];
    for (size_t i = 0; i < count; i++)
        distances[i] = fabsf(values[i] - (i < found.since ? found.before : found.after));
    float deviation = SLOWDOWN_DEVIATION_BY_MEDIAN * slowdown_sorting_median(distances, count);
    float error = MEDIAN_ERROR * fmaxf(deviation, noise) *
                  sqrtf(1 / (float)found.since + 1 / (float)(count - found.since));
    return found.after - found.before >= fmaxf(LEAST_STEP, LEAST_ERRORS * error);
}

/* Some tests are slow in one run of several, for instance when they fill a cache. */
static bool is_separated(const float *values, size_t count, Slowdown found)
{
    float middle = (found.before + found.after) / 2;
    Stratum slow = {.baseline.trials = (long)found.since,
                    .arm.trials = (long)(count - found.since)};
    for (size_t i = 0; i < count; i++)
        (i < found.since ? &slow.baseline : &slow.arm)->failures += values[i] > middle;
    if (middle_of_three(values + count - 3) <= middle)
        return false; /* it is fast again */
    if (slow.baseline.failures == 0 && slow.arm.failures == slow.arm.trials)
        return true;
    Stratum *strata = NULL;
    arrput(strata, slow);
    double chance = contrast_tails(strata).as_many;
    arrfree(strata);
    return chance <= OVERLAP_CHANCE;
}

Slowdown slowdown_find(const float *values, size_t count, float noise)
{
    size_t split = count > SURE_AFTER ? find_rough_split(values, count) : 0;
    if (split > 0)
        split = find_exact_split(values, count, measure(values, count, split));
    if (split == 0 || count - split < (split < SURE_BEFORE ? SURE_AFTER : LEAST_AFTER))
        return (Slowdown){0};
    Slowdown found = measure(values, count, split);
    bool is_real =
        is_above_noise(values, count, found, noise) && is_separated(values, count, found);
    return is_real ? found : (Slowdown){0};
}
