/* A list of results that stay in their C table. Lua reads it like any list, but only the results
 * that it accesses are converted. JSON is written directly from it. */
#include "bind/bind.h"
#include "merge/parameters.h"
#include "merge/query.h"

#include <string.h>

static const char LIST[] = "outlast.ResultList";

typedef struct List {
    Node **nodes; /* an array */
    Table *table;
} List;

Table *bind_check_results(lua_State *L, int index)
{
    return luaL_checkudata(L, index, BIND_TABLE);
}

Node **bind_check_list(lua_State *L, int index)
{
    const List *list = luaL_checkudata(L, index, LIST);
    luaL_argcheck(L, !list->nodes || list->table->suites, index, "its results have been closed");
    return list->nodes;
}

Node ***bind_push_sublist(lua_State *L)
{
    lua_getiuservalue(L, 1, 1);
    Node ***nodes = bind_push_list(L, lua_gettop(L));
    lua_remove(L, -2);
    return nodes;
}

int bind_push_result(lua_State *L, const Node *node)
{
    Record result = table_result(node);
    bind_push_record(L, &result);
    return 1;
}

bool bind_encode_list(lua_State *L, Json *json)
{
    if (!luaL_testudata(L, -1, LIST))
        return false;
    Node **nodes = bind_check_list(L, -1);
    yajl_gen_array_open(json->generator);
    Buffer line = {0}; /* one line for each result, as in a journal */
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        nodes_prefetch_ahead(nodes, i);
        Record result = table_result(nodes[i]);
        buffer_clear(&line);
        record_write(&result, &line);
        yajl_gen_number(json->generator, line.data,
                        line.length - 1); /* copies the text unchanged */
    }
    buffer_free(&line);
    yajl_gen_array_close(json->generator);
    return true;
}

static int length(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    lua_pushinteger(L, arrlen(nodes));
    return 1;
}

static int element(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    if (lua_type(L, 2) == LUA_TSTRING)
        return luaL_getmetafield(L, 1, lua_tostring(L, 2)) != LUA_TNIL;
    lua_Integer index = lua_tointeger(L, 2);
    return index >= 1 && index <= arrlen(nodes) ? bind_push_result(L, nodes[index - 1]) : 0;
}

static int ids(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    lua_Integer most = luaL_optinteger(L, 2, arrlen(nodes));
    lua_newtable(L);
    for (lua_Integer i = 0; i < arrlen(nodes) && i < most; i++) {
        lua_pushstring(L, nodes[i]->id);
        bind_append(L);
    }
    return 1;
}

static int only(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    Kind kind = luaL_checkoption(L, 2, NULL, query_kinds);
    query_filter(nodes, kind, bind_push_sublist(L));
    return 1;
}

static int sorted(lua_State *L)
{
    static const char *const orders[] = {
        [ORDER_ATTEMPTS] = "attempts", [ORDER_EASE] = "ease", NULL};
    Node **nodes = bind_check_list(L, 1);
    Order order = luaL_checkoption(L, 2, NULL, orders);
    query_sort(nodes, order, bind_push_sublist(L));
    return 1;
}

static int groups(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    Group *found = query_groups(nodes, luaL_checkoption(L, 2, NULL, query_keys));
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(found); i++) {
        lua_newtable(L);
        bind_set_text(L, "key", found[i].key[0] ? found[i].key : NULL);
        *bind_push_sublist(L) = found[i].nodes;
        found[i].nodes = NULL;
        lua_setfield(L, -2, "results");
        bind_append(L);
    }
    query_free_groups(found);
    return 1;
}

int bind_push_tally(lua_State *L, const Tally *counts)
{
    lua_newtable(L);
    for (State state = STATE_PASSED; state < STATE_COUNT; state++)
        bind_set_integer(L, record_state_name(state), counts->states[state]);
    bind_set_integer(L, "total", counts->total);
    bind_set_integer(L, "flaky", counts->flaky);
    bind_set_integer(L, "bad", counts->bad);
    bind_set_integer(L, "pending", counts->pending);
    bind_set_integer(L, "restarts", counts->restarts);
    bind_set_integer(L, "recovered", counts->recovered);
    bind_set_number(L, "seconds", counts->seconds);
    if (counts->began > 0)
        bind_set_number(L, "began", counts->began);
    return 1;
}

static int tally(lua_State *L)
{
    Tally counts = {0};
    tally_add(&counts, bind_check_list(L, 1));
    return bind_push_tally(L, &counts);
}

static int matching(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    const char *wanted = luaL_checkstring(L, 2);
    Node ***picked = bind_push_sublist(L);
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        nodes_prefetch_ahead(nodes, i);
        Record result = result_record(&nodes[i]->result, nodes[i]->id);
        if (query_matches(&result, wanted))
            arrput(*picked, nodes[i]);
    }
    return 1;
}

static int filter_words(lua_State *L)
{
    Position *words = query_words(bind_check_list(L, 1));
    lua_newtable(L);
    for (size_t i = 0; i < shlenu(words); i++) {
        lua_pushstring(L, words[i].key);
        bind_append(L);
    }
    shfree(words);
    return 1;
}

static int shared_words(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    char **words = parameters_shared(((List *)lua_touserdata(L, 1))->table, nodes);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(words); i++) {
        lua_pushstring(L, words[i]);
        bind_append(L);
    }
    memory_free_strings(words);
    return 1;
}

static int named(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    const char *id = luaL_checkstring(L, 2);
    Node ***found = bind_push_sublist(L);
    for (size_t i = 0; i < arrlenu(nodes); i++)
        if (strcmp(nodes[i]->id, id) == 0)
            arrput(*found, nodes[i]);
    return 1;
}

static int neighbours(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    Table *table = ((List *)lua_touserdata(L, 1))->table;
    Neighbour *found = nodes ? parameters_neighbours(table, nodes[0]) : NULL;
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(found); i++) {
        lua_newtable(L);
        bind_set_text(L, "node", found[i].node->id);
        lua_pushlstring(L, found[i].word, found[i].length);
        lua_setfield(L, -2, "word");
        bind_append(L);
    }
    arrfree(found);
    return 1;
}

static int provenance(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    Origin **origins = ((const List *)lua_touserdata(L, 1))->table->origins.all;
    long *counts = memory_zeroed((arrlenu(origins) + 1) * sizeof *counts);
    tally_verdicts_by_origin(nodes, counts);
    lua_newtable(L);
    for (size_t i = 0; i <= arrlenu(origins); i++) {
        if (counts[i] == 0)
            continue;
        Origin origin = i > 0 ? *origins[i - 1] : (Origin){0};
        lua_newtable(L);
        bind_set_text(L, "source", origin.source);
        bind_set_text(L, "architecture", origin.architecture);
        bind_set_text(L, "hip", origin.hip);
        bind_set_text(L, "framework", origin.framework);
        bind_set_integer(L, "verdicts", counts[i]);
        bind_append(L);
    }
    free(counts);
    return 1;
}

static int close_list(lua_State *L)
{
    List *list = luaL_checkudata(L, 1, LIST);
    arrfree(list->nodes);
    return 0;
}

Node ***bind_push_list(lua_State *L, int results)
{
    static const luaL_Reg methods[] = {
        {"__len", length},
        {"__index", element},
        {"ids", ids},
        {"only", only},
        {"matching", matching},
        {"filter_words", filter_words},
        {"shared_words", shared_words},
        {"groups", groups},
        {"tally", tally},
        {"provenance", provenance},
        {"sorted", sorted},
        {"named", named},
        {"neighbours", neighbours},
        {NULL, NULL},
    };
    List *list = bind_new(L, LIST, sizeof *list, methods, close_list);
    list->table = lua_touserdata(L, results);
    lua_pushvalue(L, results);
    lua_setiuservalue(L, -2, 1);
    return &list->nodes;
}
