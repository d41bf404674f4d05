/* How a launch's time was spent. Each moment is divided equally among the jobs that were active, so
 * the parts add up to wall time for any number of jobs. */
#ifndef OUTLAST_RUN_TIMESHEET_H
#define OUTLAST_RUN_TIMESHEET_H

#include "run/run.h"

typedef enum TimeCategory {
    TIME_COLLECTING, /* finding files and listing their tests */
    TIME_STARTS,     /* waiting for a process to be ready for tests */
    TIME_TESTING,    /* first attempts */
    TIME_RETRIES,    /* later attempts */
    TIME_EXITS,      /* waiting for a process to exit */
    TIME_HEALTH,     /* checks and recoveries */
    TIME_COUNT,
} TimeCategory;

typedef struct Timesheet {
    double seconds[TIME_COUNT];
    long processes; /* workers that were started, standbys too */
} Timesheet;

extern const char *const timesheet_names[TIME_COUNT];

/* Adds `seconds`, divided according to the run's current state. */
void timesheet_charge(Timesheet *timesheet, const Run *run, double seconds);

#endif
