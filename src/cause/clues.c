#include "cause/clues.h"

#include "base/memory.h"
#include "cause/key.h"
#include "cause/line.h"

#include <pthread.h>

/* How much before its trigger a pattern sees. A fault can begin in the middle of a long line. */
enum { REACH = 1000, TRIGGER_BYTES = 4, SLOT_BITS = 12 };

typedef struct Spelling {
    ClueKind kind;
    bool has_second_line;
    const char *trigger; /* every matching line has this text, whose first bytes should be rare */
    Expression pattern;  /* its groups identify the clue */
    const char *name;
    Expression explains; /* the exceptions that a library's line can explain */
} Spelling;

#define MEMORY_FAULT "memory fault"
#define QUEUE_ABORT "queue abort"
#define HEAP "heap corruption"
#define KERNEL_NAME "(\\S.*?)(?:\\.kd| \\[clone \\.kd\\])?"
#define PLACE "(?:\\S+:\\d+(?::\\d+)?:? )?"
#define UNKNOWN "(?i)unknown error|"

/* Within a kind, the first line in the output wins, since one fault tends to cause the next. */
static Spelling SPELLINGS[] = {
    {CLUE_FAULT, .trigger = "Memory access fault by GPU",
     .pattern.text = "Memory access fault by GPU(?:.*Reason: (?!Unknown)([^.\\n]*))?",
     .name = MEMORY_FAULT},
    {CLUE_FAULT, .trigger = "GPU index: ",
     .pattern.text = "(?:Memory Fault Error )?\\[host: .* faulting addr: ", .name = MEMORY_FAULT},
    {CLUE_FAULT, .trigger = "HSA_STATUS_ERROR", .pattern.text = "HSA_STATUS_ERROR_MEMORY_FAULT\\b",
     .name = MEMORY_FAULT},
    {CLUE_FAULT, .trigger = "borting with ",
     .pattern.text = "(?:Callback: Queue \\S+ |Device::callbackQueue )?[Aa]borting with "
                     "(?|error ?: ?HSA_STATUS_(?!ERROR_MEMORY_FAULT)(\\w+)|(status: 0x\\w+))",
     .name = QUEUE_ABORT},
    {CLUE_FAULT, .trigger = "Queue at ",
     .pattern.text = "Queue at \\S+ inactivated due to async error:\\s*HSA_STATUS_(\\w+)",
     .name = QUEUE_ABORT, .has_second_line = true},
    {CLUE_FAULT, .trigger = "HW Exception by",
     .pattern.text = "HW Exception by GPU .*reason ?: ?(.*)", .name = "hardware exception"},
    {CLUE_FAULT, .trigger = "Memory critical error",
     .pattern.text = "(Memory critical error).*Reason: (.*)"},
    {CLUE_FAULT, .trigger = "Device-side assertion",
     .pattern.text = "Device-side assertion (`.*') failed", .name = "device assertion"},
    {CLUE_FAULT, .trigger = "], thread: [",
     .pattern.text = "\\], thread: \\[.*\\] \\KAssertion (`.*`) failed",
     .name = "device assertion"},
    {CLUE_FAULT, .trigger = "Sanitizer: ",
     .pattern.text =
         "(?:ERROR|WARNING): \\K(\\w+Sanitizer: (?:attempting |detected memory )?[\\w-]+)",
     .name = "sanitizer"},
    {CLUE_FAULT, .trigger = "page fault (src_id",
     .pattern.text = "(?:(?:no-)?retry )?page fault \\(src_id", .name = MEMORY_FAULT},
    {CLUE_FAULT, .trigger = "signaled seq=",
     .pattern.text = "ring ([a-z]+)\\S* timeout, signaled seq=", .name = "ring timeout"},
    {CLUE_FAULT, .trigger = " MES",
     .pattern.text = "MES\\S* (?:\\d\\) )?(?:failed to respon|might be in unrec)",
     .name = "MES failure"},
    {CLUE_FAULT, .trigger = "lost from bus", .pattern.text = "(device lost from bus)"},

    {CLUE_FATAL, .trigger = "LLVM ERROR: ", .pattern.text = "(LLVM ERROR: .*)"},
    {CLUE_FATAL, .trigger = "Assertion `", .pattern.text = "(Assertion `.*' failed)"},
    {CLUE_FATAL, .trigger = "UNREACHABLE executed",
     .pattern.text = "(UNREACHABLE executed) at (?:\\S*/)?(\\S+)"},
    {CLUE_FATAL, .trigger = "what():", .pattern.text = "what\\(\\): +\\K(.*)"},
    {CLUE_FATAL, .trigger = "terminate called",
     .pattern.text = "(terminate called .*+)(?!\\n.*what\\(\\):)", .has_second_line = true},
    {CLUE_FATAL, .trigger = "Check failed: ", .pattern.text = "(Check failed: .*)"},
    {CLUE_FATAL, .trigger = ".cc:", .pattern.text = "(?:^|: )F[\\d:. ]* \\S+:\\d+\\] \\K(.*)"},
    {CLUE_FATAL, .trigger = "corrupted ", .pattern.text = "corrupted (?:double-linked|size vs)",
     .name = HEAP},
    {CLUE_FATAL, .trigger = "double free or", .pattern.text = "double free or corruption",
     .name = HEAP},
    {CLUE_FATAL, .trigger = "(): ",
     .pattern.text = "\\b(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\\(\\): [a-z]+ ",
     .name = HEAP},
    {CLUE_FATAL, .trigger = "*** ",
     .pattern.text = "\\*\\*\\* ((?:stack smashing|buffer overflow) detected)"},
    {CLUE_FATAL, .trigger = "Fatal Python error: ",
     .pattern.text = "(Fatal Python error: (?!Aborted|Segmentation|Bus error|Floating|Illegal).*)"},
    {CLUE_FATAL, .trigger = "lookup error: ",
     .pattern.text = "symbol lookup error: .*(undefined symbol: \\S+)"},
    {CLUE_FATAL, .trigger = "while loading shared",
     .pattern.text = "(error while loading shared libraries: .*)"},
    {CLUE_FATAL, .trigger = "Cannot find Symbol",
     .pattern.text = "(Cannot find Symbol with name.*)"},
    {CLUE_FATAL, .trigger = "NoBinaryForGpu",
     .pattern.text = "(hipErrorNoBinaryForGpu): Unable to find code"},
    {CLUE_FATAL, .trigger = "Watchdog caught",
     .pattern.text = "(Watchdog caught collective operation timeout)"},
    {CLUE_FATAL, .trigger = "Termination timeout",
     .pattern.text = "(Termination timeout for `[a-z -]+)"},
    {CLUE_FATAL, .trigger = "runtime error: ", .pattern.text = ":\\d+: \\K(runtime error: .*)"},
    {CLUE_FATAL, .trigger = "outlast: ", .pattern.text = "^outlast: (?!synchronising)\\K(.*)"},

    {CLUE_DIAGNOSTIC,
     .trigger = "error: ", .pattern.text = "[\\d)]: \\K(error: (?!Failures have been).*)"},

    {CLUE_LIBRARY, .trigger = "/dev/shm",
     .pattern.text = "(?:NCCL WARN )?Error.*/dev/shm.*No space left",
     .name = "shared memory is full", .explains.text = UNKNOWN "[NR]CCL"},
    {CLUE_LIBRARY, .trigger = "NCCL WARN ",
     .pattern.text = "NCCL WARN (?!Missing \"|NUMA auto|NET/Plugin|Could not find real path|"
                     "MSCCL|.*RSMI)(.*)",
     .name = "RCCL", .explains.text = UNKNOWN "[NR]CCL"},
    {CLUE_LIBRARY, .trigger = "Last error:", .pattern.text = "Last error:\\n(?:E +)?\\K(\\w\\w.*)",
     .name = "RCCL", .has_second_line = true, .explains.text = "[NR]CCL"},
    {CLUE_LIBRARY, .trigger = "[FATAL ERROR]", .pattern.text = "\\[FATAL ERROR\\]: (.*)",
     .name = "RCCL", .explains.text = UNKNOWN "[NR]CCL"},
    {CLUE_LIBRARY, .trigger = "MIOpen",
     .pattern.text = "MIOpen(?: Error: |\\(\\w+\\): Error \\[\\w*\\] )" PLACE "(.*)",
     .name = "MIOpen", .explains.text = UNKNOWN "miopen"},
    {CLUE_LIBRARY, .trigger = "BLAS error",
     .pattern.text = "(rocBLAS error.*?)(?: for \\{(.*_type: \\S+)?|: /|$)",
     .explains.text = UNKNOWN "blas"},
    {CLUE_LIBRARY, .trigger = "blaslt error", .pattern.text = "(rocblaslt error: [^\"]*)",
     .explains.text = UNKNOWN "blas"},
    {CLUE_LIBRARY, .trigger = "ModuleLoad failed",
     .pattern.text = "(hipModuleLoad failed): \\S*\\s*(.*)", .has_second_line = true,
     .explains.text = UNKNOWN "blas|success|status"},
    {CLUE_LIBRARY, .trigger = "Insufficient device", .pattern.text = "(Insufficient device memory)",
     .explains.text = UNKNOWN "blas|success|status"},

    {CLUE_LAST_WORDS, .trigger = "rror", .pattern.text = "(?:[\\w-]+ )?\\b([Ee]rror\\b.*)"},

    /* The groups are the rank, and then the signal's name or number. */
    {CLUE_DEATH, .trigger = "with signal SIG",
     .pattern.text = "process (\\d+) terminated with signal (SIG\\w+)"},
    {CLUE_DEATH, .trigger = "<Signals.", .pattern.text = "died with <Signals\\.()(SIG\\w+)"},
    {CLUE_DEATH, .trigger = " but got -",
     .pattern.text = "(?|process (\\d+) exit code to match .* but got|(\\b)zero exit code but got) "
                     "-(\\d+)"},
    {CLUE_DEATH, .trigger = "code of -", .pattern.text = "Process (0) exit code of -(\\d+)"},
    {CLUE_DEATH, .trigger = "(exitcode: -",
     .pattern.text = "failed \\(exitcode: -(?=\\d+\\) local_rank: (\\d+))(\\d+)"},
    {CLUE_DEATH, .trigger = "exited on signal",
     .pattern.text = "process rank (\\d+) .* exited on signal (\\d+)"},

    {CLUE_CRASH, .trigger = "Fatal Python error: ",
     .pattern.text = "Fatal Python error: (Aborted|Segmentation|Bus|Floating|Illegal)"},
    {CLUE_CRASH, .trigger = "), PID: ", .pattern.text = "(SIG[A-Z]+)\\(\\d+\\), PID: "},

    {CLUE_PASS, .trigger = "Pipeline failed while",
     .pattern.text = "Pipeline failed while executing .*`(\\w+)` on"},

    {CLUE_KERNEL, .trigger = "GPU index: ",
     .pattern.text = "GPU index: \\d+, .*?kernel: " KERNEL_NAME "\\]\\s*$"},
    {CLUE_KERNEL, .trigger = "Kernel Name: ", .pattern.text = "Kernel Name: " KERNEL_NAME "\\s*$"},
    {CLUE_KERNEL, .trigger = "Disassembly for",
     .pattern.text = "Disassembly for function " KERNEL_NAME ":$"},
    {CLUE_LAUNCH, .trigger = "ShaderName : ", .pattern.text = "ShaderName : " KERNEL_NAME "\\s*$"},
    {CLUE_BAD_CALL, .trigger = "Returned hipError",
     .pattern.text = "Returned hipError(?!NotReady|NotFound)"},
};

_Static_assert(COUNT_OF(SPELLINGS) <= 64, "a slot has a bit for each");

/* By a hash of the first bytes of a trigger: a bit for each spelling. `is_used` is small enough to
 * stay in the first cache. */
static uint64_t slots[1 << SLOT_BITS];
static bool is_used[1 << SLOT_BITS];

static inline size_t slot_at(const char *at)
{
    uint32_t bytes;
    memcpy(&bytes, at, TRIGGER_BYTES);
    return bytes * UINT32_C(2654435761) >> (32 - SLOT_BITS);
}

static void fill_slots(void)
{
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++) {
        slots[slot_at(SPELLINGS[i].trigger)] |= UINT64_C(1) << i;
        is_used[slot_at(SPELLINGS[i].trigger)] = true;
    }
}

typedef struct Search {
    Clues *clues;
    View text, exception;
    View line;      /* of the last trigger */
    uint64_t tried; /* the spellings that have been tried on that line */
    uint64_t done;  /* those whose kind has been found */
} Search;

static uint64_t spellings_of(ClueKind kind)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++)
        bits |= (uint64_t)(SPELLINGS[i].kind == kind) << i;
    return bits;
}

/* The part of the text that a spelling's pattern is given. */
static View window_at(const Search *search, const Spelling *spelling, const char *trigger)
{
    View line = search->line;
    if (spelling->has_second_line && view_end(line) < view_end(search->text))
        line.length += 1 + view_line_at(search->text, view_end(line) + 1).length;
    return view_head(view_from(line, trigger - line.at > REACH ? trigger - REACH : line.at),
                     REACH + VIEW_LINE_BYTES);
}

static void keep(Search *search, ClueKind kind, const Clue *clue)
{
    Clue *best = search->clues->best;
    Clue *kept = &best[kind];
    /* A fault's own line says more than the summary that newer runtimes log before it. */
    bool is_summary = kind == CLUE_FAULT && view_find(clue->line, "[host: ") == clue->line.at;
    if (kind == CLUE_LAUNCH && (best[CLUE_FAULT].line.at || best[CLUE_BAD_CALL].line.at))
        *kept = best[CLUE_FAULT].line.at ? *kept : (Clue){0};
    else
        *kept = *clue;
    if (kind != CLUE_LAUNCH && kind != CLUE_LAST_WORDS && !is_summary)
        search->done |= spellings_of(kind);
}

static void try_spelling(Search *search, Spelling *spelling, const char *trigger)
{
    Clue clue = {.name = spelling->name, .rank = LINE_NO_RANK};
    View window = window_at(search, spelling, trigger);
    if (!view_match(window, &spelling->pattern, &clue.groups) ||
        line_is_quotation(search->text, search->line) ||
        (spelling->explains.text && search->exception.length > 0 &&
         !view_match(search->exception, &spelling->explains, NULL)))
        return;
    clue.line = view_trim(view_from(window, clue.groups.of[0].at));
    line_without_prefix(search->line, &clue.rank);
    if (spelling->kind == CLUE_FAULT || !line_is_about_peer(clue.line))
        keep(search, spelling->kind, &clue);
    else
        search->clues->peers |= line_bit_of(clue.rank);
}

static void try_spellings(Search *search, uint64_t wanted, const char *at)
{
    for (; wanted; wanted &= wanted - 1) {
        int number = __builtin_ctzll(wanted);
        if (!view_begins(view_from(search->text, at), SPELLINGS[number].trigger))
            continue;
        if (!search->line.at || at >= view_end(search->line)) {
            search->line = view_line_at(search->text, at);
            search->tried = 0;
        }
        if (((search->tried | search->done) >> number & 1) == 0)
            try_spelling(search, &SPELLINGS[number], at);
        search->tried |= UINT64_C(1) << number;
    }
}

void clues_find(Clues *clues, View text, View exception)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_slots);
    Search search = {.clues = clues, .text = text, .exception = exception};
    for (ClueKind kind = 0; kind < CLUE_KINDS; kind++)
        if (clues->best[kind].line.at || (kind == CLUE_LAST_WORDS && exception.length > 0))
            search.done |= spellings_of(kind);
    for (size_t at = 0; at + TRIGGER_BYTES <= text.length; at++) {
        size_t slot = slot_at(text.at + at);
        if (is_used[slot])
            try_spellings(&search, slots[slot] & ~search.done, text.at + at);
    }
}

void clues_add_key(const Clue *clue, Buffer *key)
{
    if (clue->name)
        buffer_format(key, " %s", clue->name);
    for (int group = 1; group < VIEW_GROUPS; group++)
        key_add_message(key, clue->groups.of[group]);
}

View clues_kernel(const Clues *clues)
{
    const Clue *best = clues->best;
    if (!best[CLUE_FAULT].line.at)
        return (View){0};
    return best[best[CLUE_KERNEL].line.at ? CLUE_KERNEL : CLUE_LAUNCH].groups.of[1];
}
