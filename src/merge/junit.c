#include "merge/junit.h"

#include "base/clock.h"
#include "merge/json_lines.h"
#include "merge/junit_names.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* One <testcase>. */
typedef struct Case {
    CaseId id;
    State state;
    Buffer message;
    Excerpt log;
    long reruns;   /* the bad attempts that it reports, apart from its own outcome */
    bool teardown; /* its error came after the test */
    double time, duration;
    bool is_ours;     /* outlast wrote it, and the parser has its whole result */
    bool is_incident; /* outlast wrote it, and it is not a test */
} Case;

/* A test can have several cases in one suite, which xdist may write far apart. */
typedef enum SeenState {
    SEEN_ENDED,
    SEEN_RERUN, /* its last case had only reruns, and counts as a pass unless another follows */
    SEEN_STALE, /* another suite in the file has a later result */
} SeenState;

typedef struct Junit {
    Table *table;
    Source *source;
    Namer namer;
    bool begun, in_case;
    double clock, suite_end; /* when the suite's last case ended, and the suite; or 0 */
    long nameless; /* cases with no name, except those left by crashes of xdist's workers */
    size_t nameless_line;
    double latest; /* the latest time of the suite's cases */
    Case current;
    Position *seen;      /* the nodes of this <testsuite>, each with a SeenState */
    Position *namesakes; /* CTest's names, and in `counts` how often each has come */
    long *counts;
    Parser parser;
} Junit;

static const int SEVERITY[STATE_COUNT] = {
    [STATE_SKIPPED] = 1, [STATE_XFAILED] = 1, [STATE_ERROR] = 2, [STATE_FAILED] = 3};

static bool is(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static double read_duration(XmlAttributes attributes)
{
    double seconds = strtod(xml_attribute_or(attributes, "time", ""), NULL);
    return seconds > 0 && seconds < 1e9 ? seconds : 0;
}

/* 0 if there is none. GoogleTest dates a test that did not run to 1970, in local time. */
static double read_timestamp(Junit *junit, XmlAttributes attributes, size_t line)
{
    const char *text = xml_attribute_or(attributes, "timestamp", "");
    double time = 0;
    bool zoned = false;
    if (*text && !clock_parse(text, &time, &zoned))
        source_warn(junit->source, line, "left out a timestamp that is not in ISO 8601");
    time = time > 2 * 86400 ? time : 0;
    junit->source->local_time |= time > 0 && !zoned;
    return time;
}

static void set_outcome(Case *test, State state, const char *message)
{
    test->state = state;
    buffer_clear(&test->message);
    buffer_add(&test->message, message, strnlen(message, test->log.limits.head));
}

/* What the attributes alone say of a case's state. */
static void read_status(Case *test, XmlAttributes attributes)
{
    const char *status = xml_attribute_or(attributes, "status", "");
    bool is_skipped = is(xml_attribute_or(attributes, "result", ""), "skipped");
    const char *timestamp = xml_attribute_or(attributes, "timestamp", "");
    bool never_began = strncmp(timestamp, "1970-", 5) == 0 || strncmp(timestamp, "1969-", 5) == 0;
    bool has_reason = is(status, "notrun") && test->id.dialect == DIALECT_CTEST; /* in <skipped> */
    if (!has_reason && (is(status, "notrun") || is(status, "disabled")))
        set_outcome(test, STATE_SKIPPED, "disabled");
    else if (is_skipped && never_began && *xml_attribute_or(attributes, "name", ""))
        set_outcome(test, STATE_ERROR, "the test never began: SetUpTestSuite did not succeed");
    else if (is_skipped || has_reason)
        test->state = STATE_SKIPPED;
}

/* CTest's tests of one name are different tests, and a run numbers them in the same way. */
static void number_namesake(Junit *junit, Buffer *node)
{
    size_t position = memory_position(&junit->namesakes, node->data);
    if (position == arrlenu(junit->counts))
        arrput(junit->counts, 0);
    if (++junit->counts[position] > 1)
        buffer_format(node, " #%ld", junit->counts[position]);
}

static void open_case(Junit *junit, XmlAttributes attributes, size_t line)
{
    Case *test = &junit->current;
    *test = (Case){.state = STATE_PASSED,
                   .duration = read_duration(attributes),
                   .log.limits = SOURCE_OUTPUT_KEPT};
    test->id = junit_names_read(&junit->namer, attributes);
    if (test->id.dialect == DIALECT_CTEST)
        number_namesake(junit, &test->id.node);
    read_status(test, attributes);
    if (test->id.node.length == 0 && junit->nameless++ == 0)
        junit->nameless_line = line;

    /* Cases run one after another, unless xdist ran them in parallel. */
    double began = read_timestamp(junit, attributes, line);
    if (began > 0 || junit->clock > 0)
        junit->clock = (began > 0 ? began : junit->clock) + test->duration;
    bool overrun = began == 0 && junit->suite_end > 0 && junit->clock > junit->suite_end;
    test->time = clock_round(overrun ? junit->suite_end : junit->clock);
    junit->latest = fmax(test->time, junit->latest);
    junit->in_case = true;
}

/* xdist reports a crash as an error in the test's setup, whenever it happened. */
static bool is_worker_crash(const char *element, XmlAttributes attributes)
{
    const char *message = xml_attribute_or(attributes, "message", "");
    return is(element, "error") && strstr(message, "worker '") &&
           strstr(message, "' crashed while running '");
}

/* The state that an element of a case stands for, or none. */
static State state_of(const Case *test, const char *element, XmlAttributes attributes)
{
    const char *type = xml_attribute_or(attributes, "type", "");
    bool is_catch2 = test->id.dialect == DIALECT_CATCH2;
    if (is(element, "skipped") && test->id.dialect == DIALECT_CTEST) {
        /* CTest counts any other test that it could not run as failed. */
        const char *message = xml_attribute_or(attributes, "message", "SKIP_");
        return strncmp(message, "SKIP_", 5) == 0 || is(message, "Disabled") ? STATE_SKIPPED
                                                                            : STATE_ERROR;
    }
    if (is(element, "skipped")) {
        bool may_fail = is_catch2 && strstr(xml_attribute_or(attributes, "message", ""), "mayfail");
        return may_fail || is(type, "pytest.xfail") || is(type, "XFAIL") ? STATE_XFAILED
               : test->id.is_subtest                                     ? STATE_NONE
                                                                         : STATE_SKIPPED;
    }
    if ((!is(element, "failure") && !is(element, "error")) ||
        (is_catch2 && test->state == STATE_XFAILED))
        return STATE_NONE;
    /* For these two tools, an error is an exception in the test itself. */
    bool is_of_test = is_catch2 || (test->id.dialect == DIALECT_UNITTEST && !test->id.is_fixture);
    return is(element, "failure") || is_of_test || is_worker_crash(element, attributes)
               ? STATE_FAILED
               : STATE_ERROR;
}

static void add_outcome(Case *test, const char *element, XmlAttributes attributes)
{
    const char *message = xml_attribute_or(attributes, "message", "");
    State state = state_of(test, element, attributes);
    bool is_rerun = strncmp(element, "rerun", 5) == 0 || strncmp(element, "flaky", 5) == 0;
    test->reruns += is_rerun;
    bool is_first_message = state == test->state && test->message.length == 0;
    if (SEVERITY[state] > SEVERITY[test->state] || is_first_message ||
        (is_rerun && test->state == STATE_PASSED)) {
        set_outcome(test, is_rerun ? test->state : state, message);
        test->teardown = strncmp(message, "failed on teardown", 18) == 0;
    }
    /* A run gives the file one error, even if only a class in it could not be collected. */
    const char *separator = strstr(buffer_text(&test->id.node), "::");
    if (state == STATE_ERROR && is(message, "collection failure") && separator)
        buffer_cut(&test->id.node, (size_t)(separator - test->id.node.data));
}

static bool take_record(Junit *junit, const char *line, Error *error)
{
    Error cause;
    junit->current.is_ours = true;
    return (parser_read(&junit->parser, line, strlen(line), &cause) &&
            json_lines_check(&junit->parser, &cause)) ||
           error_set(error, "the property outlast.result is damaged: %s", cause.text);
}

static bool take_incident(Junit *junit, const char *line, Error *error)
{
    Error cause;
    junit->current.is_incident = true;
    if (!parser_read(&junit->parser, line, strlen(line), &cause) ||
        !record_is(&junit->parser.record, "incident"))
        return error_set(error, "the property outlast.incident is damaged");
    arrput(junit->table->history.events, memory_copy(line));
    return true;
}

static void free_case(Case *test)
{
    junit_names_free_id(&test->id);
    buffer_free(&test->message);
    excerpt_clear(&test->log);
    *test = (Case){0};
}

/* Whether the case is a part of a test that has a result already, and is no worse. */
static bool adds_only_output(const Case *test, const Node *node, bool is_seen)
{
    if (test->id.is_section)
        return is_seen && SEVERITY[test->state] <= SEVERITY[node->result.state];
    return test->id.is_subtest &&
           (record_state_is_failure(node->result.state) || test->state == STATE_PASSED);
}

/* A further case of a test means that it was rerun: plain pytest leaves no other sign of that. */
static void add_attempts(Junit *junit, const char *log)
{
    const Case *test = &junit->current;
    Node *node = table_node(junit->table, test->id.node.data);
    const Position *seen = shgetp_null(junit->seen, test->id.node.data);
    bool is_first = !seen || test->id.is_section;
    if (node && adds_only_output(test, node, seen != NULL)) {
        table_add_log(node, "next subtest", log);
        return;
    }
    if (is_first ? node && node->result.time > test->time : seen->value == SEEN_STALE) {
        if (node && is_first)
            table_add_replaced(node, &(Record){.state = test->state, .time = test->time});
        shput(junit->seen, test->id.node.data, SEEN_STALE);
        return;
    }
    /* But pytest also gives an error in teardown a case of its own, if the test had failed. */
    if (seen && node && test->teardown && node->result.state == STATE_FAILED) {
        table_add_log(node, "teardown", log);
        return;
    }
    if (seen && node && seen->value == SEEN_RERUN)
        node->result.attempts--;
    bool went_wrong = test->reruns > 0 || record_state_is_failure(test->state);
    for (long left = test->reruns + 1; left > 0; left--, is_first = false) {
        Record attempt = {
            .node = test->id.node.data,
            .number = is_first,
            .state = left > 1 ? STATE_FAILED : test->state,
            .time = test->time,
            .duration = test->duration,
            .message = test->message.length > 0 ? test->message.data : NULL,
            .program = test->id.program.data,
            .log = left == test->reruns + 1 && went_wrong ? log : NULL,
        };
        table_add_foreign(junit->table, &attempt);
    }
    bool only_reruns = test->reruns > 0 && test->state == STATE_PASSED;
    shput(junit->seen, test->id.node.data, only_reruns ? SEEN_RERUN : SEEN_ENDED);
}

static void close_case(Junit *junit)
{
    Case *test = &junit->current;
    Buffer log = {0};
    excerpt_text(&test->log, &log);
    if (is(buffer_text(&test->message), "collection skipped") &&
        strstr(buffer_text(&log), "Skipped: ")) {
        buffer_cut(&log, strcspn(log.data, "\n"));
        buffer_clear(&test->message);
        source_add_skip_reason(log.data, &test->message);
    }
    if (test->is_ours) {
        Record result = junit->parser.record;
        result.log = log.length > 0 ? log.data : NULL;
        table_add(junit->table, &result);
    } else if (test->id.node.length > 0 && !test->is_incident) {
        /* A skipped subtest can have a file of its own, and must not replace a failed subtest. */
        test->time -= test->id.is_subtest && test->state == STATE_PASSED && test->time > 0;
        add_attempts(junit, log.length > 0 ? log.data : NULL);
    }
    junit->in_case = false;
    buffer_free(&log);
    free_case(test);
}

/* pytest writes a file's own result first. It is dated last, or its own suite would outdate it. */
static void close_suite(Junit *junit)
{
    for (size_t i = 0; i < shlenu(junit->seen); i++) {
        const Position *seen = &junit->seen[i];
        if (seen->value != SEEN_STALE && !strstr(seen->key, "::"))
            table_node(junit->table, seen->key)->result.time = junit->latest;
    }
    junit->latest = 0;
    shfree(junit->seen);
    memory_new_map(&junit->seen);
}

static bool on_open(void *context, const char *name, XmlAttributes attributes, size_t line,
                    Error *error)
{
    Junit *junit = context;
    if (!junit->begun && !is(name, "testsuites") && !is(name, "testsuite")) {
        junit->source->kind = SOURCE_UNKNOWN;
        return error_set(error, "not JUnit XML: it begins with <%.40s>, not <testsuites>", name);
    }
    junit->begun = true;
    if (junit->in_case && is(name, "testcase"))
        return error_set(error, "a <testcase> is nested in another <testcase>");
    if (junit->in_case && is(name, "property") &&
        is(xml_attribute_or(attributes, "name", ""), "outlast.result"))
        return take_record(junit, xml_attribute_or(attributes, "value", ""), error);

    if (junit->in_case && is(name, "property") &&
        is(xml_attribute_or(attributes, "name", ""), "outlast.incident"))
        return take_incident(junit, xml_attribute_or(attributes, "value", ""), error);

    if (junit->in_case) {
        junit->nameless -= junit->nameless > 0 && is_worker_crash(name, attributes);
        add_outcome(&junit->current, name, attributes);
    } else if (is(name, "testcase")) {
        open_case(junit, attributes, line);
        return record_check(&(Record){.event = "case", .node = junit->current.id.node.data}, error);
    } else if (is(name, "testsuite") || is(name, "testsuites")) {
        double began = read_timestamp(junit, attributes, line);
        double duration = read_duration(attributes);
        junit->clock = began > 0 ? began : junit->clock;
        junit->suite_end = began > 0 && duration > 0 ? began + duration : 0;
        buffer_clear(&junit->namer.suite);
        buffer_add_text(&junit->namer.suite, xml_attribute_or(attributes, "name", ""));
    } else if (is(name, "failure") || is(name, "error")) {
        source_warn(junit->source, line, "skipped a failure that belongs to no test case");
    }
    return true;
}

static void on_text(void *context, const char *bytes, size_t length)
{
    Junit *junit = context;
    Excerpt *log = &junit->current.log;
    size_t blank = 0;
    while (blank < length && isspace((unsigned char)bytes[blank]))
        blank++;
    if (junit->in_case && (log->total > 0 || blank < length))
        excerpt_add(log, bytes, length);
}

static void on_close(void *context, const char *name)
{
    Junit *junit = context;
    if (is(name, "testcase"))
        close_case(junit);
    else if (junit->in_case)
        on_text(junit, "\n", 1);
    else if (is(name, "testsuite") || is(name, "testsuites"))
        close_suite(junit);
}

bool junit_read(Table *table, Source *source, const Modules *modules, Error *error)
{
    static const XmlHandlers handlers = {.open = on_open, .text = on_text, .close = on_close};
    Junit junit = {
        .table = table, .source = source, .namer = {.modules = modules, .path = source->path}};
    memory_new_map(&junit.seen);
    bool ok = xml_read(&source->input, &handlers, &junit, error) ||
              (source->is_found && source->kind == SOURCE_UNKNOWN);
    shfree(junit.seen);
    shfree(junit.namesakes);
    arrfree(junit.counts);
    free_case(&junit.current);
    junit_names_free(&junit.namer);
    parser_free(&junit.parser);
    source->cut_short |= junit.nameless > 0;
    if (junit.nameless > 0)
        source_warn(source, junit.nameless_line,
                    "skipped a test case with no name, as an interrupted pytest leaves");
    return ok;
}
