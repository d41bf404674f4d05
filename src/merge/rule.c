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

bool rule_outdates(const Claim *test, const Claim *own, Precedence precedence)
{
    if (!own->is_verdict) /* it only stood for tests that were not known */
        return true;
    if (rule_source_of(test->place) != rule_source_of(own->place))
        return rule_beats(test, own, precedence);
    return test->is_verdict && !own->from_journal && test->time > own->time;
}
