#include "cause/exception.h"

#include "base/memory.h"
#include "cause/key.h"
#include "cause/line.h"

#include <ctype.h>

enum {
    TEXT_BYTES = 64 << 10,
    MAX_DEPTH = 3,
    MAX_TRACEBACKS = 16,
    MAX_WRAPPERS = 6,
    MAX_GTEST_LINES = 12
};

static const char TRACEBACK[] = "Traceback (most recent call last):";

#define TYPE "[\\w.<>]*(?:Error|Exception|Failed|Resources|Unsupported|Decomp)"

/* What follows a match is the message that the wrapper passes on. */
static Expression WRAPPER = {
    .text = "\\A(?:\\S*BackendCompilerFailed: backend=.* raised:\\s+|"
            "\\S*TorchRuntimeError: (?:Failed running call_.*:\\n|Dynamo failed to run .*?: got "
            "\\w+\\(.)|"
            "\\S*CompileError: C\\+\\+ compile error(?s:.*?)\\d: (?=(?:fatal )?error: )|"
            "\\S*CompilationError: at \\d+:\\d+:(?s:.*?)^ *\\^\\n(?=.)|"
            ".*:\\nerror: (?:\"|loc\\().*[\")]: |" /* MLIR's, with the callers of its place */
            "C\\+\\+ exception with description \"|AssertionError: \".*?\" does not match \"|"
            "RuntimeError: Process (\\d+) exited with error code \\d+ and exception:\\s+|" TYPE
            ": (?=" TYPE "(?::|$)))"};

static Expression POINTS_AT_OUTPUT = {
    .text =
        "CalledProcessError|(?i:\\b(?:see|check) .{0,30}\\babove|(?:exited|died) unexpectedly)"};

static Expression VAGUE = {
    .text = "(?i:\\bunknown error)|\\b(?:unhandled (?:system|cuda) error|"
            "NCCL (?:error|operation).*(?:internal|invalid usage)|PassManager::run failed|"
            "miopenStatus|(?:HIP|CU)BLAS_STATUS_|BrokenProcessPool|"
            "ChildFailedError|ProcessExitedException|Process \\d+ (?:terminated or )?timed out|"
            "ranks finished the test|EOFError$|Empty$)"};

/* An exception that is raised while handling another is its own fault, unless it is one of these.
 */
static Expression ABOUT_CONTEXT = {
    .text = "\" does not match \"|Regex pattern did not match|Caused by "};

/* JAX puts these in a chain, as notes. */
static Expression NOT_AN_ERROR = {
    .text =
        "\\A\\S*(?:SimplifiedTraceback|UnfilteredStackTrace|JaxStackTraceBeforeTransformation)"};

static Expression BARE = {
    .text =
        "\\A(?:(?:AssertionError: )?assert |Failed: DID NOT RAISE|Expected equality of these|"
        "Value of: |Expected: |AssertionError: (?!.* : \\w)(?:\\w+ is not "
        "(?:true|false)|unexpectedly "
        "None|Scalars are not equal|\\w+ differ|Booleans mismatch|\\w+ not (?:raised|triggered)|"
        ".* (?:[!=]=|(?:not|unexpectedly) found in|is not None|not (?:less|greater) "
        "than))|[\\w.]+:?$)"};

/* Statements of a test framework, which every failed assertion has. */
static Expression OF_FRAMEWORK = {.text = "\\A(?:raise (?:self.failureException|error_metas)|"
                                          "(?:return )?super\\(\\)\\.assert|assertion_func\\(|"
                                          "self.fail\\((?:msg|self._formatMessage))"};

/* The same error comes in any of these types, depending on the version and on who passes it on. */
static Expression TYPE_AND_MESSAGE = {
    .text =
        "\\A(?:[\\w<>]+\\.)*(?:(?:Xla|Jax|Torch)?RuntimeError|AcceleratorError|DistBackendError|"
        "Exception|InductorError|(\\w+))(?:: ?|$)"};

static Expression SHORT_FRAME = {.text = "\\A\\S+:\\d+: in "};
static Expression PROCESS_NUMBER = {.text = "(?:[Pp]rocess|[Rr]ank) (\\d+) "};
static Expression EXITING = {.text = "^ exiting process (\\d+) "};
static Expression GTEST_PLACE = {.text = "(?:\\A|^(?=.*: Failure$))(?:\\S+:\\d+|unknown file)"
                                         "(?:: Failure)?\\n(?:Failed\\n)?"};
static Expression GTEST_DETAIL = {.text = "\\A(?: |Expected|.* evaluates to )"};

static bool read_tracebacks(Exception *found, View text, int depth);

static void set_text(Buffer *buffer, View text)
{
    buffer_clear(buffer);
    view_add(buffer, text);
}

static void add_line(Buffer *text, View line)
{
    if (text->length >= TEXT_BYTES)
        return;
    view_add(text, view_head(line, TEXT_BYTES));
    buffer_add(text, "\n", 1);
}

static void move(Exception *to, Exception *from)
{
    exception_free(to);
    *to = *from;
    *from = (Exception){0};
}

View exception_headline(const Exception *exception)
{
    View text = view_trim(view_of_buffer(&exception->text)), first = view_first_line(text);
    if (first.length == 0 || exception->is_of_gtest)
        return view_head(text, VIEW_LINE_BYTES);
    View second = view_first_line(view_from(text, view_end(first)));
    /* Inductor names the operator only on the second line. */
    if (second.length > 0 && (first.at[first.length - 1] == ':' ||
                              (view_begins(second, "target: ") && view_find(first, ": missing "))))
        first.length = (size_t)(view_end(second) - first.at);
    return view_head(first, VIEW_LINE_BYTES);
}

static void judge(Exception *exception)
{
    View headline = exception_headline(exception);
    exception->is_about_peer = line_is_about_peer(headline);
    exception->points_at_output = view_match(headline, &POINTS_AT_OUTPUT, NULL);
    exception->is_vague = exception->is_about_peer || exception->points_at_output ||
                          view_match(headline, &VAGUE, NULL);
    exception->is_bare = view_match(view_first_line(headline), &BARE, NULL);
}

/* Replaces an exception by the one that it wraps, as often as that is possible. */
static void unwrap(Exception *exception, int depth)
{
    Groups groups;
    View text = view_trim(view_of_buffer(&exception->text));
    Exception inner = {0};
    if (depth < MAX_DEPTH && view_find(text, TRACEBACK) &&
        read_tracebacks(&inner, text, depth + 1)) {
        inner.is_of_child = inner.is_inner = true;
        move(exception, &inner);
        return;
    }
    exception_free(&inner);
    for (int round = 0; round < MAX_WRAPPERS && view_match(text, &WRAPPER, &groups); round++) {
        text = view_from(text, view_end(groups.of[0]));
        exception->is_inner = true;
        exception->is_of_child |= groups.of[1].at != NULL;
        exception->rank = groups.of[1].at ? line_rank_of(groups.of[1]) : exception->rank;
    }
    if (text.at)
        buffer_drop(&exception->text, (size_t)(text.at - exception->text.data));
    judge(exception);
}

typedef enum Link { LINK_NONE, LINK_CAUSE, LINK_CONTEXT } Link;

static Link link_in(View line)
{
    return view_begins(line, "The above exception was the direct cause") ? LINK_CAUSE
           : view_begins(line, "During handling of the above exception") ? LINK_CONTEXT
                                                                         : LINK_NONE;
}

/* A chain is read from its first exception on. `best` is the one that matters so far. */
static void add_to_chain(Exception *best, Exception *next, Link link, int depth)
{
    unwrap(next, depth);
    View so_far = exception_headline(best);
    bool is_kept = so_far.length > 0 && !view_match(so_far, &NOT_AN_ERROR, NULL) &&
                   (link == LINK_CAUSE || next->is_vague ||
                    view_match(exception_headline(next), &ABOUT_CONTEXT, NULL));
    best->is_inner |= is_kept;
    if (is_kept)
        exception_free(next);
    else
        move(best, next);
}

static void note_statement(Exception *exception, View line)
{
    line = view_head(view_trim(line), VIEW_LINE_BYTES);
    if (!view_match(line, &OF_FRAMEWORK, NULL))
        set_text(&exception->statement, line);
}

/* Reads the lines that pytest has marked, which all have the indentation of the first. */
static void read_marked(Exception *exception, View *rest)
{
    size_t indent = 1;
    while (indent < rest->length && rest->at[indent] == ' ')
        indent++;
    for (View after = *rest, line; view_next_line(&after, &line) && line_is_marked(line);
         *rest = after)
        add_line(&exception->text, view_from(line, view_end(view_head(line, indent))));
}

/* Finds the statement among the frames before an exception, by reading them backwards. */
static void read_statement(Exception *exception, View frames)
{
    View below = {0};
    for (const char *end = view_end(frames); end > frames.at && !exception->statement.length;) {
        View line = view_line_at(frames, end - 1);
        if (view_begins(line, ">"))
            note_statement(exception, view_from(line, line.at + 1));
        else if (view_begins(below, "    ") && !view_begins(line, " ") &&
                 view_match(view_head(line, VIEW_LINE_BYTES), &SHORT_FRAME, NULL))
            note_statement(exception, below);
        below = line;
        end = line.at;
    }
}

/* The link that comes within a few lines, after the exception's place. */
static Link link_at(View after)
{
    View line;
    for (int count = 0; count < 4 && view_next_line(&after, &line); count++)
        if (link_in(line) != LINK_NONE)
            return link_in(line);
    return LINK_NONE;
}

static bool read_pytest(Exception *found, View text)
{
    Link link = LINK_NONE;
    do {
        const char *start = view_begins(text, "E   ") ? text.at : view_find(text, "\nE   ");
        if (!start)
            break;
        start += *start == '\n';
        View frames = view_head(text, (size_t)(start - text.at));
        Exception next = {.rank = LINE_NO_RANK};
        text = view_from(text, start);
        read_marked(&next, &text);
        read_statement(&next, frames);
        add_to_chain(found, &next, link, 0);
    } while ((link = link_at(text)) != LINK_NONE);
    return found->text.length > 0;
}

/* A message has no end mark, so it is taken to end with the lines that GoogleTest itself adds. */
static bool read_gtest(Exception *found, View text)
{
    Groups groups;
    const char *mark = view_find(text, ": Failure\n");
    View rest = mark ? view_from(text, view_line_at(text, mark).at) : text, line;
    if (!view_match(view_head(rest, VIEW_LINE_BYTES), &GTEST_PLACE, &groups))
        return false;
    rest = view_from(rest, view_end(groups.of[0]));
    for (int count = 0; count < MAX_GTEST_LINES && view_next_line(&rest, &line); count++) {
        if (count > 0 && !view_match(view_head(line, VIEW_LINE_BYTES), &GTEST_DETAIL, NULL))
            break;
        add_line(&found->text, line);
    }
    found->rank = LINE_NO_RANK;
    unwrap(found, 0);
    found->is_of_gtest = !found->is_inner;
    found->is_inner = false;
    const char *thrown = view_find(view_of_buffer(&found->text), "\" thrown in ");
    if (thrown)
        buffer_cut(&found->text, (size_t)(thrown - found->text.data));
    return exception_headline(found).length > 0;
}

/* A group's title is the same for any fault, so its first exception stands for it. */
static bool read_group(Exception *found, View text)
{
    static const char FIRST[] = "+-+---------------- 1 ----------------";
    const char *first = view_find(text, FIRST);
    if (!first)
        return false;
    Buffer member = {0};
    for (View rest = view_from(text, first), line; view_next_line(&rest, &line);) {
        line = view_trim(line);
        if (view_is(line, FIRST)) /* groups can be nested */
            buffer_clear(&member);
        else if (view_begins(line, "|"))
            add_line(&member, view_from(line, view_end(view_head(line, strlen("| ")))));
        else
            break;
    }
    if (!read_tracebacks(found, view_of_buffer(&member), 1))
        exception_from_message(found, view_of_buffer(&member));
    found->is_inner = true;
    buffer_free(&member);
    return found->text.length > 0;
}

bool exception_from_report(Exception *found, View text)
{
    bool (*const readers[])(Exception *, View) = {read_pytest, read_group, read_gtest};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (readers[i](found, text))
            return true;
        exception_free(found);
    }
    return false;
}

/* Whether a traceback that begins in `line` is a part of the message so far. */
static bool is_quoted(View message, View line)
{
    static Expression introduces = {
        .text = "(?:\\A.*:|and exception:|following error:|subprocess:|\"\"\")\\z"};
    return view_begins(line, "Original ") || view_match(view_trim(message), &introduces, NULL);
}

/* Reads from after a traceback's first line, to the next traceback or the end. Lines of other ranks
 * are passed over. Returns the link to the next exception. */
static Link read_traceback(Exception *exception, View rest, int rank)
{
    bool follows_frame = false, has_quoted = false;
    for (View whole; exception->text.length < TEXT_BYTES && view_next_line(&rest, &whole);) {
        int its_rank = LINE_NO_RANK;
        View line = line_without_prefix(whole, &its_rank);
        bool has_begun = exception->text.length > 0;
        if (its_rank != rank)
            continue;
        if (link_in(line) != LINK_NONE && !has_quoted)
            return link_in(line);
        if (view_begins(line, "--- outlast: ") || view_begins(line, "----------"))
            break;
        if (has_begun && !has_quoted && view_find(line, TRACEBACK) &&
            !(has_quoted = is_quoted(view_of_buffer(&exception->text), line)))
            break;
        if (has_begun || (line.length > 0 && !isspace((unsigned char)*line.at)))
            add_line(&exception->text, line);
        else if (follows_frame && !line_is_frame(line))
            note_statement(exception, line);
        follows_frame = !has_begun && line_is_frame(line);
    }
    return LINK_NONE;
}

/* The last line with words before `end`, such as "Process 1 exited with". */
static View heading_before(View text, const char *end)
{
    View before = view_trim(view_head(text, (size_t)(end - text.at)));
    return view_head(before.length > 0 ? view_line_at(before, view_end(before) - 1) : before,
                     VIEW_LINE_BYTES);
}

/* Reads the traceback whose first line is `first`, and those that are chained to it. Returns the
 * text after the first line of the last. */
static View read_chain(Exception *chain, View text, View first, int depth)
{
    View heading = heading_before(text, first.at), rest;
    Groups groups;
    int rank =
        view_match(heading, &PROCESS_NUMBER, &groups) ? line_rank_of(groups.of[1]) : LINE_NO_RANK;
    Link link = LINK_NONE;
    for (int count = 0;; count++) {
        int prefix_rank = LINE_NO_RANK;
        line_without_prefix(first, &prefix_rank);
        rest = view_from(text, view_end(first));
        Exception next = {.rank = LINE_NO_RANK};
        Link following = read_traceback(&next, rest, prefix_rank);
        if (prefix_rank >= 0)
            rank = prefix_rank;
        else if (rank < 0 && view_match(view_of_buffer(&next.text), &EXITING, &groups))
            rank = line_rank_of(groups.of[1]);
        add_to_chain(chain, &next, link, depth);
        const char *mark = following != LINK_NONE ? view_find(rest, TRACEBACK) : NULL;
        if (!mark || count == MAX_TRACEBACKS)
            break;
        first = view_line_at(text, mark);
        link = following;
    }
    chain->rank = chain->rank >= 0 ? chain->rank : rank;
    chain->heading = depth == 0 ? heading : (View){0};
    return rest;
}

static bool read_tracebacks(Exception *found, View text, int depth)
{
    View rest = text;
    const char *mark;
    for (int count = 0; count < MAX_TRACEBACKS && (mark = view_find(rest, TRACEBACK)); count++) {
        Exception chain = {0};
        rest = read_chain(&chain, text, view_line_at(text, mark), depth);
        bool is_own = chain.text.length > 0 && !chain.is_about_peer;
        if (is_own || found->text.length == 0)
            move(found, &chain);
        exception_free(&chain);
        if (is_own)
            break;
    }
    return found->text.length > 0;
}

bool exception_from_traceback(Exception *found, View text)
{
    return read_tracebacks(found, text, 0);
}

bool exception_from_message(Exception *found, View message)
{
    set_text(&found->text, view_head(view_trim(message), TEXT_BYTES));
    found->rank = LINE_NO_RANK;
    unwrap(found, 0);
    return found->text.length > 0;
}

/* GoogleTest's expressions identify an assertion, and its values do not, unless they are codes. */
static void add_gtest_key(View text, Buffer *key)
{
    static Expression status = {.text = "(?i)success|status"};
    static Expression value = {.text = "(?:Which is|, actual):(.*)"};
    Groups groups;
    bool has_code = view_match(text, &status, NULL);
    for (View line; view_next_line(&text, &line);) {
        if (view_match(line, &value, &groups)) {
            line.length = (size_t)(groups.of[0].at - line.at);
            if (has_code)
                view_add(key, groups.of[1]);
        }
        key_add_words(key, line);
    }
}

void exception_add_key(const Exception *exception, Buffer *key)
{
    static Expression of_gtest = {.text =
                                      "\\A(?:Expected equality of these|Value of: |Expected: )"};
    static Expression thrown = {.text = "\" thrown in .*"};
    static Expression standard_part = {.text = "\\AAssertionError: \\K.* : (?=\\w)"};
    Groups groups;
    View headline = exception_headline(exception);
    if (view_match(headline, &of_gtest, NULL)) {
        add_gtest_key(view_of_buffer(&exception->text), key);
        return;
    }
    if (exception->is_of_child && exception->is_about_peer) {
        buffer_add_text(key, " lost a peer");
        return;
    }
    if (exception->is_bare && exception->statement.length > 0) {
        key_add_words(key, view_of_buffer(&exception->statement));
        return;
    }
    if (view_match(headline, &thrown, &groups))
        headline.length = (size_t)(groups.of[0].at - headline.at);
    if (view_match(headline, &standard_part, &groups)) { /* unittest's, before the test's own */
        headline = view_from(headline, view_end(groups.of[0]));
        key_add_words(key, view_of("AssertionError"));
    } else if (view_match(headline, &TYPE_AND_MESSAGE, &groups)) {
        key_add_words(key, groups.of[1]);
        headline = view_from(headline, view_end(groups.of[0]));
    }
    if (key_add_message(key, headline) == 0)
        key_add_words(key, view_of_buffer(&exception->statement));
}

void exception_free(Exception *exception)
{
    buffer_free(&exception->text);
    buffer_free(&exception->statement);
    *exception = (Exception){0};
}
