#include "bind/bind.h"
#include "merge/query.h"
#include "merge/skim.h"

static Node *check_node(lua_State *L)
{
    return table_node(bind_check_results(L, 1), luaL_checkstring(L, 2));
}

static int get(lua_State *L)
{
    const Node *node = check_node(L);
    return node ? bind_push_result(L, node) : 0;
}

static int line(lua_State *L)
{
    const Node *node = check_node(L);
    if (!node)
        return 0;
    Buffer *out = bind_buffer(L);
    table_write_result(node, out);
    return bind_return(L, out);
}

static int failure(lua_State *L)
{
    const Node *node = check_node(L);
    lua_pushstring(L, record_state_name(node ? node->result.failure : STATE_NONE));
    return 1;
}

static int output(lua_State *L)
{
    const Node *node = check_node(L);
    if (!node)
        return 0;
    lua_pushstring(L, nodes_extra(node)->output);
    lua_pushstring(L, nodes_extra(node)->log);
    return 2;
}

static int place(lua_State *L)
{
    const Node *node = check_node(L);
    if (!node)
        return 0;
    Place winner = bind_check_results(L, 1)->nodes.is_merge ? nodes_standing(node)->rank.place : 0;
    lua_pushinteger(L, (lua_Integer)rule_source_of(winner) + 1);
    lua_pushinteger(L, (lua_Integer)winner);
    return 2;
}

static int label(lua_State *L)
{
    Node *node = check_node(L);
    luaL_argcheck(L, node, 2, "no such node");
    Details *details = result_edit(&node->result);
    const struct {
        const char *name;
        char **member;
    } labels[] = {
        {"signature", &details->signature},
        {"message", &details->message},
        {"known", &details->known},
        {"link", &details->link},
    };
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        lua_getfield(L, 3, labels[i].name);
        memory_assign(labels[i].member, lua_tostring(L, -1));
    }
    return 0;
}

static int key(lua_State *L)
{
    const Node *node = check_node(L);
    GroupKey which = luaL_checkoption(L, 3, NULL, query_keys);
    luaL_argcheck(L, node, 2, "no such node");
    Buffer *out = bind_buffer(L);
    query_key(node, which, out);
    return bind_return(L, out);
}

static int suites(lua_State *L)
{
    const Table *table = bind_check_results(L, 1);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(table->suites); i++) {
        lua_pushstring(L, table->suites[i].path);
        bind_append(L);
    }
    return 1;
}

static int results(lua_State *L)
{
    Table *table = bind_check_results(L, 1);
    Kind kind = luaL_checkoption(L, 2, "all", query_kinds);
    const char *path = luaL_optstring(L, 3, NULL);
    const Suite *first = path ? table_suite(table, path) : table->suites;
    size_t count = path ? first != NULL : arrlenu(table->suites);
    Node ***list = bind_push_list(L, 1);
    for (size_t i = 0; i < count; i++)
        query_filter(first[i].nodes, kind, list);
    return 1;
}

static int open_attempts(lua_State *L)
{
    const Table *table = bind_check_results(L, 1);
    lua_newtable(L);
    for (size_t suite = 0; suite < arrlenu(table->suites); suite++) {
        for (size_t i = 0; i < arrlenu(table->suites[suite].nodes); i++) {
            const Node *node = table->suites[suite].nodes[i];
            if (!node->open && !node->suspect && !node->unsettled)
                continue;
            lua_newtable(L);
            bind_set_text(L, "node", node->id);
            OpenAttempt open = node->open ? table->open[node->open - 1] : (OpenAttempt){0};
            if (open.since != 0)
                bind_set_number(L, "open_since", open.since);
            bind_set_integer(L, "open_launch", open.worker.launch);
            bind_set_text(L, "gpu", open.gpu);
            bind_set_integer(L, "open_serial", open.worker.serial);
            bind_set_flag(L, "is_granted", node->open && !open.has_started);
            bind_set_flag(L, "suspect", node->suspect);
            bind_set_flag(L, "unsettled", node->unsettled);
            bind_append(L);
        }
    }
    return 1;
}

static int follow(lua_State *L)
{
    Table *table = bind_check_results(L, 1);
    luaL_argcheck(L, !table->nodes.is_merge, 1, "it is a merge");
    Error error;
    if (!table_follow_journal(table, luaL_checkstring(L, 2), lua_toboolean(L, 3), &error))
        return bind_fail(L, &error);
    bind_push_history(L, &table->history);
    return 1;
}

static bool is_leaving;

void bind_leave_results(void)
{
    is_leaving = true;
}

static int close_results(lua_State *L)
{
    if (!is_leaving)
        table_free(bind_check_results(L, 1));
    return 0;
}

Table *bind_push_results(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"get", get},         {"place", place},     {"line", line},
        {"output", output},   {"label", label},     {"key_of", key},
        {"suites", suites},   {"results", results}, {"open_attempts", open_attempts},
        {"failure", failure}, {"follow", follow},   {NULL, NULL},
    };
    return bind_new(L, BIND_TABLE, sizeof(Table), methods, close_results);
}

void bind_push_history(lua_State *L, const History *history)
{
    lua_newtable(L);
    bind_set_integer(L, "whole_size", history->end.size);
    bind_set_number(L, "elapsed", history->elapsed);
    bind_set_number(L, "last_time", history->last_time);
    bind_set_integer(L, "bystanders", history->bystanders);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(history->events); i++) {
        lua_pushstring(L, history->events[i]);
        bind_append(L);
    }
    lua_setfield(L, -2, "lines");
}

static int read_journal(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    bool hidden = lua_toboolean(L, 2);
    Table *table = bind_push_results(L);
    Error error;
    if (!table_follow_journal(table, path, hidden, &error))
        return bind_fail(L, &error);
    bind_push_history(L, &table->history);
    return 2;
}

static int skim(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    Buffer *counts = bind_buffer(L);
    Table *table = bind_push_results(L);
    Error error;
    if (!skim_journal(table, path, counts, &error))
        return bind_fail(L, &error);
    if (counts->length == 0)
        return 0;
    bind_push_history(L, &table->history);
    return 2 + bind_return(L, counts);
}

static int matches(lua_State *L)
{
    lua_pushboolean(L, query_matches(bind_check_record(L, 1), luaL_checkstring(L, 2)));
    return 1;
}

int bind_open_results(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"read_journal", read_journal}, {"skim", skim}, {"matches", matches}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
