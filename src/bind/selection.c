/* The loop that selects a run's tests from all that a file collected. */
#include "bind/bind.h"
#include "merge/plan.h"

#include <string.h>

/* The stack of `choose`. The rules are the fields of its second argument, in this order. */
enum { NODES = 1, RULES, TARGETS, LISTED, RERUN, REGEX, UNMASKED, SELECTED, FIRST_TARGET, USED };

static const char *const rule_names[] = {"targets", "listed", "rerun", "regex", "unmasked"};

/* Whether a target contains the test. Notes each target that does, and which of them came first. */
static bool is_targeted(lua_State *L, const char *id)
{
    if (lua_isnil(L, TARGETS))
        return true;
    lua_Integer first = LUA_MAXINTEGER;
    for (TargetWalk walk = bind_walk_targets(TARGETS, id); bind_push_next_entry(L, &walk);) {
        lua_Integer position = lua_tointeger(L, -1);
        first = position < first ? position : first;
        lua_rawseti(L, USED, position);
    }
    if (first == LUA_MAXINTEGER)
        return false;
    lua_pushinteger(L, first);
    lua_setfield(L, FIRST_TARGET, id);
    return true;
}

/* A rule that is nil has every test. */
static bool is_in(lua_State *L, int rule, const char *id)
{
    return lua_isnil(L, rule) || lua_getfield(L, rule, id) != LUA_TNIL;
}

static bool matches_regex(lua_State *L, const char *id, lua_Integer position)
{
    if (lua_isnil(L, REGEX))
        return true;
    if (lua_istable(L, UNMASKED) && lua_rawgeti(L, UNMASKED, position) == LUA_TSTRING)
        id = lua_tostring(L, -1);
    return bind_find_regex(L, REGEX, id, strlen(id)).start != SIZE_MAX;
}

static int choose(lua_State *L)
{
    luaL_checktype(L, NODES, LUA_TTABLE);
    lua_Integer shard = luaL_optinteger(L, 3, 1), shards = luaL_optinteger(L, 4, 1), elsewhere = 0;
    lua_settop(L, RULES);
    for (size_t i = 0; i < COUNT_OF(rule_names); i++)
        lua_getfield(L, RULES, rule_names[i]);
    for (int i = SELECTED; i <= USED; i++)
        lua_newtable(L);
    lua_Integer count = 0;
    for (lua_Integer i = 1; lua_rawgeti(L, NODES, i) != LUA_TNIL; i++, lua_settop(L, USED)) {
        const char *id = luaL_checkstring(L, -1);
        if (!is_targeted(L, id) || !is_in(L, LISTED, id) || !is_in(L, RERUN, id) ||
            !matches_regex(L, id, i))
            continue;
        if (plan_shard_of(id, shards) == shard) {
            lua_rawgeti(L, NODES, i);
            lua_rawseti(L, SELECTED, ++count);
        } else {
            elsewhere++;
        }
    }
    lua_settop(L, USED);
    lua_pushinteger(L, elsewhere);
    lua_insert(L, FIRST_TARGET);
    return 4;
}

static int shard_of(lua_State *L)
{
    lua_pushinteger(L, plan_shard_of(luaL_checkstring(L, 1), luaL_checkinteger(L, 2)));
    return 1;
}

int bind_open_selection(lua_State *L)
{
    static const luaL_Reg functions[] = {{"choose", choose}, {"shard_of", shard_of}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
