/* The table of nodes: what a journal's records add up to. Its size follows the number of nodes,
 * not of records. Status, reports and resume all read this. A zeroed Table is empty. */
#ifndef OUTLAST_MERGE_TABLE_H
#define OUTLAST_MERGE_TABLE_H

#include "base/error.h"
#include "base/memory.h"
#include "journal/result.h"

#include <sys/types.h>

typedef struct Node {
    const char *id;
    Result result;
    double open_since; /* when an attempt began that has no end in the journal, or 0 */
    long open_launch;  /* and in which launch */
    char *open_gpu;    /* and where */
    int left_open;     /* how many attempts ended with the runner's death */
    bool suspect;      /* one of several that may have taken the host down */
    bool unsettled;    /* its last attempt was journaled, but the result after it was torn */
    bool planned;      /* in the latest plan of its suite */
    bool dropped;      /* a file's own entry, which no longer stands: the file was collected */
} Node;

typedef struct Suite {
    const char *path;
    size_t *nodes; /* an array of positions in Table.nodes */
} Suite;

typedef struct Table {
    Node *nodes;   /* an array */
    Suite *suites; /* an array, in the order in which pytest would take them */
    Position *node_positions, *suite_positions;
    char **events;    /* an array: the lines of the records that are about no single node */
    long bystanders;  /* attempts that were abandoned as that */
    double elapsed;   /* seconds of running, over all launches */
    double last_time; /* the latest in this launch */
    off_t whole_size; /* see Reader */
} Table;

bool table_read_journal(Table *table, const char *path, Error *error);

/* NULL if there is none. Valid until the table next changes. */
const Node *table_node(Table *table, const char *id);
const Suite *table_suite(Table *table, const char *path);

void table_free(Table *table);

#endif
