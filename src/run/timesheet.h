/* Where a launch's time has gone. Each moment is shared equally among the jobs that were then at
 * work, so the parts add up to time on the clock however many jobs there are. */
#ifndef OUTLAST_RUN_TIMESHEET_H
#define OUTLAST_RUN_TIMESHEET_H

#include "run/run.h"

typedef enum Pursuit {
    PURSUIT_COLLECTING, /* finding files and listing their tests */
    PURSUIT_STARTS,     /* waiting for a process to be ready for tests */
    PURSUIT_TESTING,    /* first attempts */
    PURSUIT_RETRIES,    /* later ones */
    PURSUIT_EXITS,      /* waiting for a process to go */
    PURSUIT_HEALTH,     /* checks and recoveries */
    PURSUIT_COUNT,
} Pursuit;

typedef struct Timesheet {
    double seconds[PURSUIT_COUNT];
    long processes; /* workers that were started, standbys too */
} Timesheet;

extern const char *const timesheet_names[PURSUIT_COUNT];

/* Adds `seconds` during which the run stood as it does now. */
void timesheet_charge(Timesheet *timesheet, const Run *run, double seconds);

#endif
