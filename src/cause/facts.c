#include "cause/facts.h"

#include "base/memory.h"
#include "cause/line.h"
#include "proc/signals.h"

#include <signal.h>

static const char NOTE[] = "\n--- outlast: ";

/* How a run words the end of a process. */
static Expression ENDED = {.text =
                               "\\A(?:the process (?:died of (SIG\\w+)|exited with status (\\d+))|"
                               "Fatal Python error|worker '\\w+' crashed)"};
static Expression HUNG = {.text =
                              "\\A(?:timed out after |cut short: |(stuck in the kernel|a process "
                              "outlived SIGKILL))"};

/* An exception with none of this is not a report of a child's death. */
static Expression ABOUT_CHILD = {
    .text = "(?i)process|child|worker|rank|exit|signal|return.?code|died|kill|crash|abort|"
            "segmentation|connection|pipe|(?<![\\w.])-\\d\\d?\\b"};

static Expression PROCESS_NAME = {.text = "\\AProcess (.*):\\z"};

static View note_in(View notes, const char *heading)
{
    const char *start = view_find(notes, heading);
    View rest = start ? view_from(notes, start + strlen(heading)) : (View){0};
    const char *end = view_find(rest, NOTE);
    return end ? view_head(rest, (size_t)(end + 1 - rest.at)) : rest;
}

/* A signature's line may have replaced the message, so the record's own fields count too. */
static void read_ending(Facts *facts, const Record *failure, bool has_output)
{
    Groups groups = {0};
    facts->has_hung = view_match(facts->message, &HUNG, &groups) || facts->stacks.at ||
                      failure->state == STATE_TIMEDOUT;
    facts->is_stuck = groups.of[1].at != NULL;
    groups = (Groups){0};
    bool is_said = view_match(facts->message, &ENDED, &groups);
    facts->exit_status =
        groups.of[2].at ? (Optional){true, line_rank_of(groups.of[2])} : failure->exit_status;
    bool has_only_list =
        failure->signals && arrlenu(failure->signals) > 0 && (!has_output || is_said);
    facts->signal = groups.of[1].at   ? groups.of[1]
                    : failure->signal ? view_of(failure->signal)
                    : has_only_list   ? view_of(arrlast(failure->signals))
                                      : (View){0};
    facts->has_ended = is_said || facts->signal.at || facts->exit_status.present;
}

/* Whether the traceback's exception is the one that the message names. */
static bool is_named_by(const Exception *exception, View message)
{
    enum { COMPARED_BYTES = 12 };
    View start = view_head(exception_headline(exception), COMPARED_BYTES);
    return !message.at || memmem(message.at, message.length, start.at, start.length);
}

/* A run keeps the test's own traceback apart from what the test printed. Other tools do not, and a
 * test may print the traceback of an error that it has handled. */
static void read_exception(Facts *facts)
{
    Exception *exception = &facts->exception;
    View own = note_in(facts->notes, "--- outlast: traceback ---\n");
    View text = own.at ? own : facts->printed;
    if (facts->has_hung || (facts->has_ended && !own.at) || exception_from_report(exception, text))
        return;
    bool is_own = own.at || view_begins(text, "Traceback "); /* as in JUnit */
    if (exception_from_traceback(exception, text) &&
        (is_own || is_named_by(exception, facts->message)))
        return;
    exception_free(exception);
    exception_from_message(exception, facts->message);
}

/* Adds the ranks that printed or raised an exception to the peers, if no exception is about
 * anything else. Returns whether that is so. */
static bool read_peers(Facts *facts)
{
    static Expression heading = {.text = "^Process (.*):\\nTraceback "};
    const Exception *own = &facts->exception;
    Exception printed = {0};
    bool has_printed = exception_from_traceback(&printed, facts->printed);
    bool are_all_peers = !has_printed || printed.is_about_peer;
    uint64_t peers = has_printed ? line_bit_of(printed.rank) : 0;
    exception_free(&printed);
    if (!are_all_peers)
        return false;
    Groups groups;
    View rest = facts->printed;
    for (int count = 0; count < LINE_RANK_BITS && view_match(rest, &heading, &groups); count++) {
        peers |= line_bit_of(children_rank_named(facts->notes, groups.of[1]));
        rest = view_from(rest, view_end(groups.of[0]));
    }
    if (own->is_of_child && own->is_about_peer)
        peers |= line_bit_of(own->rank);
    facts->clues.peers |= peers;
    return !has_printed || peers != 0;
}

static void read_children(Facts *facts)
{
    facts->child = children_first_to_end(facts->notes, facts->clues.peers);
    if (!facts->is_unclear || !facts->child.exit_status.at || !read_peers(facts))
        return;
    facts->child = children_first_to_end(facts->notes, facts->clues.peers);
    facts->has_exited_silently = !(facts->clues.peers & line_bit_of(facts->child.rank));
}

/* A test that only saw its child fail is explained by what the child printed. */
static void read_child_exception(Facts *facts)
{
    Exception printed = {0};
    Exception *own = &facts->exception;
    bool is_wanted = facts->child.exit_status.at || own->is_vague;
    if (is_wanted && facts->is_unclear && exception_from_traceback(&printed, facts->printed) &&
        (facts->child.rank >= 0 || printed.rank >= 0 || own->is_of_child ||
         own->points_at_output) &&
        !printed.is_about_peer) {
        facts->replaced = *own;
        *own = printed;
        own->is_of_child = own->is_inner = true;
        Groups groups;
        if (own->rank < 0 && view_match(own->heading, &PROCESS_NAME, &groups))
            own->rank = children_rank_named(facts->notes, groups.of[1]);
        facts->has_hung = false;
        facts->is_unclear = own->is_vague;
    } else {
        exception_free(&printed);
    }
}

static View signal_named(View text)
{
    static const struct {
        const char *word;
        int number;
    } WORDS[] = {{"Aborted", SIGABRT},
                 {"Segmentation", SIGSEGV},
                 {"Bus", SIGBUS},
                 {"Floating", SIGFPE},
                 {"Illegal", SIGILL}};
    int number = line_rank_of(text);
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        number = view_is(text, WORDS[i].word) ? WORDS[i].number : number;
    return number > 0 && number < NSIG ? view_of(signals_name(number)) : text;
}

/* For grandchildren, and for sources in which no agent has noted the children. */
static void read_reported_death(Facts *facts)
{
    const Clue *death = &facts->clues.best[CLUE_DEATH];
    View signal = signal_named(death->groups.of[2]);
    if (facts->child.signal.at || !facts->is_unclear || !view_begins(signal, "SIG") ||
        view_is(signal, "SIGTERM") || view_is(signal, "SIGINT"))
        return;
    int rank = line_rank_of(death->groups.of[1]);
    facts->child = (Culprit){.rank = rank >= 0 ? rank : 0, .signal = signal};
}

/* The signal that explains the failure, if one does. A rank's own exception came before the signals
 * of its peers. */
static View deciding_signal(const Facts *facts)
{
    const Exception *exception = &facts->exception;
    View reported = signal_named(facts->clues.best[CLUE_CRASH].groups.of[1]);
    if (exception->is_of_child && !facts->is_unclear)
        return (View){0};
    /* A test may expect a child to die, and then fail for a reason of its own. */
    if (facts->child.signal.at && (facts->is_unclear || facts->clues.best[CLUE_FATAL].line.at ||
                                   view_match(exception_headline(exception), &ABOUT_CHILD, NULL)))
        return facts->child.signal;
    if (exception->text.length > 0)
        return exception->is_vague ? reported : (View){0};
    return facts->has_hung || facts->exit_status.present ? (View){0}
           : reported.at                                 ? reported
                                                         : facts->signal;
}

void facts_gather(Facts *facts, const Record *failure, View output)
{
    const char *notes = view_find(output, NOTE);
    facts->message = view_of(failure->message);
    facts->printed = notes ? view_head(output, (size_t)(notes + 1 - output.at)) : output;
    facts->notes = notes ? view_from(output, notes) : (View){0};
    facts->stacks = note_in(facts->notes, "--- outlast: " CHILDREN_STACKS_NOTE " ---\n");
    read_ending(facts, failure, output.length > 0);
    read_exception(facts);

    Exception *exception = &facts->exception;
    View text = view_of_buffer(&exception->text);
    facts->is_unclear =
        text.length == 0 || exception->is_vague || (exception->is_bare && !exception->is_of_child);
    clues_find(&facts->clues, facts->printed, view_head(text, VIEW_LINE_BYTES));
    clues_find(&facts->clues, text, view_head(text, VIEW_LINE_BYTES));
    if (output.length == 0 && text.length == 0)
        clues_find(&facts->clues, facts->message, text);
    read_children(facts);
    if (facts->child.raiser >= 0 && !exception->is_vague) {
        facts->has_exited_silently = false;
        exception->is_of_child = true;
        exception->rank = facts->child.raiser;
        facts->is_unclear = false;
    }
    read_reported_death(facts);
    if (!facts->child.signal.at || view_is(facts->child.signal, "SIGABRT"))
        read_child_exception(facts);
    facts->deciding_signal = deciding_signal(facts);
}
