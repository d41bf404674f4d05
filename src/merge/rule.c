#include "merge/rule.h"

Place rule_place(size_t source, size_t position)
{
    return (Place)source << RULE_POSITION_BITS | position;
}

size_t rule_source_of(Place place)
{
    return place >> RULE_POSITION_BITS;
}

bool rule_is_verdict(const Record *result)
{
    return result->state != STATE_MISSED || record_is_missed_as(result, "host-lost");
}

bool rule_replaces(const Rank *rank, const Rank *current, Precedence precedence)
{
    if (rank->is_verdict != current->is_verdict)
        return rank->is_verdict;
    bool same_source = rule_source_of(rank->place) == rule_source_of(current->place);
    if (rank->time != current->time && (precedence == PRECEDENCE_TIME || same_source))
        return rank->time > current->time;
    return rank->place > current->place;
}

bool rule_outdates(const Rank *test, const Rank *own, Precedence precedence)
{
    if (!own->is_verdict) /* it was only a placeholder for unknown tests */
        return true;
    if (rule_source_of(test->place) != rule_source_of(own->place))
        return rule_replaces(test, own, precedence);
    return test->is_verdict && !own->from_journal && test->time > own->time;
}
