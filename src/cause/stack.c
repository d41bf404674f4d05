#include "cause/stack.h"

#include "cause/line.h"

enum { MAX_LINES_BEFORE = 12 };

static Expression NATIVE_FRAME = {
    .text = "\\A\\s*(?:frame #\\d+: |#\\d+ +(?:0x\\w+ +)?(?:in )?)"
            "(?:\\(anonymous namespace\\)::)?((?:[^ (]|\\(anon[a-z ]+\\))*)"};

static Expression NATIVE_PLUMBING = {
    .text =
        "\\A(?:$|[<?]|_(?!Z)|_ZN?K?(?:St|9__gnu|10__cxx)|c10::FatalSignal|std::|operator|ffi_|Py|(?"
        ":gsignal|raise|abort|kill|"
        "pthread_\\w+|"
        "(?:clock_)?nanosleep|u?sleep|pause|syscall|sched_yield|ioctl|p?poll|select|read|futex\\w*|"
        "sem_\\w+|malloc|calloc|realloc|free|mem[a-z]+|str[a-z]+)(?:@|$))"};

/* What is below these frames is the same for every test. */
static Expression NATIVE_BOTTOM = {
    .text = "TestBody|\\A(?:_ZN7)?testing|\\A_ZN5Catch|CATCH2?_|\\A_PyEval_|\\Amain\\z"};

static Expression PYTHON_FRAME = {.text = "\\A\\s*File \"(.*?([^/\"]*))\", line \\S+ in (.*)"};

static Expression PLUMBING_FILE = {
    .text = "\\A<|/python3[\\d.t]*/(?!site-packages|dist-packages)|/outlast_\\w+\\.py|"
            "/torch/(?:_ops|_tensor|overrides|utils/_\\w+|nn/modules/module)\\.py"};
static Expression PLUMBING_FUNCTION = {.text = "\\A(?:<|_*(?:wrap|inner|call)\\w*\\z)"};
static Expression PYTHON_BOTTOM = {
    .text =
        "/(?:_pytest|pluggy|unittest)/|/multiprocessing/process\\.py.* in run| in test\\w*\\s*\\z"};

/* It is matched against the file and the function of the frames down to the top. */
static Expression WAITING = {
    .text = "/(?:subprocess|selectors|outlast_processes|outlast_ranks|distributed_c10d|subproc_"
            "pool)\\.py|"
            "/multiprocessing/"
            "(?:connection|popen_\\w+|queues|synchronize|pool|resource_tracker|forkserver)|"
            "/concurrent/futures/(?:_base|process)|/torch/multiprocessing/spawn.* in "
            "join|/elastic/agent/|"
            "/torch/distributed/utils\\.py| in _join_processes"};

Top stack_native(View text)
{
    Groups groups;
    bool has_begun = false;
    View line;
    for (int count = 0; view_next_line(&text, &line); count++) {
        if (!view_match(view_head(line, VIEW_LINE_BYTES), &NATIVE_FRAME, &groups)) {
            if (has_begun || count > MAX_LINES_BEFORE)
                break;
            continue;
        }
        has_begun = true;
        if (view_match(groups.of[1], &NATIVE_BOTTOM, NULL))
            break;
        if (!view_match(groups.of[1], &NATIVE_PLUMBING, NULL))
            return (Top){.function = groups.of[1]};
    }
    return (Top){0};
}

/* The frames of a thread, and what follows them. The main thread is the last. */
static View find_thread(View text, bool has_crashed)
{
    View frames = {0}, whole;
    for (int others = 0; others < MAX_LINES_BEFORE && view_next_line(&text, &whole);) {
        int rank;
        View line = view_trim(line_without_prefix(whole, &rank));
        bool is_current = view_begins(line, "Current thread 0x");
        if (is_current || view_begins(line, "Thread 0x"))
            frames = text;
        else if (line.length > 0 && !line_is_frame(line) && !view_is(line, "<no Python frame>") &&
                 !view_is(line, "...") && !view_is(line, "Garbage-collecting"))
            others += frames.at ? MAX_LINES_BEFORE : 1;
        if (is_current && has_crashed)
            break;
    }
    return frames;
}

Top stack_python(View text, bool has_crashed)
{
    Top top = {0};
    Groups groups;
    for (View frames = find_thread(text, has_crashed), whole; view_next_line(&frames, &whole);) {
        int rank;
        View line = view_head(line_without_prefix(whole, &rank), VIEW_LINE_BYTES);
        if (view_is(view_trim(line), "Garbage-collecting"))
            continue;
        if (!view_match(line, &PYTHON_FRAME, &groups))
            break;
        View path = groups.of[1], function = view_trim(groups.of[3]);
        if (view_match(line, &PYTHON_BOTTOM, NULL))
            break;
        top.is_waiting |= view_match(line, &WAITING, NULL);
        bool is_plumbing = view_match(path, &PLUMBING_FILE, NULL) ||
                           view_match(function, &PLUMBING_FUNCTION, NULL);
        bool is_ours = view_begins(groups.of[2], "outlast_");
        if (!is_plumbing || (!top.function.at && !view_begins(function, "<") && !is_ours)) {
            top.function = function;
            top.file = groups.of[2];
        }
        if (!is_plumbing)
            break;
    }
    return top;
}
