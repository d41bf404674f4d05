#include "merge/junit.h"

#include "base/clock.h"
#include "base/xml.h"
#include "merge/json_lines.h"

#include <ctype.h>
#include <libgen.h>
#include <math.h>
#include <string.h>

/* One <testcase>. */
typedef struct Case {
    Buffer node;
    State state;
    Buffer message;
    Excerpt log;
    long reruns;   /* the bad attempts that it tells of, apart from its own outcome */
    bool teardown; /* its error came after the test */
    double time, duration;
    bool is_ours; /* outlast wrote it, and the parser has its whole result */
} Case;

/* A test can have several cases in one suite, which xdist need not put side by side. */
typedef enum Sighting {
    SIGHTING_ENDED,
    SIGHTING_RERUN, /* its last case had only reruns, and counts as a pass unless another follows */
    SIGHTING_STALE, /* another suite in the file has a later result */
} Sighting;

typedef struct Junit {
    Table *table;
    Source *source;
    const Modules *modules;
    char *folder;
    bool begun, in_case;
    Buffer suite;               /* the name of the <testsuite> */
    double clock, suite_end;    /* when its last case ended, or 0; when it did itself, or 0 */
    Buffer class_key, class_id; /* the last class that was resolved, and to what */
    double latest;              /* of its cases' times */
    Case current;
    Position *seen; /* the nodes of this <testsuite>, each with a Sighting */
    Parser parser;
} Junit;

static const char *attribute_or(XmlAttributes attributes, const char *name, const char *otherwise)
{
    const char *value = xml_attribute(attributes, name);
    return value ? value : otherwise;
}

static bool is(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static double read_duration(XmlAttributes attributes)
{
    double seconds = strtod(attribute_or(attributes, "time", ""), NULL);
    return seconds > 0 && seconds < 1e9 ? seconds : 0;
}

/* 0 if there is none. GoogleTest dates a test that did not run to 1970, in local time. */
static double read_timestamp(Junit *junit, XmlAttributes attributes, size_t line)
{
    const char *text = attribute_or(attributes, "timestamp", "");
    double time = 0;
    bool zoned = false;
    if (*text && !clock_parse(text, &time, &zoned))
        source_remark(junit->source, line, "left out a timestamp that is not in ISO 8601");
    time = time > 2 * 86400 ? time : 0;
    junit->source->local_time |= time > 0 && !zoned;
    return time;
}

static void add_class(Junit *junit, XmlAttributes attributes, const char *dotted, Buffer *node)
{
    CaseName name = {
        .classname = dotted,
        .file = xml_attribute(attributes, "file"),
        .from_pytest = xml_attribute(attributes, "line") && !xml_attribute(attributes, "timestamp"),
        .folder = junit->folder,
    };
    Buffer key = {0};
    buffer_format(&key, "%s\n%s", dotted, name.file ? name.file : "");
    if (!is(key.data, buffer_text(&junit->class_key))) {
        buffer_clear(&junit->class_id);
        modules_resolve(junit->modules, &name, &junit->class_id);
    }
    buffer_free(&junit->class_key);
    junit->class_key = key;
    buffer_add_text(node, junit->class_id.data);
}

static void name_case(Junit *junit, XmlAttributes attributes, Buffer *node)
{
    const char *classname = attribute_or(attributes, "classname", "");
    const char *name = attribute_or(attributes, "name", "");
    const char *status = attribute_or(attributes, "status", "");
    if (*status && *name && is(classname, name)) { /* CTest */
        buffer_format(node, "ctest::%s", name);
    } else if (is(status, "run") || is(status, "notrun")) { /* GoogleTest, which names no binary */
        const char *suite = *classname ? classname : buffer_text(&junit->suite);
        buffer_add_text(node, *suite ? suite : "GoogleTest");
        if (*name)
            buffer_format(node, "::%s.%s", suite, name);
    } else if (is(classname, "pytest") && is(name, "internal")) {
        buffer_add_text(node, "pytest::internal");
    } else if (*classname && *name) {
        add_class(junit, attributes, classname, node);
        buffer_format(node, "::%s", name);
    } else if (strstr(name, "::")) {
        buffer_add_text(node, name);
    } else if (*name) { /* a file's own result */
        add_class(junit, attributes, name, node);
    }
}

static void open_case(Junit *junit, XmlAttributes attributes, size_t line)
{
    Case *test = &junit->current;
    *test = (Case){.state = STATE_PASSED,
                   .duration = read_duration(attributes),
                   .log.limits = SOURCE_OUTPUT_KEPT};
    name_case(junit, attributes, &test->node);
    const char *status = attribute_or(attributes, "status", "");
    if (is(status, "notrun") || is(status, "disabled")) {
        test->state = STATE_SKIPPED;
        buffer_add_text(&test->message, "disabled");
    }
    if (test->node.length == 0) {
        source_remark(junit->source, line,
                      "skipped a test case with no name, as an interrupted pytest leaves");
        junit->source->cut_short = true;
    }

    /* Cases follow one another, unless xdist ran them side by side. */
    double began = read_timestamp(junit, attributes, line);
    if (began > 0 || junit->clock > 0)
        junit->clock = (began > 0 ? began : junit->clock) + test->duration;
    bool overrun = began == 0 && junit->suite_end > 0 && junit->clock > junit->suite_end;
    test->time = clock_round(overrun ? junit->suite_end : junit->clock);
    junit->latest = fmax(test->time, junit->latest);
    junit->in_case = true;
}

/* The state that an element of a case stands for, or none. */
static State state_of(const char *element, XmlAttributes attributes)
{
    if (is(element, "skipped"))
        return is(attribute_or(attributes, "type", ""), "pytest.xfail") ? STATE_XFAILED
                                                                        : STATE_SKIPPED;
    return is(element, "failure") ? STATE_FAILED : is(element, "error") ? STATE_ERROR : STATE_NONE;
}

static void add_outcome(Case *test, const char *element, XmlAttributes attributes)
{
    static const int gravity[STATE_COUNT] = {
        [STATE_SKIPPED] = 1, [STATE_XFAILED] = 1, [STATE_ERROR] = 2, [STATE_FAILED] = 3};
    const char *message = attribute_or(attributes, "message", "");
    State state = state_of(element, attributes);
    bool is_rerun = strncmp(element, "rerun", 5) == 0 || strncmp(element, "flaky", 5) == 0;
    test->reruns += is_rerun;
    if (gravity[state] > gravity[test->state] || (is_rerun && test->state == STATE_PASSED)) {
        test->state = is_rerun ? test->state : state;
        test->teardown = strncmp(message, "failed on teardown", 18) == 0;
        buffer_clear(&test->message);
        buffer_add(&test->message, message, strnlen(message, test->log.limits.head));
    }
    /* A run gives the file one error, even if only a class in it could not be collected. */
    const char *separator = strstr(buffer_text(&test->node), "::");
    if (state == STATE_ERROR && is(message, "collection failure") && separator)
        buffer_cut(&test->node, (size_t)(separator - test->node.data));
}

static bool take_record(Junit *junit, const char *line, Error *error)
{
    Error cause;
    junit->current.is_ours = true;
    return (parser_read(&junit->parser, line, strlen(line), &cause) &&
            json_lines_check(&junit->parser, &cause)) ||
           error_set(error, "the property outlast.result is damaged: %s", cause.text);
}

static void free_case(Case *test)
{
    buffer_free(&test->node);
    buffer_free(&test->message);
    excerpt_clear(&test->log);
    *test = (Case){0};
}

/* A further case of a test means that it was rerun: plain pytest leaves no other sign of that. */
static void add_attempts(Junit *junit, const char *log)
{
    const Case *test = &junit->current;
    Node *node = table_node(junit->table, test->node.data);
    const Position *seen = shgetp_null(junit->seen, test->node.data);
    bool is_first = !seen;
    if (is_first ? node && node->result.time > test->time : seen->value == SIGHTING_STALE) {
        shput(junit->seen, test->node.data, SIGHTING_STALE);
        return;
    }
    /* But pytest also gives an error in teardown a case of its own, if the test had failed. */
    if (seen && node && test->teardown && node->result.state == STATE_FAILED) {
        table_add_log(node, "teardown", log);
        return;
    }
    if (seen && node && seen->value == SIGHTING_RERUN)
        node->result.attempts--;
    bool went_wrong = test->reruns > 0 || record_state_is_failure(test->state);
    for (long left = test->reruns + 1; left > 0; left--, is_first = false) {
        Record attempt = {
            .node = test->node.data,
            .number = is_first,
            .state = left > 1 ? STATE_FAILED : test->state,
            .time = test->time,
            .duration = test->duration,
            .message = test->message.length > 0 ? test->message.data : NULL,
            .log = left == test->reruns + 1 && went_wrong ? log : NULL,
        };
        table_add_foreign(junit->table, &attempt);
    }
    bool only_reruns = test->reruns > 0 && test->state == STATE_PASSED;
    shput(junit->seen, test->node.data, only_reruns ? SIGHTING_RERUN : SIGHTING_ENDED);
}

static void close_case(Junit *junit)
{
    Case *test = &junit->current;
    Buffer log = {0};
    excerpt_text(&test->log, &log);
    if (test->is_ours) {
        Record result = junit->parser.record;
        result.log = log.length > 0 ? log.data : NULL;
        table_add(junit->table, &result);
    } else if (test->node.length > 0) {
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
        if (seen->value != SIGHTING_STALE && !strstr(seen->key, "::"))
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
    if (!junit->begun && !is(name, "testsuites") && !is(name, "testsuite"))
        return error_set(error, "not JUnit XML: it begins with <%.40s>, not <testsuites>", name);
    junit->begun = true;
    if (junit->in_case && is(name, "testcase"))
        return error_set(error, "a <testcase> lies within another");
    if (junit->in_case && is(name, "property") &&
        is(attribute_or(attributes, "name", ""), "outlast.result"))
        return take_record(junit, attribute_or(attributes, "value", ""), error);

    if (junit->in_case) {
        add_outcome(&junit->current, name, attributes);
    } else if (is(name, "testcase")) {
        open_case(junit, attributes, line);
        return record_check(&(Record){.event = "case", .node = junit->current.node.data}, error);
    } else if (is(name, "testsuite") || is(name, "testsuites")) {
        double began = read_timestamp(junit, attributes, line);
        double duration = read_duration(attributes);
        junit->clock = began > 0 ? began : junit->clock;
        junit->suite_end = began > 0 && duration > 0 ? began + duration : 0;
        buffer_clear(&junit->suite);
        buffer_add_text(&junit->suite, attribute_or(attributes, "name", ""));
    } else if (is(name, "failure") || is(name, "error")) {
        source_remark(junit->source, line, "skipped a failure that belongs to no test case");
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
    char *path = memory_copy(source->path);
    Junit junit = {.table = table, .source = source, .modules = modules, .folder = dirname(path)};
    memory_new_map(&junit.seen);
    bool ok = xml_read(&source->input, &handlers, &junit, error);
    shfree(junit.seen);
    free_case(&junit.current);
    buffer_free(&junit.suite);
    buffer_free(&junit.class_key);
    buffer_free(&junit.class_id);
    parser_free(&junit.parser);
    free(path);
    return ok;
}
