#include "merge/json_report.h"

#include "base/json.h"

#include <math.h>
#include <string.h>

/* The deepest value that is read is at tests[].call.crash.message. */
enum { KEPT_KEYS = 5, KEY_SIZE = 16, TOP = 1, ITEM = 3, STAGE = 4 };

enum { SETUP, CALL, TEARDOWN, STAGES };
static const char *const STAGE_NAMES[STAGES] = {"setup", "call", "teardown"};

/* A part of a test, or a whole collector. */
typedef struct Stage {
    Buffer outcome, message, longrepr;
} Stage;

/* An element of `tests` or of `collectors`. */
typedef struct Item {
    Buffer node;
    Stage whole, stages[STAGES];
    Excerpt printed;
    double duration;
} Item;

typedef struct Report {
    Table *table;
    Error *error;
    size_t depth;
    char keys[KEPT_KEYS + 1][KEY_SIZE]; /* by depth; empty within an array */
    Item item;
    double created, status;
    double collected, deselected, tests;
    bool has_tests;
} Report;

static bool is(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static bool has_outcome(const Stage *stage, const char *outcome)
{
    return is(buffer_text(&stage->outcome), outcome);
}

/* The stages decide, since a test's own outcome is "passed" if pytest was interrupted in it, and
 * "rerun" whatever its last attempt gave. Sets `*decisive` to the stage that did. */
static State state_of_test(const Item *test, const Stage **decisive)
{
    for (size_t i = 0; i < STAGES; i++) {
        *decisive = &test->stages[i];
        if (has_outcome(*decisive, "failed") || has_outcome(*decisive, "rerun"))
            return i == CALL ? STATE_FAILED : STATE_ERROR;
    }
    *decisive = &test->whole;
    State own = record_state_named(buffer_text(&test->whole.outcome));
    if (record_state_is_failure(own) || own == STATE_XFAILED)
        return own;
    for (size_t i = 0; i < STAGES; i++) {
        *decisive = &test->stages[i];
        if (has_outcome(*decisive, "skipped"))
            return STATE_SKIPPED;
    }
    bool is_unfinished =
        test->stages[SETUP].outcome.length > 0 && !has_outcome(&test->stages[CALL], "passed");
    bool has_passed = has_outcome(&test->whole, "xpassed") ||
                      has_outcome(&test->whole, "subtests passed") ||
                      (has_outcome(&test->whole, "rerun") && test->stages[CALL].outcome.data);
    return is_unfinished ? STATE_MISSED : has_passed ? STATE_PASSED : own;
}

static bool add_item(Report *report, State state, const Stage *decisive)
{
    Item *item = &report->item;
    Buffer reason = {0}, log = {0};
    Record attempt = {.event = "attempt",
                      .node = item->node.data,
                      .number = 1,
                      .state = state,
                      .duration = item->duration,
                      .reruns = has_outcome(&item->whole, "rerun")};
    if (!attempt.node || !attempt.node[0] || state == STATE_NONE)
        return error_set(report->error, "a test has no nodeid, or no known outcome");
    if (!record_check(&attempt, report->error))
        return false;
    if (state == STATE_SKIPPED) {
        source_add_skip_reason(buffer_text(&decisive->longrepr), &reason);
        attempt.message = reason.data;
    } else if (record_state_is_failure(state)) {
        excerpt_add(&item->printed, buffer_text(&decisive->longrepr), decisive->longrepr.length);
        excerpt_text(&item->printed, &log);
        attempt.message = decisive->message.data;
        attempt.log = log.data;
    }
    if (state == STATE_MISSED)
        table_add(report->table, &(Record){.event = "result",
                                           .node = attempt.node,
                                           .state = state,
                                           .reason = "pending"});
    else
        table_add_foreign(report->table, &attempt);
    buffer_free(&reason);
    buffer_free(&log);
    return true;
}

static void free_stage(Stage *stage)
{
    buffer_free(&stage->outcome);
    buffer_free(&stage->message);
    buffer_free(&stage->longrepr);
}

static void clear_item(Item *item)
{
    buffer_free(&item->node);
    free_stage(&item->whole);
    for (size_t i = 0; i < STAGES; i++)
        free_stage(&item->stages[i]);
    excerpt_clear(&item->printed);
    *item = (Item){.printed.limits = SOURCE_OUTPUT_KEPT};
}

static bool end_item(Report *report)
{
    Item *item = &report->item;
    const Stage *decisive = &item->whole;
    bool ok = true, is_skipped = has_outcome(decisive, "skipped");
    if (is(report->keys[TOP], "tests")) {
        State state = state_of_test(item, &decisive);
        ok = add_item(report, state, decisive);
        report->tests++;
    } else if (is(report->keys[TOP], "collectors") &&
               (is_skipped || has_outcome(decisive, "failed"))) {
        /* A run gives the file one error, even if only a class in it could not be collected. */
        const char *separator = strstr(buffer_text(&item->node), "::");
        if (separator && !is_skipped)
            buffer_cut(&item->node, (size_t)(separator - item->node.data));
        if (item->node.length == 0)
            buffer_add_text(&item->node, "."); /* the session */
        ok = add_item(report, is_skipped ? STATE_SKIPPED : STATE_ERROR, decisive);
    }
    clear_item(item);
    return ok;
}

/* The stage that the parser is in, or NULL. */
static Stage *current_stage(Report *report)
{
    for (size_t i = 0; report->depth >= STAGE && i < STAGES; i++)
        if (is(report->keys[ITEM], STAGE_NAMES[i]))
            return &report->item.stages[i];
    return report->depth == ITEM ? &report->item.whole : NULL;
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    Report *report = context;
    Stage *stage = report->depth <= KEPT_KEYS ? current_stage(report) : NULL;
    if (!stage)
        return true;
    const char *key = report->keys[report->depth];
    Buffer *kept = NULL;
    if (report->depth > STAGE)
        kept = is(report->keys[STAGE], "crash") && is(key, "message") ? &stage->message : NULL;
    else if (is(key, "outcome"))
        kept = &stage->outcome;
    else if (is(key, "longrepr"))
        kept = &stage->longrepr;
    else if (report->depth == ITEM && is(key, "nodeid"))
        kept = &report->item.node;
    else if (is(key, "stdout") || is(key, "stderr"))
        excerpt_add(&report->item.printed, (const char *)bytes, length);
    if (kept) {
        size_t most = SOURCE_OUTPUT_KEPT.head;
        buffer_clear(kept);
        buffer_add(kept, bytes, kept == &stage->message && length > most ? most : length);
    }
    return true;
}

static double *number_at(Report *report)
{
    const char *top = report->keys[TOP], *key = report->keys[report->depth];
    if (report->depth == TOP)
        return is(key, "created") ? &report->created : is(key, "exitcode") ? &report->status : NULL;
    if (report->depth == TOP + 1 && is(top, "summary"))
        return is(key, "collected")    ? &report->collected
               : is(key, "deselected") ? &report->deselected
                                       : NULL;
    bool is_duration = report->depth == STAGE && is(key, "duration") && current_stage(report);
    return is_duration ? &report->item.duration : NULL;
}

static int on_number(void *context, const char *digits, size_t length)
{
    Report *report = context;
    double *sum = report->depth <= KEPT_KEYS ? number_at(report) : NULL;
    if (sum) {
        char *text = memory_check(strndup(digits, length));
        double number = strtod(text, NULL);
        *sum += number > 0 && *sum + number < 1e10 ? number : 0;
        free(text);
    }
    return true;
}

static int on_key(void *context, const unsigned char *bytes, size_t length)
{
    Report *report = context;
    if (report->depth <= KEPT_KEYS)
        snprintf(report->keys[report->depth], KEY_SIZE, "%.*s", length < KEY_SIZE ? (int)length : 0,
                 (const char *)bytes);
    report->has_tests |= report->depth == TOP && is(report->keys[TOP], "tests");
    return true;
}

static int on_open(void *context)
{
    Report *report = context;
    if (++report->depth <= KEPT_KEYS)
        report->keys[report->depth][0] = '\0';
    return report->depth <= BOUNDS_DEPTH ||
           error_set(report->error, "it is nested over %d deep", BOUNDS_DEPTH);
}

static int on_close(void *context)
{
    Report *report = context;
    return report->depth-- != ITEM || end_item(report);
}

static bool parse(Report *report, Source *source, Error *error)
{
    static const yajl_callbacks callbacks = {
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_map_key = on_key,
        .yajl_start_map = on_open,
        .yajl_end_map = on_close,
        .yajl_start_array = on_open,
        .yajl_end_array = on_close,
    };
    yajl_handle parser = memory_check(yajl_alloc(&callbacks, NULL, report));
    Buffer text = {0};
    bool is_read = true, is_valid = true;
    /* yajl reads an unfinished token again for each piece, so the pieces grow with the file. */
    for (size_t total = 0; is_read && is_valid; total += text.length) {
        is_read = input_bytes(&source->input, 1 + total / 16, &text, error);
        is_valid = !is_read || json_feed(parser, text.data, text.length, report->error);
        if (text.length == 0)
            break;
    }
    buffer_free(&text);
    yajl_free(parser);
    return is_read && (is_valid || error_set(error, "%s: not a whole pytest-json-report: %s",
                                             source->name, report->error->text));
}

bool json_report_read(Table *table, Source *source, Error *error)
{
    enum { INTERRUPTED = 2, USAGE_ERROR = 4 }; /* pytest's exit statuses */
    Error cause;
    Report report = {.table = table, .error = &cause, .item.printed.limits = SOURCE_OUTPUT_KEPT};
    bool ok = parse(&report, source, error);
    clear_item(&report.item);
    if (ok && !report.has_tests && report.collected > report.deselected)
        return error_set(error, "%s lists no tests: write it without --json-report-summary",
                         source->name);
    /* It has one time, when pytest ended. */
    for (size_t i = 0; i < arrlenu(table->suites); i++)
        for (size_t j = 0; j < arrlenu(table->suites[i].nodes); j++)
            table->suites[i].nodes[j]->result.time = report.created;
    source->unnamed = lround(fmax(report.collected - report.deselected - report.tests, 0));
    source->cut_short = report.status >= INTERRUPTED && report.status <= USAGE_ERROR;
    return ok;
}
