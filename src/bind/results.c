#include "bind/bind.h"
#include "merge/tally.h"

static const char RESULTS[] = "outlast.Table";

Table *bind_check_results(lua_State *L, int index)
{
    return luaL_checkudata(L, index, RESULTS);
}

static int push_result(lua_State *L, const Node *node)
{
    Record result = result_record(&node->result, node->id);
    bind_push_record(L, &result);
    return 1;
}

static int get(lua_State *L)
{
    const Node *node = table_node(bind_check_results(L, 1), luaL_checkstring(L, 2));
    return node ? push_result(L, node) : 0;
}

static int line(lua_State *L)
{
    const Node *node = table_node(bind_check_results(L, 1), luaL_checkstring(L, 2));
    if (!node)
        return 0;
    Buffer *out = bind_buffer(L);
    Record result = result_record(&node->result, node->id);
    record_write(&result, out);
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

static bool is_any(const Node *node)
{
    return !node->dropped;
}

static bool is_planned(const Node *node)
{
    return node->planned;
}

static bool is_notable(const Node *node)
{
    Record result = result_record(&node->result, node->id);
    return !node->dropped && node->result.state != STATE_NONE &&
           (result.flaky || result.quarantined || tally_is_bad(&result));
}

static int nodes(lua_State *L)
{
    static const char *const names[] = {"all", "planned", "notable", NULL};
    static bool (*const filters[])(const Node *) = {is_any, is_planned, is_notable};
    Table *table = bind_check_results(L, 1);
    const Suite *suite = table_suite(table, luaL_checkstring(L, 2));
    bool (*is_wanted)(const Node *) = filters[luaL_checkoption(L, 3, "all", names)];
    lua_newtable(L);
    for (size_t i = 0; suite && i < arrlenu(suite->nodes); i++) {
        const Node *node = &table->nodes[suite->nodes[i]];
        if (is_wanted(node)) {
            lua_pushstring(L, node->id);
            bind_append(L);
        }
    }
    return 1;
}

static int tally(lua_State *L)
{
    Table *table = bind_check_results(L, 1);
    Tally counts = {0};
    if (lua_isnoneornil(L, 2)) {
        for (size_t i = 0; i < arrlenu(table->suites); i++)
            tally_suite(&counts, table, &table->suites[i]);
    } else {
        const Suite *suite = table_suite(table, luaL_checkstring(L, 2));
        if (suite)
            tally_suite(&counts, table, suite);
    }
    lua_newtable(L);
    for (State state = STATE_PASSED; state < STATE_COUNT; state++)
        bind_set_integer(L, record_state_name(state), counts.states[state]);
    bind_set_integer(L, "total", counts.total);
    bind_set_integer(L, "flaky", counts.flaky);
    bind_set_integer(L, "bad", counts.bad);
    bind_set_integer(L, "pending", counts.pending);
    return 1;
}

static int loose_ends(lua_State *L)
{
    const Table *table = bind_check_results(L, 1);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(table->nodes); i++) {
        const Node *node = &table->nodes[i];
        if (node->open_since == 0 && !node->suspect && !node->unsettled)
            continue;
        lua_newtable(L);
        bind_set_text(L, "node", node->id);
        if (node->open_since != 0)
            bind_set_number(L, "open_since", node->open_since);
        bind_set_integer(L, "open_launch", node->open_launch);
        bind_set_text(L, "gpu", node->open_gpu);
        bind_set_integer(L, "left_open", node->left_open);
        bind_set_flag(L, "suspect", node->suspect);
        bind_set_flag(L, "unsettled", node->unsettled);
        bind_append(L);
    }
    return 1;
}

static int events(lua_State *L)
{
    const Table *table = bind_check_results(L, 1);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(table->events); i++) {
        lua_pushstring(L, table->events[i]);
        bind_append(L);
    }
    return 1;
}

static int extent(lua_State *L)
{
    const Table *table = bind_check_results(L, 1);
    lua_pushinteger(L, table->whole_size);
    lua_pushnumber(L, table->elapsed);
    lua_pushinteger(L, table->bystanders);
    return 3;
}

static int close_results(lua_State *L)
{
    table_free(bind_check_results(L, 1));
    return 0;
}

static int read_journal(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"get", get},     {"line", line},     {"suites", suites},         {"nodes", nodes},
        {"tally", tally}, {"events", events}, {"loose_ends", loose_ends}, {"extent", extent},
        {NULL, NULL},
    };
    const char *path = luaL_checkstring(L, 1);
    Table *table = bind_new(L, RESULTS, sizeof *table, methods, close_results);
    Error error;
    return table_read_journal(table, path, &error) ? 1 : bind_fail(L, &error);
}

int bind_open_results(lua_State *L)
{
    static const luaL_Reg functions[] = {{"read_journal", read_journal}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
