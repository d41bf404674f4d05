#include "merge/tally.h"

#include <string.h>

bool tally_is_missed_as(const Result *result, const char *reason)
{
    if (result->state == STATE_NONE)
        return strcmp(reason, "pending") == 0;
    const char *own = result_details(result)->reason;
    return result->state == STATE_MISSED && own && strcmp(own, reason) == 0;
}

void tally_add(Tally *tally, Node *const *nodes)
{
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        nodes_prefetch_ahead(nodes, i);
        const Result *result = &nodes[i]->result;
        State state = result->state == STATE_NONE ? STATE_MISSED : result->state;
        tally->total++;
        tally->states[state]++;
        tally->flaky += result->flaky;
        tally->bad += record_state_is_bad(state, result_details(result)->reason);
        tally->pending += tally_is_missed_as(result, "pending");
        tally->restarts += result->attempts > 1 ? result->attempts - 1 : 0;
        tally->recovered += result->attempts > 1 && result->flaky;
        tally->seconds += result->duration;
        double began = result->time - result->duration;
        if (began > 0 && (tally->began == 0 || began < tally->began))
            tally->began = began;
    }
}

void tally_verdicts_by_origin(Node *const *nodes, long *counts)
{
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        nodes_prefetch_ahead(nodes, i);
        State state = nodes[i]->result.state;
        if (state != STATE_NONE && state != STATE_MISSED)
            counts[nodes[i]->origin ? nodes[i]->origin->position + 1 : 0]++;
    }
}
