/* Time, in seconds. */
#ifndef OUTLAST_BASE_CLOCK_H
#define OUTLAST_BASE_CLOCK_H

#include <stdbool.h>

/* To a whole microsecond. */
double clock_round(double seconds);

/* Since the epoch, in whole microseconds: for records. */
double clock_wall(void);

/* Never set back: for deadlines and durations. */
double clock_steady(void);

/* Reads a date and time in ISO 8601. One that names no zone is taken as local time. */
bool clock_parse(const char *text, double *seconds, bool *zoned);

/* Returns early if a signal is handled. */
void clock_sleep(double seconds);

#endif
