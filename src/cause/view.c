#include "cause/view.h"

#include "base/memory.h"

#include <ctype.h>
#include <math.h>
#include <stdatomic.h>

static _Thread_local pcre2_match_data *match_data;

const char *view_find(View view, const char *text)
{
    return view.at ? memmem(view.at, view.length, text, strlen(text)) : NULL;
}

View view_trim(View view)
{
    while (view.length > 0 && isspace((unsigned char)*view.at))
        view = view_from(view, view.at + 1);
    while (view.length > 0 && isspace((unsigned char)view.at[view.length - 1]))
        view.length--;
    return view;
}

bool view_next_line(View *rest, View *line)
{
    if (rest->length == 0)
        return false;
    const char *newline = memchr(rest->at, '\n', rest->length);
    *line = newline ? view_head(*rest, (size_t)(newline - rest->at)) : *rest;
    *rest = view_from(*rest, newline ? newline + 1 : view_end(*rest));
    return true;
}

View view_first_line(View view)
{
    View rest = view_head(view_trim(view), VIEW_LINE_BYTES), line = rest;
    view_next_line(&rest, &line);
    return view_trim(line);
}

View view_line_at(View text, const char *at)
{
    const char *before = memrchr(text.at, '\n', (size_t)(at - text.at));
    View rest = view_from(text, before ? before + 1 : text.at), line = rest;
    view_next_line(&rest, &line);
    return line;
}

double view_number(View view)
{
    char digits[48] = "", *end;
    view = view_head(view, sizeof digits - 1);
    if (view.at)
        memcpy(digits, view.at, view.length);
    double number = strtod(digits, &end);
    return end > digits ? number : NAN;
}

static const pcre2_code *compiled(Expression *expression)
{
    pcre2_code *code = atomic_load(&expression->code), *other = NULL;
    int status;
    PCRE2_SIZE offset;
    if (code || !(code = pcre2_compile((PCRE2_SPTR)expression->text, PCRE2_ZERO_TERMINATED,
                                       PCRE2_MULTILINE, &status, &offset, NULL)))
        return code;
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    if (atomic_compare_exchange_strong(&expression->code, &other, code))
        return code;
    pcre2_code_free(code);
    return other;
}

bool view_match(View subject, Expression *expression, Groups *groups)
{
    const pcre2_code *code = subject.at ? compiled(expression) : NULL;
    if (!code)
        return false;
    if (!match_data)
        match_data = memory_check(pcre2_match_data_create(VIEW_GROUPS, NULL));
    int count = pcre2_match(code, (PCRE2_SPTR)subject.at, subject.length, 0, 0, match_data, NULL);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(match_data);
    for (int i = 0; groups && count >= 0 && i < VIEW_GROUPS; i++, bounds += 2) {
        bool is_set = (i < count || count == 0) && bounds[0] != PCRE2_UNSET;
        groups->of[i] = is_set ? (View){subject.at + bounds[0], bounds[1] - bounds[0]} : (View){0};
    }
    return count >= 0;
}

void view_leave_thread(void)
{
    pcre2_match_data_free(match_data);
    match_data = NULL;
}
