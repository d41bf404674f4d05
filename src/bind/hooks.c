#include "bind/hooks.h"

static lua_State *begin_call(const LuaHooks *lua, const char *name)
{
    lua_getfield(lua->L, lua->functions, name);
    return lua->L;
}

/* Leaves `results` values on the stack if it succeeds, and none if not. */
static bool finish_call(const LuaHooks *lua, int arguments, int results)
{
    if (lua_pcall(lua->L, arguments, results, 0) == LUA_OK)
        return true;
    if (lua_isnil(lua->L, lua->failure))
        lua_copy(lua->L, -1, lua->failure);
    lua_pop(lua->L, 1);
    supervisor_stop(lua->supervisor);
    return false;
}

static void classify(void *context, Record *failure, const Buffer *output)
{
    LuaHooks *lua = context;
    lua_State *L = begin_call(lua, "classify");
    bind_push_record(L, failure);
    lua_pushlstring(L, buffer_text(output), output->length);
    if (!finish_call(lua, 2, 2))
        return;
    memory_assign(&lua->signature, lua_tostring(L, -2));
    memory_assign(&lua->message, lua_tostring(L, -1));
    lua_pop(L, 2);
    failure->signature = lua->signature;
    failure->message = lua->message;
}

static Decision decide(void *context, const Record *attempt)
{
    lua_State *L = begin_call(context, "decide");
    bind_push_record(L, attempt);
    if (!finish_call(context, 1, 2))
        return (Decision){0};
    Decision decision = {.retry = lua_toboolean(L, -2), .keep_worker = lua_toboolean(L, -1)};
    lua_pop(L, 2);
    return decision;
}

static void recorded(void *context, const Record *record)
{
    bind_push_record(begin_call(context, "recorded"), record);
    finish_call(context, 1, 0);
}

static void listed(void *context, const Record *listing)
{
    lua_State *L = begin_call(context, "listed");
    bind_push_record(L, listing);
    lua_pushstring(L, listing->line);
    finish_call(context, 2, 0);
}

static void tick(void *context, const Activity *activities)
{
    lua_State *L = begin_call(context, "tick");
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(activities); i++) {
        lua_newtable(L);
        bind_set_text(L, "suite", activities[i].suite);
        bind_set_text(L, "node", activities[i].node);
        bind_set_text(L, "doing", activities[i].doing);
        bind_set_number(L, "seconds", activities[i].seconds);
        bind_append(L);
    }
    finish_call(context, 1, 0);
}

Hooks hooks_of(LuaHooks *lua)
{
    return (Hooks){
        .context = lua,
        .classify = classify,
        .decide = decide,
        .recorded = recorded,
        .listed = listed,
        .tick = tick,
    };
}

void hooks_free(LuaHooks *lua)
{
    free(lua->signature);
    free(lua->message);
}
