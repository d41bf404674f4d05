#include "cause/line.h"

#include <ctype.h>

enum { PREFIX_BYTES = 300, MAX_RANK = 1 << 20 };

/* Of torchrun, Ray or vLLM, and then of a logger. */
static Expression PREFIX = {.text = "\\A(?:\\[(?:rank|default) ?(\\d+)\\]: ?)?"
                                    "(?:\\([\\w. -]+ pid=\\d+(?:, ip=\\S+)?\\) ?)*"
                                    "(?:(?:ERROR|WARNING) [\\d-]+ [\\d:.]+ \\[\\S+:\\d+\\] ?)?"
                                    "(?:\\[?[EWIF]\\d{3,4} [\\d:.]+ +(?:\\d+ )?\\S+:\\d+\\] ?)?"
                                    "(?:\\[\\d+/[\\d_]+\\] ?)?"};

static Expression ARGUMENT = {.text = "\\A\\w+ += "};

static Expression ABOUT_PEER = {
    .text = "\\b(?:[Cc]onnection (?:closed|reset) by (?:remote )?peer|remote process exited|"
            "Broken(?: pipe|BarrierError)|Socket (?:closed|Timeout)|failed to recv, got 0 bytes|"
            "Timed out waiting \\d+ms for|communicator was aborted|dump signal from another rank|"
            "failed to pass monitoredBarrier|wait timeout after)"};

int line_rank_of(View digits)
{
    double rank = view_number(digits);
    return rank >= 0 && rank < MAX_RANK ? (int)rank : LINE_NO_RANK;
}

uint64_t line_bit_of(int rank)
{
    return rank >= 0 && rank < LINE_RANK_BITS ? UINT64_C(1) << rank : 0;
}

View line_without_prefix(View line, int *rank)
{
    Groups groups;
    bool may_have_prefix =
        line.length > 4 &&
        (*line.at == '[' || *line.at == '(' || isdigit((unsigned char)line.at[1]) ||
         view_begins(line, "ERROR ") || view_begins(line, "WARNING "));
    if (!may_have_prefix || !view_match(view_head(line, PREFIX_BYTES), &PREFIX, &groups))
        return line;
    if (groups.of[1].at)
        *rank = line_rank_of(groups.of[1]);
    return view_from(line, view_end(groups.of[0]));
}

bool line_is_marked(View line)
{
    return view_begins(line, "E   ") || view_is(view_trim(view_head(line, 4)), "E");
}

bool line_is_frame(View line)
{
    return view_begins(view_trim(line), "File \"") && view_find(line, "\", line ");
}

static View without_mark_or_prefix(View line)
{
    int ignored;
    return line_is_marked(line) ? view_from(line, line.at + 1)
                                : line_without_prefix(line, &ignored);
}

bool line_is_quotation(View text, View line)
{
    View own = without_mark_or_prefix(line);
    if (!line_is_marked(line))
        return view_begins(own, "    ") || view_begins(own, ">   ") ||
               view_match(view_head(own, PREFIX_BYTES), &ARGUMENT, NULL);
    return line.at > text.at &&
           line_is_frame(without_mark_or_prefix(view_line_at(text, line.at - 1)));
}

bool line_is_about_peer(View text)
{
    return view_match(view_head(text, VIEW_LINE_BYTES), &ABOUT_PEER, NULL);
}
