#include "merge/plan.h"

#include "journal/aliases.h"
#include "merge/tally.h"

#include <ctype.h>
#include <string.h>

static const char *reason_for(const Node *node, PlanFacts facts)
{
    if (tally_is_missed_as(&node->result, "host-lost") && !facts.lifts_quarantine)
        return "host-lost";
    if (!facts.is_planned)
        return "not-collected";
    if (tally_is_missed_as(&node->result, "no-gpu") && !strstr(node->id, "::"))
        return "no-gpu"; /* a file, as this launch has collected it */
    return facts.exclusion ? facts.exclusion : "pending";
}

PlanStep plan_step(const Node *node, PlanFacts facts)
{
    const Result *result = &node->result;
    if (result->state != STATE_NONE && result->state != STATE_MISSED)
        return (PlanStep){.runs = result->quarantined && facts.lifts_quarantine &&
                                  facts.is_planned && !facts.exclusion};
    /* Its retry would run other code, and so could not show that it is flaky. */
    if (result->predates_change && result->failure != STATE_NONE && !facts.exclusion)
        return (PlanStep){.keeps_failure = true};
    const char *reason = reason_for(node, facts);
    return (PlanStep){.runs = strcmp(reason, "pending") == 0,
                      .new_reason = tally_is_missed_as(result, reason) ? NULL : reason};
}

/* Where the variant begins in a name such as `test[1][gloo]`, or NULL. */
static const char *find_variant(const char *name, const char *end)
{
    if (end == name || end[-1] != ']')
        return NULL;
    const char *at = end - 1;
    while (at > name && (isalnum((unsigned char)at[-1]) || (at[-1] && strchr("_.-", at[-1]))))
        at--;
    return at < end - 1 && at - name >= 2 && at[-1] == '[' && at[-2] == ']' ? at - 1 : NULL;
}

ptrdiff_t plan_widen(const char *target, size_t length)
{
    const char *end = target + length, *separator = memmem(target, length, "::", 2);
    if (!separator) {
        const char *slash = memrchr(target, '/', length);
        return slash ? slash - target : -1;
    }
    const char *name = separator + 2, *cut = find_variant(name, end);
    cut = cut ? cut : memchr(name, '[', (size_t)(end - name));
    for (const char *at = end - 2; !cut && at >= name; at--)
        cut = at[0] == ':' && at[1] == ':' ? at : NULL;
    return (cut ? cut : separator) - target;
}

ptrdiff_t plan_parent(const char *id)
{
    const char *last = strstr(id, "::");
    for (const char *at = last ? last + 2 : ""; *at && *at != '['; at++)
        if (at[0] == ':' && at[1] == ':')
            last = at++;
    return last ? last - id : -1;
}

long long plan_shard_of(const char *id, long long shards)
{
    return shards > 1 ? aliases_hash(id) % shards + 1 : 1;
}
