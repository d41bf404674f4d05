#include "stats/contrast.h"

#include "base/memory.h"

#include <math.h>

/* Dropping smaller probabilities keeps the work near the square root of the number of trials. */
static const double NEGLIGIBLE = 1e-40;

/* The distribution of a number of failures. */
typedef struct Distribution {
    long least;
    double *chances; /* an array, from `least` up */
} Distribution;

/* Chances must come in order. These distributions have one peak, so only their ends are dropped. */
static void add_chance(Distribution *distribution, long failures, double chance)
{
    if (chance < NEGLIGIBLE)
        return;
    if (!distribution->chances)
        distribution->least = failures;
    arrput(distribution->chances, chance);
}

/* The arm's share of a stratum's failures is hypergeometric. */
static Distribution share_of(Stratum stratum)
{
    long own = stratum.arm.trials, others = stratum.baseline.trials;
    long failures = stratum.arm.failures + stratum.baseline.failures;
    double ways = rate_log_choose(own + others, failures);
    Distribution share = {0};
    for (long part = failures > others ? failures - others : 0; part <= failures && part <= own;
         part++) {
        double these = rate_log_choose(own, part) + rate_log_choose(others, failures - part);
        add_chance(&share, part, exp(these - ways));
    }
    return share;
}

/* Frees both. */
static Distribution sum_of(Distribution one, Distribution other)
{
    size_t count = arrlenu(one.chances) + arrlenu(other.chances);
    double *chances = memory_zeroed((count + 1) * sizeof *chances);
    for (size_t i = 0; i < arrlenu(other.chances); i++)
        for (size_t j = 0; j < arrlenu(one.chances); j++)
            chances[i + j] += other.chances[i] * one.chances[j];
    Distribution sum = {0};
    for (size_t i = 0; i < count; i++)
        add_chance(&sum, one.least + other.least + (long)i, chances[i]);
    free(chances);
    arrfree(one.chances);
    arrfree(other.chances);
    return sum;
}

Tails contrast_tails(const Stratum *strata)
{
    Distribution total = {0};
    add_chance(&total, 0, 1);
    long seen = 0;
    for (size_t i = 0; i < arrlenu(strata); i++) {
        total = sum_of(total, share_of(strata[i]));
        seen += strata[i].arm.failures;
    }
    Tails tails = {0};
    for (size_t i = 0; i < arrlenu(total.chances); i++) {
        long failures = total.least + (long)i;
        tails.as_few += failures <= seen ? total.chances[i] : 0;
        tails.as_many += failures >= seen ? total.chances[i] : 0;
    }
    arrfree(total.chances);
    return (Tails){fmin(tails.as_few, 1), fmin(tails.as_many, 1)};
}

long contrast_passes_needed(Sample baseline, double alpha, long most)
{
    double chance = 1; /* that all the failures fall among the baseline's trials */
    long passes = 0;
    while (chance > alpha && ++passes <= most) {
        double all = (double)(baseline.trials + passes);
        chance *= (all - (double)baseline.failures) / all;
    }
    return passes;
}
