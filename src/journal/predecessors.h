/* Which tests had run in a test's process before it failed. */
#ifndef OUTLAST_JOURNAL_PREDECESSORS_H
#define OUTLAST_JOURNAL_PREDECESSORS_H

#include "base/input.h"
#include "journal/processes.h"

/* One of a test's attempts that did not pass: the first failure that came after other tests, or
 * else the first of all. */
typedef struct FailedAttempt {
    char *attempt;  /* its line in the journal, or NULL if there is none */
    size_t process; /* in Predecessors.processes */
    size_t count;   /* how many tests ran before it in that process */
} FailedAttempt;

/* A zeroed Predecessors wants no test. */
typedef struct Predecessors {
    Position *wanted;        /* by ID: the position in `attempts` */
    FailedAttempt *attempts; /* an array */
    Processes processes;
} Predecessors;

void predecessors_want(Predecessors *found, const char *node);
bool predecessors_read(Predecessors *found, Input *journal, Error *error);
void predecessors_free(Predecessors *found);

#endif
