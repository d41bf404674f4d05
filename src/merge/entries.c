#include "merge/entries.h"

void entries_of_table(const Table *table, EntrySink *take, void *context)
{
    Record *results = memory_resize(NULL, ENTRIES_BATCH * sizeof *results);
    Entry entries[ENTRIES_BATCH];
    size_t count = 0, position = 0;
    for (size_t number = 0; number < arrlenu(table->suites); number++) {
        const Suite *suite = &table->suites[number];
        for (size_t i = 0; i < arrlenu(suite->nodes); i++) {
            nodes_prefetch_ahead(suite->nodes, i);
            const Node *node = suite->nodes[i];
            if (node->dropped)
                continue;
            results[count] = result_record(&node->result, node->id);
            if (node->origin)
                origin_stamp(node->origin, &results[count]);
            const NodeExtra *extra = nodes_extra(node);
            results[count].log = extra->log;
            entries[count] = (Entry){.result = &results[count],
                                     .position = position++,
                                     .source = table_source_of(table, node),
                                     .output = extra->output,
                                     .failed_on = extra->failed_on,
                                     .earlier = extra->earlier};
            if (++count == ENTRIES_BATCH) {
                take(context, entries, count);
                count = 0;
            }
        }
    }
    take(context, entries, count);
    free(results);
}
