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

bool rule_beats(const Claim *claim, const Claim *held, Precedence precedence)
{
    if (claim->is_verdict != held->is_verdict)
        return claim->is_verdict;
    bool same_source = rule_source_of(claim->place) == rule_source_of(held->place);
    if (claim->time != held->time && (precedence == PRECEDENCE_TIME || same_source))
        return claim->time > held->time;
    return claim->place > held->place;
}
