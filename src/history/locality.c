#include "history/locality.h"

#include "stats/rate.h"

#include <math.h>

/* The largest chance of such failures, if the place made no difference. A test that fails in every
 * run at a place needs less evidence. */
static const double CHANCE = 0.002, CHANCE_IF_ALWAYS = 0.0501;

/* Of runs, and not of points, since tests that fail in one run may do so for one reason. */
typedef struct Counts {
    long failures, there, elsewhere;
    bool passes_before, passes_after; /* elsewhere: before the last failure, and after the first */
} Counts;

/* The number that every failure has in this scope, or 0. */
static uint32_t shared_number(const Point *points, size_t count, Scope scope)
{
    uint32_t shared = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t number = points[i].label.of[scope];
        if (points[i].mark != MARK_GOOD && (number == 0 || (shared && number != shared)))
            return 0;
        shared = points[i].mark != MARK_GOOD ? number : shared;
    }
    return shared;
}

/* A host is compared only with hosts of its architecture, and a GPU likewise. */
static Counts count_runs(const Point *points, size_t count, Locality place)
{
    uint32_t within =
        place.scope == SCOPE_ARCHITECTURE ? 0 : shared_number(points, count, SCOPE_ARCHITECTURE);
    Counts counts = {0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool has_failed = false, is_there = false, is_elsewhere = false;
        for (; end < count && points[end].column == points[first].column; end++) {
            const Label *label = &points[end].label;
            uint32_t number = label->of[place.scope];
            has_failed |= points[end].mark != MARK_GOOD;
            is_there |= number == place.number;
            is_elsewhere |= number != place.number && number != 0 &&
                            (!within || label->of[SCOPE_ARCHITECTURE] == within);
        }
        counts.failures += has_failed;
        counts.there += is_there;
        counts.elsewhere += is_elsewhere;
        counts.passes_before |= has_failed && counts.elsewhere > 0;
        counts.passes_after |= is_elsewhere && counts.failures > 0;
    }
    return counts;
}

/* The log of that chance, or infinity if it is too large. */
static double log_chance(Counts counts, Scope scope)
{
    bool is_always = counts.failures == counts.there;
    double chance = rate_log_choose(counts.there, counts.failures) -
                    rate_log_choose(counts.there + counts.elsewhere, counts.failures);
    if (scope == SCOPE_ARCHITECTURE && is_always && counts.elsewhere > 0)
        return chance; /* a pass on another architecture says nothing of this one */
    /* If the runs moved to a host as the failures began, either may be the cause. */
    bool is_mixed = scope == SCOPE_ARCHITECTURE || (counts.passes_before && counts.passes_after);
    double most = is_always && counts.failures >= 3 ? CHANCE_IF_ALWAYS : CHANCE;
    return is_mixed && chance <= log(most) ? chance : INFINITY;
}

Locality locality_find(const Point *points, size_t count)
{
    Locality found = {0};
    double least = INFINITY;
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
        Locality place = {scope, shared_number(points, count, scope)};
        double chance =
            place.number ? log_chance(count_runs(points, count, place), scope) : INFINITY;
        if (chance < least - 1e-9) {
            found = place;
            least = chance;
        }
    }
    return found;
}
