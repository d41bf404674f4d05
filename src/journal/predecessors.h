/* Which tests had run in a test's process when it went wrong. */
#ifndef OUTLAST_JOURNAL_PREDECESSORS_H
#define OUTLAST_JOURNAL_PREDECESSORS_H

#include "base/input.h"
#include "base/memory.h"

/* Of a test's attempts that did not pass: the first failure that came after other tests, or else
 * the first of all. */
typedef struct FailedAttempt {
    char *attempt;  /* its line in the journal, or NULL if there is none */
    size_t process; /* in Predecessors.processes */
    size_t count;   /* of the tests there that came before it */
} FailedAttempt;

/* A zeroed Predecessors wants no test. */
typedef struct Predecessors {
    Position *wanted;        /* by ID: where in `occasions` */
    FailedAttempt *attempts; /* an array */
    Position *workers;       /* by name: where in `processes` */
    char ***processes;       /* an array, of arrays of IDs */
} Predecessors;

void predecessors_want(Predecessors *found, const char *node);
bool predecessors_read(Predecessors *found, Input *journal, Error *error);
void predecessors_free(Predecessors *found);

#endif
