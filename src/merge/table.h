/* The table of nodes: the state that the records produce. Its size is proportional to the number of
 * nodes, not of records. Status, reports and resume all read this. A zeroed Table is empty. */
#ifndef OUTLAST_MERGE_TABLE_H
#define OUTLAST_MERGE_TABLE_H

#include "journal/reader.h"
#include "merge/nodes.h"

#include <sys/types.h>

typedef struct Suite {
    const char *path;
    Node **nodes;        /* an array */
    const Origin *build; /* by the latest survey, or NULL */
} Suite;

/* What a journal says about the run itself, and not about its tests. */
typedef struct History {
    char **events;    /* an array: the lines of the records that are about no single node */
    long bystanders;  /* attempts that were abandoned as bystanders */
    double elapsed;   /* seconds of running, over all launches */
    double last_time; /* the latest in this launch */
    Bookmark end;     /* how far it has been read */
} History;

/* An attempt that has no end in the journal. */
typedef struct OpenAttempt {
    Node *node;
    double since;
    WorkerId worker;
    const char *gpu;
    bool has_started; /* otherwise it was only granted, and may have started: see run/ahead.h */
} OpenAttempt;

typedef struct Table {
    Nodes nodes;
    Suite *suites; /* an array, in the order in which pytest would take them */
    Position *suite_positions;
    Origins origins;
    const Origin *build; /* for results whose suite has none, or NULL */
    History history;
    OpenAttempt *open; /* an array */
    Node *latest;      /* of the last record: the next is probably about it or its next_planned */
} Table;

/* Takes the next record of one source. */
void table_add(Table *table, const Record *record);

/* The same for the history alone. */
void table_add_history(Table *table, const Record *record);

/* Takes an attempt from a source that is not a journal, and so has no result records. An attempt
 * with the number 1 resets the test. */
void table_add_foreign(Table *table, const Record *attempt);

/* Keeps a failed result of such a source when a later result replaces it. */
void table_add_replaced(Node *node, const Record *result);

/* Adds to the output that such a source has for a node, if there is room. `text` can be NULL. */
void table_add_log(Node *node, const char *title, const char *text);

/* Masks the journal's secrets if `hidden` is set. */
bool table_read_journal(Table *table, Input *input, bool hidden, Error *error);

/* Reads what has been added to a journal since the table last read it, or all of it. */
bool table_follow_journal(Table *table, const char *path, bool hidden, Error *error);

/* Hides the secrets in messages and logs, for results that did not come from a journal. */
void table_hide_secrets(Table *table);

/* Adds a node that is in `table->nodes` to the end of its suite. */
void table_add_to_suite(Table *table, Node *node);

/* NULL if there is none. */
Node *table_node(const Table *table, const char *id);
const Suite *table_suite(Table *table, const char *path);

/* The position of the source that has the node's result, from 0. */
size_t table_source_of(const Table *table, const Node *node);

/* A node's result, with its origin if that is another source. It borrows from the table. */
Record table_result(const Node *node);

/* Adds that result to `out` as a line of JSON, with what a later merge needs. */
void table_write_result(const Node *node, Buffer *out);

void table_free(Table *table);

#endif
