/* The loops over a file's tests with which a launch is planned. */
#include "merge/plan.h"

#include "bind/bind.h"

#include <string.h>

TargetWalk bind_walk_targets(int entries, const char *id)
{
    return (TargetWalk){entries, id, (ptrdiff_t)strlen(id)};
}

bool bind_push_next_entry(lua_State *L, TargetWalk *walk)
{
    while (walk->length >= 0) {
        size_t length = (size_t)walk->length;
        walk->length = plan_widen(walk->id, length);
        for (size_t slash = 0; slash <= 1; slash++) { /* a folder may be written with one */
            lua_pushlstring(L, walk->id, length);
            lua_pushlstring(L, "/", slash);
            lua_concat(L, 2);
            if (lua_rawget(L, walk->entries) != LUA_TNIL && lua_toboolean(L, -1))
                return true;
            lua_pop(L, 1);
        }
    }
    return false;
}

static bool is_empty(lua_State *L, int table)
{
    lua_pushnil(L);
    if (!lua_next(L, table))
        return true;
    lua_pop(L, 2);
    return false;
}

/* Pushes the value that the table at `entries` has for the narrowest target of a test, or nil. */
static void push_entry(lua_State *L, int entries, const char *id)
{
    TargetWalk walk = bind_walk_targets(entries, id);
    if (is_empty(L, entries) || !bind_push_next_entry(L, &walk))
        lua_pushnil(L);
}

static int find(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    push_entry(L, 1, luaL_checkstring(L, 2));
    return 1;
}

static int find_all(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    TargetWalk walk = bind_walk_targets(1, luaL_checkstring(L, 2));
    lua_newtable(L);
    while (bind_push_next_entry(L, &walk))
        bind_append(L);
    return 1;
}

/* The test at `index` in a list of results or of IDs, or NULL after the last. */
static const char *id_at(lua_State *L, int tests, size_t index)
{
    if (!lua_istable(L, tests)) {
        Node **nodes = bind_check_list(L, tests);
        return index < arrlenu(nodes) ? nodes[index]->id : NULL;
    }
    lua_rawgeti(L, tests, (lua_Integer)index + 1);
    return lua_tostring(L, -1);
}

static int members(lua_State *L)
{
    enum { TESTS = 1, TARGETS };
    luaL_checktype(L, TARGETS, LUA_TTABLE);
    bool is_first_enough = lua_toboolean(L, 3);
    lua_settop(L, TARGETS);
    const char *id;
    for (size_t i = 0; (id = id_at(L, TESTS, i)); i++, lua_settop(L, TARGETS)) {
        for (TargetWalk walk = bind_walk_targets(TARGETS, id); bind_push_next_entry(L, &walk);) {
            if (!is_first_enough || lua_rawlen(L, -1) == 0) {
                lua_pushstring(L, id);
                bind_append(L);
            }
            lua_pop(L, 1);
        }
    }
    return 0;
}

static int widen(lua_State *L)
{
    size_t length;
    const char *target = luaL_checklstring(L, 1, &length);
    ptrdiff_t wider = plan_widen(target, length);
    if (wider >= 0)
        lua_pushlstring(L, target, (size_t)wider);
    return wider >= 0;
}

static int parent(lua_State *L)
{
    const char *id = luaL_checkstring(L, 1);
    ptrdiff_t length = plan_parent(id);
    if (length < 0)
        return 0;
    lua_pushlstring(L, id, (size_t)length);
    lua_pushstring(L, id + length + strlen("::"));
    return 2;
}

static int sort(lua_State *L)
{
    enum { TESTS = 1, IS_SURVEYED, EXCLUDED, LIFTS_QUARANTINE, RUNNABLE, CHANGES };
    Node **nodes = bind_check_list(L, TESTS);
    lua_settop(L, LIFTS_QUARANTINE);
    bool has_excluded = !is_empty(L, EXCLUDED);
    Node ***runnable = bind_push_sublist(L);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(nodes); i++, lua_settop(L, CHANGES)) {
        PlanFacts facts = {.is_planned = nodes[i]->planned && lua_toboolean(L, IS_SURVEYED),
                           .lifts_quarantine = lua_toboolean(L, LIFTS_QUARANTINE)};
        if (facts.is_planned && has_excluded &&
            lua_getfield(L, EXCLUDED, nodes[i]->id) == LUA_TTABLE) {
            lua_getfield(L, -1, "reason");
            facts.exclusion = lua_tostring(L, -1);
        }
        PlanStep step = plan_step(nodes[i], facts);
        if (step.runs)
            arrput(*runnable, nodes[i]);
        if (step.new_reason || step.keeps_failure) {
            lua_pushvalue(L, CHANGES);
            lua_newtable(L);
            bind_set_text(L, "node", nodes[i]->id);
            bind_set_text(L, "reason", step.new_reason);
            bind_append(L);
        }
    }
    return 2;
}

/* The stack of `split`. Each from SERIAL to ORDERED is a table by target. */
enum { SPLIT_TESTS = 1, SUSPECTS, VARIANTS, SERIAL, ISOLATED, MULTI_GPU, ORDERED, BY_KEY, GROUPS };

/* Pushes a text that is the same for tests that can share a process. */
static void push_group_key(lua_State *L, const char *id)
{
    const char *bracket = strrchr(id, '['), *variant = "";
    if (bracket && bracket[1] && lua_istable(L, VARIANTS)) {
        lua_pushlstring(L, bracket + 1, strlen(bracket) - 2);
        variant = lua_rawget(L, VARIANTS) != LUA_TNIL ? bracket : "";
    }
    bool is_suspect = !is_empty(L, SUSPECTS) && lua_getfield(L, SUSPECTS, id) != LUA_TNIL;
    for (int entries = SERIAL; entries <= ORDERED; entries++)
        push_entry(L, entries, id);
    lua_pushfstring(L, "%d %d %d %s %d %s", is_suspect, lua_isnil(L, -4), lua_isnil(L, -3),
                    lua_isnil(L, -2) ? "1" : lua_tostring(L, -2), (int)lua_tointeger(L, -1),
                    variant);
}

static int split(lua_State *L)
{
    Node **nodes = bind_check_list(L, SPLIT_TESTS);
    bool may_differ = !is_empty(L, SUSPECTS) || lua_istable(L, VARIANTS);
    for (int index = SERIAL; index <= ORDERED; index++) {
        luaL_checktype(L, index, LUA_TTABLE);
        may_differ = may_differ || !is_empty(L, index);
    }
    lua_settop(L, ORDERED);
    lua_newtable(L);
    lua_newtable(L);
    if (!may_differ && nodes) {
        lua_pushvalue(L, SPLIT_TESTS);
        bind_append(L);
        return 1;
    }
    for (size_t i = 0; i < arrlenu(nodes); i++, lua_settop(L, GROUPS)) {
        push_group_key(L, nodes[i]->id);
        const char *key = lua_tostring(L, -1);
        lua_getfield(L, BY_KEY, key);
        Node ***group = lua_touserdata(L, -1);
        if (!group) {
            lua_pushvalue(L, GROUPS);
            group = bind_push_sublist(L);
            bind_append(L);
            lua_pushlightuserdata(L, group);
            lua_setfield(L, BY_KEY, key);
        }
        arrput(*group, nodes[i]);
    }
    return 1;
}

static int sum(lua_State *L)
{
    Node **nodes = bind_check_list(L, 1);
    double total = 0;
    lua_Integer found = 0;
    for (size_t i = 0; i < arrlenu(nodes); i++, lua_pop(L, 1)) {
        found += lua_getfield(L, 2, nodes[i]->id) != LUA_TNIL;
        total += lua_tonumber(L, -1);
    }
    lua_pushnumber(L, total);
    lua_pushinteger(L, found);
    return 2;
}

int bind_open_plan(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"find", find},       {"find_all", find_all}, {"widen", widen},
        {"sort", sort},       {"split", split},       {"sum", sum},
        {"members", members}, {"parent", parent},     {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
