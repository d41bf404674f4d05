/* Time, in seconds. */
#ifndef OUTLAST_BASE_CLOCK_H
#define OUTLAST_BASE_CLOCK_H

#include <stdbool.h>

/* To a whole microsecond. */
double clock_round(double seconds);

/* Since the epoch, in whole microseconds: for records. */
double clock_wall(void);

/* Until clock_release, clock_wall does not follow the system's clock when that is set. */
void clock_hold(void);
void clock_release(void);

/* While the clock is held: makes clock_wall follow the system's clock now, and returns the jump in
 * seconds, or 0. So code that measures time learns of each jump before it sees the new time. */
double clock_follow(void);

/* Monotonic: for deadlines and durations. */
double clock_steady(void);

/* Reads a date and time in ISO 8601. A time with no zone is taken as local time. */
bool clock_parse(const char *text, double *seconds, bool *zoned);

/* Returns early if a signal is handled. */
void clock_sleep(double seconds);

#endif
