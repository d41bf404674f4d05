#include "merge/tally.h"

#include <string.h>

static bool is_missed_as(const Record *result, const char *reason)
{
    return result->state == STATE_MISSED && result->reason && strcmp(result->reason, reason) == 0;
}

bool tally_is_bad(const Record *result)
{
    if (result->state == STATE_MISSED)
        return !is_missed_as(result, "excluded");
    return record_state_is_failure(result->state);
}

void tally_suite(Tally *tally, const Table *table, const Suite *suite)
{
    for (size_t i = 0; i < arrlenu(suite->nodes); i++) {
        const Node *node = &table->nodes[suite->nodes[i]];
        if (node->dropped)
            continue;
        Record result = result_record(&node->result, node->id);
        tally->total++;
        tally->states[result.state]++;
        tally->flaky += result.flaky;
        tally->bad += tally_is_bad(&result);
        tally->pending += is_missed_as(&result, "pending");
    }
}
