#include "cause/children.h"

#include "cause/line.h"

#include <stdio.h>

enum { MAX_PROCESSES = 256 };

static Expression ENDING = {.text =
                                "^process (\\d+) (?:died of (SIG\\w+)|exited with status (\\d+))$"};
static Expression RAISED = {.text = "^process (\\d+) raised the exception$"};
static Expression PYTHON_STACKS = {.text = "^Python stacks of process (\\d+) "};
static Expression NATIVE_STACKS = {.text = "^Native stacks of process \\d+ "};
static Expression TIMED_OUT = {.text = "Process (\\d+) timed out with traceback:"};

/* Takes the text up to the end of the next match off `rest`. */
static bool take_match(View *rest, Expression *expression, Groups *groups)
{
    if (!view_match(*rest, expression, groups))
        return false;
    *rest = view_from(*rest, view_end(groups->of[0]));
    return true;
}

/* `role` is "rank" or "child". */
static int number_of(View notes, View pid, const char *role, int otherwise)
{
    char wanted[64];
    snprintf(wanted, sizeof wanted, "process %.*s is %s ", (int)view_head(pid, 20).length, pid.at,
             role);
    const char *found = view_find(notes, wanted);
    return found ? line_rank_of(view_from(notes, found + strlen(wanted))) : otherwise;
}

int children_rank_named(View notes, View name)
{
    static Expression rank = {.text = " is rank (\\d+)"};
    char wanted[128];
    Groups groups;
    snprintf(wanted, sizeof wanted, ", named '%.*s'", (int)view_head(name, 100).length, name.at);
    const char *found = view_find(notes, wanted);
    return found && view_match(view_line_at(notes, found), &rank, &groups)
               ? line_rank_of(groups.of[1])
               : LINE_NO_RANK;
}

/* A peer aborts or exits when it loses a rank, but it does not get SIGSEGV. */
static int likelihood(const Culprit *child, uint64_t peers)
{
    if (peers & line_bit_of(child->rank))
        return 1;
    return !child->signal.at ? 2 : view_is(child->signal, "SIGABRT") ? 3 : 4;
}

Culprit children_first_to_end(View notes, uint64_t peers)
{
    Culprit first = {.rank = LINE_NO_RANK};
    Groups groups;
    /* A traceback can be long, and comes before these notes. */
    const char *ours = view_find(notes, "\nprocess ");
    View rest = notes = ours ? view_from(notes, ours + 1) : (View){0};
    for (int count = 0, best = 0; count < MAX_PROCESSES && take_match(&rest, &ENDING, &groups);
         count++) {
        View pid = groups.of[1];
        int position = number_of(notes, pid, "child", LINE_NO_RANK);
        Culprit child = {.rank = number_of(notes, pid, "rank", position),
                         .signal = groups.of[2],
                         .exit_status = groups.of[3]};
        if (likelihood(&child, peers) > best) {
            best = likelihood(&child, peers);
            first = child;
        }
    }
    first.raiser = view_match(notes, &RAISED, &groups) ? number_of(notes, groups.of[1], "rank", 0)
                                                       : LINE_NO_RANK;
    return first;
}

/* Replaces `top` by the top of the process under a `heading` that explains a hang best: a rank that
 * is not waiting, or else any process that is not. If all are waiting, a rank still says more than
 * the test that waits for the ranks. */
static void find_busy(View notes, View rest, Expression *heading, Top *top, int *rank)
{
    Groups groups;
    for (int count = 0, best = 0; count < MAX_PROCESSES && take_match(&rest, heading, &groups);
         count++) {
        Top own = stack_python(rest, false);
        int known = notes.at ? number_of(notes, groups.of[1], "rank", LINE_NO_RANK)
                             : line_rank_of(groups.of[1]);
        int merit = 2 * !own.is_waiting + (known >= 0);
        if (merit > best) {
            best = merit;
            *top = own;
            *rank = own.is_waiting ? LINE_NO_RANK : known >= 0 ? known : count;
        }
    }
}

Top children_hang(View notes, View stacks, int *rank)
{
    Groups groups;
    const char *others = view_find(stacks, " stacks of process ");
    View own = others ? view_head(stacks, (size_t)(others - stacks.at)) : stacks;
    if (!view_find(own, "hread 0x")) /* it is a native program */
        return take_match(&stacks, &NATIVE_STACKS, &groups) ? stack_native(stacks) : (Top){0};
    Top top = stack_python(own, false);
    if (top.is_waiting)
        find_busy(notes, stacks, &PYTHON_STACKS, &top, rank);
    return top;
}

Top children_hang_in_output(View output, int *rank)
{
    Top top = {0};
    find_busy((View){0}, output, &TIMED_OUT, &top, rank);
    return top;
}
