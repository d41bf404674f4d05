#include "base/memory.h"
#include "bind/bind.h"
#include "stats/contrast.h"

/* Reads the table on top of the stack, and pops it. */
static Sample pop_sample(lua_State *L)
{
    luaL_checktype(L, -1, LUA_TTABLE);
    lua_getfield(L, -1, "failures");
    lua_getfield(L, -2, "trials");
    Sample sample = {luaL_checkinteger(L, -2), luaL_checkinteger(L, -1)};
    luaL_argcheck(L, sample.failures >= 0 && sample.failures <= sample.trials, 1,
                  "failures must be from 0 to the number of trials");
    lua_pop(L, 3);
    return sample;
}

static int push_pair(lua_State *L, double first, double second)
{
    lua_pushnumber(L, first);
    lua_pushnumber(L, second);
    return 2;
}

static int interval(lua_State *L)
{
    double alpha = luaL_checknumber(L, 2);
    lua_pushvalue(L, 1);
    Interval found = rate_interval(pop_sample(L), alpha);
    return push_pair(L, found.low, found.high);
}

static int free_strata(lua_State *L)
{
    Stratum **strata = lua_touserdata(L, 1);
    arrfree(*strata);
    return 0;
}

static int tails(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    Stratum **strata = bind_new(L, "outlast.Strata", sizeof(Stratum *), NULL, free_strata);
    lua_toclose(L, -1);
    for (lua_Integer i = 1; lua_geti(L, 1, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        Stratum stratum;
        lua_getfield(L, -1, "baseline");
        stratum.baseline = pop_sample(L);
        lua_getfield(L, -1, "arm");
        stratum.arm = pop_sample(L);
        arrput(*strata, stratum);
    }
    Tails found = contrast_tails(*strata);
    return push_pair(L, found.as_few, found.as_many);
}

static int trials_needed(lua_State *L)
{
    lua_pushnumber(L, rate_trials_needed(luaL_checknumber(L, 1), luaL_checknumber(L, 2),
                                         luaL_checknumber(L, 3), luaL_checknumber(L, 4)));
    return 1;
}

int bind_open_stats(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"interval", interval},
        {"tails", tails},
        {"trials_needed", trials_needed},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
