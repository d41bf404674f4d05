#include "stats/first_bad.h"

#include "base/memory.h"

#include <math.h>

/* The rates at which a bad build may fail, and their prior weights. */
static const struct {
    double rate, weight;
} RATES[] = {
    {1, 0.2},    {0.75, 0.1},  {0.5, 0.2},    {0.33, 0.17},  {0.22, 0.17},
    {0.15, 0.1}, {0.1, 0.045}, {0.05, 0.012}, {0.02, 0.003},
};

enum { RATE_COUNT = COUNT_OF(RATES) };

/* The prior chance that the oldest build is bad too. The others share the rest. */
static const double NO_REGRESSION = 0.05;

/* A visit to a build lasts until it fails, for at most this many trials. */
static const int VISITS[] = {1, 2, 3, 4, 6, 9, 13, 20, 30, 50, 100};

/* For one position of the first bad build: the probability of each rate with it. */
typedef struct Chances {
    double of[RATE_COUNT], sum;
} Chances;

/* A failure rules out every later position. A pass makes the earlier ones less likely. */
static Chances *weigh_positions(const Build *builds, size_t oldest_failed)
{
    Chances *all = memory_zeroed((oldest_failed + 1) * sizeof *all);
    double failures = 0, passes = 0, most = -INFINITY, total = 0;
    for (size_t i = arrlenu(builds); i-- > 0;) {
        failures += (double)builds[i].sample.failures;
        passes += (double)(builds[i].sample.trials - builds[i].sample.failures);
        double prior = i == 0 ? NO_REGRESSION : (1 - NO_REGRESSION) / (double)(arrlenu(builds) - 1);
        for (size_t r = 0; i <= oldest_failed && r < RATE_COUNT; r++) {
            all[i].of[r] = log(prior * RATES[r].weight) + failures * log(RATES[r].rate) +
                           (passes > 0 ? passes * log1p(-RATES[r].rate) : 0);
            most = fmax(all[i].of[r], most);
        }
    }
    for (size_t i = 0; i <= oldest_failed; i++)
        for (size_t r = 0; r < RATE_COUNT; r++)
            total += all[i].of[r] = exp(all[i].of[r] - most);
    for (size_t i = 0; i <= oldest_failed; i++)
        for (size_t r = 0; r < RATE_COUNT; r++)
            all[i].sum += all[i].of[r] /= total;
    return all;
}

static double entropy(double chance)
{
    return chance > 0 && chance < 1 ? -chance * log(chance) - (1 - chance) * log1p(-chance) : 0;
}

/* Builds that cannot be tried come in stretches, and a stretch may go on for about its length
 * again. This lowers the chances of the builds that follow one, going by `step`. */
static void lower_after_stretches(const Build *builds, double *chances, size_t count, int step)
{
    double risk = 0, length = 0;
    for (size_t n = 0; n < count; n++) {
        size_t i = step > 0 ? n : count - 1 - n;
        if (builds[i].is_passed_over) {
            length = risk == 1 ? length + 1 : 1;
            risk = 1;
        } else {
            risk *= builds[i].sample.trials > 0 ? 0 : (length + 0.5) / (length + 1.5);
        }
        chances[i] *= 1 - risk;
    }
}

/* An array: the chance that each build can be tried. */
static double *chances_of_trying(const Build *builds, size_t count)
{
    double *chances = NULL;
    for (size_t i = 0; i < count; i++)
        arrput(chances, 1);
    lower_after_stretches(builds, chances, count, 1);
    lower_after_stretches(builds, chances, count, -1);
    return chances;
}

/* The visit that is expected to tell the most about the position, for each second that it takes. */
static size_t choose(const Build *builds, const Chances *all, size_t oldest_failed, Costs costs)
{
    double *can_try = chances_of_trying(builds, oldest_failed), best = -INFINITY;
    size_t chosen = 0;
    for (size_t v = 0; v < COUNT_OF(VISITS); v++) {
        double fails[RATE_COUNT]; /* the chance that a bad build does, within the visit */
        for (size_t r = 0; r < RATE_COUNT; r++)
            fails[r] = 1 - pow(1 - RATES[r].rate, VISITS[v]);
        double failure = 0, doubt = 0, trials = VISITS[v];
        for (size_t i = 0; i < oldest_failed; i++) {
            double own = 0;
            for (size_t r = 0; r < RATE_COUNT; r++) {
                own += all[i].of[r] * fails[r];
                trials -= all[i].of[r] * (VISITS[v] - fails[r] / RATES[r].rate);
            }
            failure += own;
            doubt += all[i].sum > 0 ? all[i].sum * entropy(own / all[i].sum) : 0;
            double seconds = trials * costs.trial + (i == costs.installed ? 0 : costs.install);
            double worth = can_try[i] * (entropy(failure) - doubt) / seconds;
            if (!builds[i].is_passed_over && worth > best) {
                best = worth;
                chosen = i;
            }
        }
    }
    arrfree(can_try);
    return chosen;
}

Belief first_bad_weigh(const Build *builds, Costs costs)
{
    Belief belief = {0};
    while (builds[belief.oldest_failed].sample.failures == 0)
        belief.oldest_failed++;
    belief.first = belief.oldest_failed;
    while (belief.first > 0 && builds[belief.first - 1].is_passed_over)
        belief.first--;
    Chances *all = weigh_positions(builds, belief.oldest_failed);
    belief.confidence = 1;
    for (size_t i = 0; i < belief.first; i++)
        belief.confidence -= all[i].sum;
    belief.confidence = fmax(belief.confidence, 0);
    belief.next = choose(builds, all, belief.oldest_failed, costs);
    free(all);
    return belief;
}
