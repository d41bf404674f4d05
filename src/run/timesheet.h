/* Where a launch's time has gone. Each moment is shared equally among the jobs that were then at
 * work, so the parts add up to time on the clock however many jobs there are. */
#ifndef OUTLAST_RUN_TIMESHEET_H
#define OUTLAST_RUN_TIMESHEET_H

#include "run/run.h"

typedef enum TimeCategory {
    TIME_COLLECTING, /* finding files and listing their tests */
    TIME_STARTS,     /* waiting for a process to be ready for tests */
    TIME_TESTING,    /* first attempts */
    TIME_RETRIES,    /* later ones */
    TIME_EXITS,      /* waiting for a process to go */
    TIME_HEALTH,     /* checks and recoveries */
    TIME_COUNT,
} TimeCategory;

typedef struct Timesheet {
    double seconds[TIME_COUNT];
    long processes; /* workers that were started, standbys too */
} Timesheet;

extern const char *const timesheet_names[TIME_COUNT];

/* Adds `seconds` during which the run stood as it does now. */
void timesheet_charge(Timesheet *timesheet, const Run *run, double seconds);

#endif
