#include "stats/rate.h"

#include <math.h>

enum { HALVINGS = 50 };

double rate_log_choose(long all, long some)
{
    int sign; /* lgamma itself would set a global */
    return lgamma_r((double)all + 1, &sign) - lgamma_r((double)some + 1, &sign) -
           lgamma_r((double)(all - some) + 1, &sign);
}

/* The chance of this many failures or more, at a rate that is below the sample's own. The terms
 * then only fall, so the sum ends when they are too small to change it. */
static double chance_of_as_many(Sample sample, double rate)
{
    long passes = sample.trials - sample.failures;
    double term = exp(rate_log_choose(sample.trials, sample.failures) +
                      (double)sample.failures * log(rate) + (double)passes * log1p(-rate));
    double sum = 0;
    for (long failures = sample.failures; sum + term > sum; failures++) {
        sum += term;
        term *= (double)(sample.trials - failures) / (double)(failures + 1) * rate / (1 - rate);
    }
    return sum;
}

static double lowest_rate(Sample sample, double tail)
{
    if (sample.failures == 0)
        return 0;
    Interval range = {0, (double)sample.failures / (double)sample.trials};
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (range.low + range.high) / 2;
        *(chance_of_as_many(sample, middle) < tail ? &range.low : &range.high) = middle;
    }
    return range.low;
}

Interval rate_interval(Sample sample, double alpha)
{
    Sample passes = {sample.trials - sample.failures, sample.trials};
    return (Interval){lowest_rate(sample, alpha / 2), 1 - lowest_rate(passes, alpha / 2)};
}

/* The number of standard deviations beyond which a normal distribution has probability `tail`. */
static double deviations(double tail)
{
    Interval range = {-10, 10};
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (range.low + range.high) / 2;
        *(erfc(middle / M_SQRT2) / 2 > tail ? &range.low : &range.high) = middle;
    }
    return range.low;
}

double rate_trials_needed(double one, double other, double alpha, double power)
{
    double gap = fabs(one - other), mean = (one + other) / 2;
    double spread = deviations(alpha / 2) * sqrt(2 * mean * (1 - mean)) +
                    deviations(1 - power) * sqrt(one * (1 - one) + other * (1 - other));
    double if_continuous = pow(spread / gap, 2);
    return if_continuous / 4 * pow(1 + sqrt(1 + 4 / (if_continuous * gap)), 2);
}
