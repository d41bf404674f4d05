#include "cause/rules.h"

#include "base/memory.h"
#include "cause/line.h"

enum { PART_BYTES = 200 };

/* Finds the first match that is not in quoted source code. */
static bool match_outside_source(View text, Expression *expression, Groups *groups)
{
    for (View rest = text; rest.length > 0 && view_match(rest, expression, groups);) {
        View line = view_line_at(text, groups->of[0].at);
        if (!line_is_quotation(text, line))
            return true;
        rest = view_from(text, view_end(line) + (view_end(line) < view_end(text)));
    }
    return false;
}

static bool match_any(Expression *expressions, const View *texts, Buffer *parts)
{
    Groups groups;
    for (size_t i = 0; i < arrlenu(expressions); i++) {
        for (const View *text = texts; text->at; text++) {
            if (!match_outside_source(*text, &expressions[i], &groups))
                continue;
            for (int group = 1; group < VIEW_GROUPS; group++) {
                buffer_add_text(parts, groups.of[group].length > 0 ? " " : "");
                view_add(parts, view_head(groups.of[group], PART_BYTES));
            }
            return true;
        }
    }
    return arrlenu(expressions) == 0;
}

static bool has_id(const CauseRule *rule, const char *id)
{
    for (size_t i = 0; i < arrlenu(rule->ids); i++)
        if (strcmp(rule->ids[i], id) == 0)
            return true;
    return arrlenu(rule->ids) == 0;
}

const CauseRule *rules_match(const CauseRule *rules, const char *id, View node, const View *texts,
                             Buffer *parts)
{
    for (size_t i = 0; i < arrlenu(rules); i++, buffer_clear(parts))
        if (has_id(&rules[i], id) && match_any(rules[i].nodes, (View[]){node, {0}}, parts) &&
            match_any(rules[i].patterns, texts, parts))
            return &rules[i];
    return NULL;
}

static void free_expressions(Expression *expressions)
{
    for (size_t i = 0; i < arrlenu(expressions); i++) {
        free((char *)expressions[i].text);
        pcre2_code_free(expressions[i].code);
    }
    arrfree(expressions);
}

void rules_free(CauseRule *rules)
{
    for (size_t i = 0; i < arrlenu(rules); i++) {
        free(rules[i].name);
        free_expressions(rules[i].patterns);
        free_expressions(rules[i].nodes);
        memory_free_strings(rules[i].ids);
    }
    arrfree(rules);
}
