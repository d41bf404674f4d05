#include "merge/causes.h"

#include "bind/bind.h"

static const char RULES[] = "outlast.CauseRules";

const CauseRule *bind_check_cause_rules(lua_State *L, int index)
{
    return lua_isnoneornil(L, index) ? NULL : *(CauseRule **)luaL_checkudata(L, index, RULES);
}

/* The strings in the list that is a field of the table on the top of the stack. */
static void add_expressions(lua_State *L, const char *field, Expression **expressions)
{
    bool is_list = lua_getfield(L, -1, field) == LUA_TTABLE;
    for (lua_Integer i = 1; is_list && i <= luaL_len(L, -1); i++, lua_pop(L, 1)) {
        lua_geti(L, -1, i);
        arrput(*expressions, (Expression){.text = memory_copy(luaL_checkstring(L, -1))});
    }
    lua_pop(L, 1);
}

static int close_rules(lua_State *L)
{
    CauseRule **rules = luaL_checkudata(L, 1, RULES);
    rules_free(*rules);
    *rules = NULL;
    return 0;
}

static int compile(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    CauseRule **rules = bind_new(L, RULES, sizeof(CauseRule *), NULL, close_rules);
    for (lua_Integer i = 1; i <= luaL_len(L, 1); i++, lua_settop(L, 2)) {
        lua_geti(L, 1, i);
        arrput(*rules, (CauseRule){0});
        CauseRule *rule = &arrlast(*rules);
        add_expressions(L, "patterns", &rule->patterns);
        add_expressions(L, "nodes", &rule->nodes);
        lua_getfield(L, 3, "name");
        rule->name = memory_copy(luaL_checkstring(L, -1));
        bool has_ids = lua_getfield(L, 3, "ids") == LUA_TTABLE;
        for (lua_Integer j = 1; has_ids && lua_geti(L, 5, j) != LUA_TNIL; j++, lua_pop(L, 1))
            arrput(rule->ids, memory_copy(luaL_checkstring(L, -1)));
    }
    return 1;
}

void bind_set_cause(lua_State *L, const Cause *cause)
{
    Record stamped = {0};
    cause_stamp(cause, &stamped);
    bind_set_text(L, "cause_id", stamped.cause_id);
    bind_set_text(L, "cause", stamped.cause);
    bind_set_text(L, "cause_name", stamped.cause_name);
    bind_set_text(L, "kernel", stamped.kernel);
    if (stamped.rank.present)
        bind_set_integer(L, "rank", stamped.rank.value);
}

static int find(lua_State *L)
{
    View output;
    output.at = luaL_optlstring(L, 2, "", &output.length);
    const CauseRule *rules = bind_check_cause_rules(L, 3);
    const Record *failure = bind_check_record(L, 1);
    Cause cause = {0};
    cause_find(&cause, failure, output, rules);
    lua_newtable(L);
    bind_set_cause(L, &cause);
    cause_free(&cause);
    return 1;
}

static int find_all(lua_State *L)
{
    const Table *table = bind_check_results(L, 1);
    Node **nodes = bind_check_list(L, 2);
    const CauseRule *rules = bind_check_cause_rules(L, 4);
    char **folders = NULL;
    for (lua_Integer i = 1, count = luaL_len(L, 3); i <= count; i++, lua_pop(L, 1)) {
        lua_geti(L, 3, i);
        arrput(folders, memory_copy(lua_tostring(L, -1)));
    }
    causes_find_all(table, nodes, folders, rules);
    memory_free_strings(folders);
    return 0;
}

static int find_one(lua_State *L)
{
    Node *node = table_node(bind_check_results(L, 1), luaL_checkstring(L, 2));
    luaL_argcheck(L, node, 2, "no such node");
    size_t length;
    const char *text = luaL_checklstring(L, 3, &length);
    const CauseRule *rules = bind_check_cause_rules(L, 4);
    Buffer *output = bind_buffer(L);
    buffer_add(output, text, length);
    Cause scratch = {0};
    causes_find_one(node, output, rules, &scratch);
    cause_free(&scratch);
    return 0;
}

int bind_open_causes(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"compile", compile},   {"find", find}, {"find_all", find_all},
        {"find_one", find_one}, {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
