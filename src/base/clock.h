/* Time, in seconds. */
#ifndef OUTLAST_BASE_CLOCK_H
#define OUTLAST_BASE_CLOCK_H

/* Since the epoch: for records. */
double clock_wall(void);

/* Never set back: for deadlines and durations. */
double clock_steady(void);

/* Returns early if a signal is handled. */
void clock_sleep(double seconds);

#endif
