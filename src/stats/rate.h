/* What a count of failures says about the rate behind it. */
#ifndef OUTLAST_STATS_RATE_H
#define OUTLAST_STATS_RATE_H

typedef struct Sample {
    long failures, trials;
} Sample;

typedef struct Interval {
    double low, high;
} Interval;

/* The Clopper-Pearson interval: it misses the true rate at most `alpha` of the time, however few
 * the trials. With no trials it is from 0 to 1. */
Interval rate_interval(Sample sample, double alpha);

/* How many trials each of two rates needs for Fisher's two-sided test at level `alpha` to tell them
 * apart with probability `power`. It is Fleiss's approximation. The rates must differ. */
double rate_trials_needed(double one, double other, double alpha, double power);

/* The natural logarithm of `all` choose `some`. */
double rate_log_choose(long all, long some);

#endif
