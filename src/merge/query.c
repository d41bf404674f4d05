#include "merge/query.h"

#include "cause/key.h"
#include "merge/tally.h"

#include <string.h>

const char *const query_kinds[] = {
    [KIND_ANY] = "all",
    [KIND_PLANNED] = "planned",
    [KIND_EXPOSED] = "exposed",
    [KIND_NOTABLE] = "notable",
    [KIND_FAILURE] = "failures",
    [KIND_FLAKY] = "flaky",
    [KIND_TROUBLED] = "troubled",
    [KIND_NO_CAUSE] = "no-cause",
    [KIND_SKIPPED] = "skipped",
    [KIND_MISSED] = "missed",
    [KIND_QUARANTINED] = "quarantined",
    [KIND_RESTARTED] = "restarted",
    [KIND_KNOWN] = "known",
    [KIND_ORDER_DEPENDENT] = "order-dependent",
    [KIND_FAILED_EARLIER] = "failed-earlier",
    [KIND_PREDATES_CHANGE] = "predates-change",
    [KIND_SKIPPED_FILE] = "skipped-files",
    NULL,
};

const char *const query_keys[] = {
    [KEY_CAUSE] = "cause",   [KEY_SKIP] = "skip",
    [KEY_SUITE] = "suite",   [KEY_RANK] = "rank",
    [KEY_CLASS] = "class",   [KEY_SIGNALS] = "signals",
    [KEY_REASON] = "reason", [KEY_MESSAGE] = "message",
    [KEY_KNOWN] = "known",   NULL,
};

static bool is_file_or_variant(const char *id)
{
    const char *separator = strstr(id, "::");
    return !separator || separator[2] == '[';
}

static bool is_of(const Node *node, Kind kind)
{
    const Result *result = &node->result;
    if (node->dropped)
        return false;
    switch (kind) {
    case KIND_ANY:
        return true;
    case KIND_PLANNED:
        return node->planned;
    case KIND_EXPOSED:
        return node->exposed && result->attempts > 0;
    case KIND_NOTABLE:
        return is_of(node, KIND_FAILURE) || is_of(node, KIND_MISSED) || result->flaky ||
               result->quarantined || result->attempts > 1 || result_details(result)->known ||
               result->failed_earlier > 0 || result->predates_change ||
               is_of(node, KIND_SKIPPED_FILE);
    case KIND_FAILURE:
        return record_state_is_failure(result->state);
    case KIND_FLAKY:
        return result->flaky && !is_of(node, KIND_MISSED);
    case KIND_TROUBLED:
        return is_of(node, KIND_FAILURE) || is_of(node, KIND_FLAKY);
    case KIND_NO_CAUSE:
        return is_of(node, KIND_TROUBLED) && !result_details(result)->cause;
    case KIND_SKIPPED:
        return result->state == STATE_SKIPPED;
    case KIND_MISSED:
        return result->state == STATE_MISSED || result->state == STATE_NONE;
    case KIND_QUARANTINED:
        return result->state != STATE_NONE &&
               record_is_quarantined(result->quarantined, result_details(result)->reason);
    case KIND_RESTARTED:
        return result->attempts > 1;
    case KIND_KNOWN:
        return result_details(result)->known != NULL;
    case KIND_ORDER_DEPENDENT:
        return result->order_dependent;
    case KIND_FAILED_EARLIER:
        return result->failed_earlier > 0;
    case KIND_PREDATES_CHANGE:
        return result->predates_change;
    case KIND_SKIPPED_FILE:
        return result->state == STATE_SKIPPED && is_file_or_variant(node->id);
    }
    return false;
}

void query_filter(Node *const *nodes, Kind kind, Node ***picked)
{
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        nodes_prefetch_ahead(nodes, i);
        if (is_of(nodes[i], kind))
            arrput(*picked, nodes[i]);
    }
}

static int compare_attempts(const void *left, const void *right)
{
    const Node *one = *(Node *const *)left, *other = *(Node *const *)right;
    long margin = (long)other->result.attempts - (long)one->result.attempts;
    return margin != 0 ? (margin > 0) - (margin < 0) : strcmp(one->id, other->id);
}

/* A test that failed again in a new process is the most likely to fail alone. */
static int difficulty_of(const Result *result)
{
    bool is_steady = !result->flaky && !result->order_dependent;
    return result->quarantined ? 3 : !is_steady ? 2 : result->attempts > 1 ? 0 : 1;
}

static int compare_ease(const void *left, const void *right)
{
    const Node *one = *(Node *const *)left, *other = *(Node *const *)right;
    double margin = difficulty_of(&one->result) - difficulty_of(&other->result);
    margin = margin != 0 ? margin : one->result.duration - other->result.duration;
    return margin != 0 ? (margin > 0) - (margin < 0) : strcmp(one->id, other->id);
}

void query_sort(Node *const *nodes, Order order, Node ***sorted)
{
    query_filter(nodes, KIND_ANY, sorted);
    if (*sorted)
        qsort((void *)*sorted, arrlenu(*sorted), sizeof(Node *),
              order == ORDER_ATTEMPTS ? compare_attempts : compare_ease);
}

static bool is_listed(const char *word, const char *list)
{
    size_t length = word ? strlen(word) : 0;
    for (const char *at = list; length > 0 && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

static const char *const labels[] = {
    "bad",         "flaky",           "known",          "not-known",
    "quarantined", "order-dependent", "failed-earlier", "predates-change",
};

bool query_matches(const Record *result, const char *wanted)
{
    bool is_bad = record_state_is_bad(result->state, result->reason);
    bool is_known_failure =
        result->known && record_state_is_failure(result->state) && !result->quarantined;
    const bool has_label[COUNT_OF(labels)] = {
        is_bad,
        result->flaky,
        result->known,
        is_bad && !is_known_failure,
        record_is_quarantined(result->quarantined, result->reason),
        result->order_dependent,
        result->failed_earlier > 0,
        result->predates_change,
    };
    bool matches = is_listed(record_state_name(result->state), wanted) ||
                   is_listed(result->reason, wanted) || is_listed(result->signature, wanted) ||
                   is_listed(result->cause_id, wanted) || is_listed(result->cause_name, wanted);
    for (size_t i = 0; i < arrlenu(result->signals); i++)
        matches = matches || is_listed(result->signals[i], wanted);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        matches = matches || (has_label[i] && is_listed(labels[i], wanted));
    return matches;
}

Position *query_words(Node *const *nodes)
{
    Position *words = NULL;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        memory_position(&words, labels[i]);
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        const Details *details = result_details(&nodes[i]->result);
        if (details->reason)
            memory_position(&words, details->reason);
        if (details->signature)
            memory_position(&words, details->signature);
        if (details->cause && details->cause->name)
            memory_position(&words, details->cause->name);
        for (size_t j = 0; j < arrlenu(details->signals); j++)
            memory_position(&words, details->signals[j]);
    }
    return words;
}

static void add_signals(const Details *details, Buffer *out)
{
    for (size_t i = 0; i < arrlenu(details->signals); i++) {
        buffer_add_text(out, i > 0 ? ", " : "");
        buffer_add_text(out, details->signals[i]);
    }
}

/* Counts are kept, since "needs 2 GPUs" and "needs 8 GPUs" call for different machines. */
static void add_skip_reason(const char *reason, Buffer *out)
{
    static Expression count = {
        .text = "(?i)(?|\\b(\\d{1,2})\\+? (?:\\w+ ){0,2}(?:gpu|device|accelerator)|"
                "gpus?(?:[-_]|[ <>=]+)(\\d{1,2})\\b)"};
    Groups groups;
    if (!reason)
        return;
    key_add_words(out, view_of(reason));
    if (view_match(view_of(reason), &count, &groups))
        view_add(out, groups.of[1]);
}

static void add_class(const char *id, Buffer *out)
{
    const char *first = strstr(id, "::");
    const char *end = first ? first + strcspn(first, "[") : id + strlen(id);
    const char *last = first;
    for (const char *next = first; next && next < end; next = strstr(next + 2, "::"))
        last = next;
    buffer_add(out, id, (size_t)((last != first ? last : end) - id));
}

void query_key(const Node *node, GroupKey key, Buffer *out)
{
    const Result *result = &node->result;
    const Details *details = result_details(result);
    const char *text = NULL;
    switch (key) {
    case KEY_CAUSE:
        text = details->cause ? details->cause->id : NULL;
        break;
    case KEY_SKIP:
        add_skip_reason(details->message, out);
        break;
    case KEY_SUITE:
        buffer_add(out, node->id,
                   strstr(node->id, "::") ? (size_t)(strstr(node->id, "::") - node->id)
                                          : strlen(node->id));
        break;
    case KEY_RANK:
        if (details->cause && details->cause->rank.present)
            buffer_format(out, "%ld", details->cause->rank.value);
        break;
    case KEY_CLASS:
        add_class(node->id, out);
        break;
    case KEY_SIGNALS:
        add_signals(details, out);
        break;
    case KEY_REASON:
        text = result->state == STATE_NONE ? "pending" : details->reason;
        break;
    case KEY_MESSAGE:
        text = details->message;
        break;
    case KEY_KNOWN:
        text = details->known;
        break;
    }
    buffer_add_text(out, text ? text : "");
}

static int compare_groups(const void *left, const void *right)
{
    const Group *one = left;
    const Group *other = right;
    ptrdiff_t margin = arrlen(other->nodes) - arrlen(one->nodes);
    return margin != 0 ? (margin > 0) - (margin < 0) : strcmp(one->key, other->key);
}

Group *query_groups(Node *const *nodes, GroupKey key)
{
    Group *groups = NULL;
    Position *positions = NULL;
    Buffer text = {0};
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        nodes_prefetch_ahead(nodes, i);
        buffer_clear(&text);
        query_key(nodes[i], key, &text);
        size_t position = memory_position(&positions, text.data);
        if (position >= arrlenu(groups))
            arrput(groups, ((Group){.key = memory_copy(text.data)}));
        arrput(groups[position].nodes, nodes[i]);
    }
    if (groups)
        qsort(groups, arrlenu(groups), sizeof *groups, compare_groups);
    buffer_free(&text);
    shfree(positions);
    return groups;
}

void query_free_groups(Group *groups)
{
    for (size_t i = 0; i < arrlenu(groups); i++) {
        free(groups[i].key);
        arrfree(groups[i].nodes);
    }
    arrfree(groups);
}
