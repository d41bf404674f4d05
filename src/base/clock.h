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

/* While it is held: has clock_wall follow now, and returns the seconds that it has jumped by, or 0.
 * So whoever measures time by it knows of each jump before seeing it. */
double clock_follow(void);

/* Never set back: for deadlines and durations. */
double clock_steady(void);

/* Reads a date and time in ISO 8601. One that names no zone is taken as local time. */
bool clock_parse(const char *text, double *seconds, bool *zoned);

/* Returns early if a signal is handled. */
void clock_sleep(double seconds);

#endif
