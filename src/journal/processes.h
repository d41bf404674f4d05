/* The attempts that each of a journal's processes made, in their order. */
#ifndef OUTLAST_JOURNAL_PROCESSES_H
#define OUTLAST_JOURNAL_PROCESSES_H

#include "base/arena.h"
#include "base/memory.h"
#include "journal/record.h"

typedef struct Step {
    const char *node;
    const char *output; /* or NULL */
    double elapsed;     /* in the process's attempts, up to the end of this one */
} Step;

/* A zeroed Processes has none. */
typedef struct Processes {
    Step **steps; /* an array of arrays, by the number of the process */
    Position *workers;
    Arena texts;
} Processes;

/* The number of the record's process, which is added if it is new. In a merge, each source has
 * processes of its own. */
size_t processes_find(Processes *processes, const Record *record);

/* `node` is a copy of its node that outlasts the processes, or NULL. */
void processes_add(Processes *processes, size_t process, const Record *attempt, const char *node);

void processes_free(Processes *processes);

#endif
