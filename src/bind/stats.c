#include "base/memory.h"
#include "bind/bind.h"
#include "stats/contrast.h"
#include "stats/design.h"
#include "stats/first_bad.h"
#include "stats/slowdown.h"

#include <math.h>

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

static int passes_needed(lua_State *L)
{
    double alpha = luaL_checknumber(L, 2);
    lua_Integer most = luaL_checkinteger(L, 3);
    lua_pushvalue(L, 1);
    lua_pushinteger(L, contrast_passes_needed(pop_sample(L), alpha, most));
    return 1;
}

/* The caller frees its array of nodes. Their strings belong to the list at index 1. */
static Design check_design(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    Design design = {.seed = luaL_checkinteger(L, 2)};
    for (lua_Integer i = 1; lua_rawgeti(L, 1, i) == LUA_TSTRING; i++, lua_pop(L, 1))
        arrput(design.nodes, lua_tostring(L, -1));
    return design;
}

static size_t check_count(lua_State *L, int index)
{
    lua_Integer count = luaL_checkinteger(L, index);
    return count > 0 ? (size_t)count : 0;
}

static int sample(lua_State *L)
{
    size_t most = lua_isnoneornil(L, 3) ? SIZE_MAX : check_count(L, 3);
    Design design = check_design(L);
    size_t *drawn = design_sample(&design, most);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(drawn); i++) {
        lua_rawgeti(L, 1, (lua_Integer)drawn[i] + 1);
        bind_append(L);
    }
    arrfree(drawn);
    arrfree(design.nodes);
    return 1;
}

static int turns(lua_State *L)
{
    size_t arms = check_count(L, 3), trials = check_count(L, 4), gpus = check_count(L, 5);
    luaL_argcheck(L, gpus > 0, 5, "there must be a device");
    Design design = check_design(L);
    design.arms = arms, design.trials = trials, design.gpus = gpus;
    Turn *all = design_turns(&design);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(all); i++) {
        lua_createtable(L, 0, 4);
        lua_rawgeti(L, 1, (lua_Integer)all[i].node + 1);
        lua_setfield(L, -2, "node");
        bind_set_integer(L, "arm", (lua_Integer)all[i].arm + 1);
        bind_set_integer(L, "trial", (lua_Integer)all[i].trial + 1);
        bind_set_integer(L, "gpu", (lua_Integer)all[i].gpu + 1);
        bind_append(L);
    }
    arrfree(all);
    arrfree(design.nodes);
    return 1;
}

static int free_builds(lua_State *L)
{
    Build **builds = lua_touserdata(L, 1);
    arrfree(*builds);
    return 0;
}

static int first_bad(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    Costs costs = {luaL_checknumber(L, 2), luaL_checknumber(L, 3),
                   (size_t)luaL_optinteger(L, 4, 0) - 1};
    Build **builds = bind_new(L, "outlast.Builds", sizeof(Build *), NULL, free_builds);
    lua_toclose(L, -1);
    bool has_failure = false;
    for (lua_Integer i = 1; lua_geti(L, 1, i) != LUA_TNIL; i++) {
        Build build = {.is_passed_over = bind_flag_field(L, -1, "passed_over")};
        lua_pop(L, 1);
        build.sample = pop_sample(L);
        has_failure = has_failure || build.sample.failures > 0;
        arrput(*builds, build);
    }
    luaL_argcheck(L, has_failure, 1, "no build has failed");
    Belief belief = first_bad_weigh(*builds, costs);
    lua_newtable(L);
    bind_set_integer(L, "first", (lua_Integer)belief.first + 1);
    bind_set_integer(L, "oldest_failed", (lua_Integer)belief.oldest_failed + 1);
    bind_set_integer(L, "next", (lua_Integer)belief.next + 1);
    bind_set_number(L, "confidence", belief.confidence);
    return 1;
}

static int slowdown(lua_State *L)
{
    float values[SLOWDOWN_MAX_VALUES];
    size_t count = (size_t)luaL_len(L, 1);
    luaL_argcheck(L, count <= SLOWDOWN_MAX_VALUES, 1, "it is too long");
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_geti(L, 1, (lua_Integer)i + 1);
        values[i] = log2f((float)luaL_checknumber(L, -1));
    }
    Slowdown found = slowdown_find(values, count, 0);
    lua_pushinteger(L, (lua_Integer)found.since + 1);
    lua_pushnumber(L, exp2f(found.after - found.before));
    return found.since > 0 ? 2 : 0;
}

int bind_open_stats(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"interval", interval},   {"tails", tails},       {"trials_needed", trials_needed},
        {"sample", sample},       {"turns", turns},       {"passes_needed", passes_needed},
        {"first_bad", first_bad}, {"slowdown", slowdown}, {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
