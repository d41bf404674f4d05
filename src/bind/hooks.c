#include "bind/hooks.h"

#include <string.h>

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

static const char *pop_text(lua_State *L, char **kept)
{
    memory_assign(kept, lua_tostring(L, -1));
    lua_pop(L, 1);
    return *kept;
}

static void classify(void *context, Record *failure, const Buffer *output)
{
    LuaHooks *lua = context;
    lua_State *L = begin_call(lua, "classify");
    bind_push_record(L, failure);
    lua_pushlstring(L, buffer_text(output), output->length);
    if (!finish_call(lua, 2, 4))
        return;
    failure->link = pop_text(L, &lua->link);
    failure->known = pop_text(L, &lua->known);
    failure->message = pop_text(L, &lua->message);
    failure->signature = pop_text(L, &lua->signature);
}

static void push_circumstances(lua_State *L, Circumstances circumstances)
{
    lua_createtable(L, 0, 8);
    bind_set_number(L, "born", circumstances.born);
    bind_set_number(L, "began", circumstances.began);
    bind_set_flag(L, "wedged", circumstances.wedged);
    bind_set_flag(L, "stuck_before", circumstances.stuck_before);
    bind_set_flag(L, "stuck_too", circumstances.stuck_too);
    bind_set_flag(L, "shared", circumstances.shared);
    bind_set_flag(L, "crowded", circumstances.crowded);
    bind_set_flag(L, "standbys", circumstances.standbys);
}

static bool doubt(void *context, const Record *record, Circumstances circumstances)
{
    lua_State *L = begin_call(context, "doubt");
    bind_push_record(L, record);
    push_circumstances(L, circumstances);
    if (!finish_call(context, 2, 1))
        return false;
    bool doubted = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return doubted;
}

static void hear(void *context, const Record *attempt, Circumstances circumstances)
{
    lua_State *L = begin_call(context, "hear");
    bind_push_record(L, attempt);
    push_circumstances(L, circumstances);
    finish_call(context, 2, 0);
}

static Need need(void *context, const Record *skip)
{
    LuaHooks *lua = context;
    lua_State *L = begin_call(lua, "need");
    bind_push_record(L, skip);
    if (!finish_call(lua, 1, 2))
        return (Need){0};
    Need answer = {.no_gpu = pop_text(L, &lua->no_gpu)};
    answer.gpus = (size_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return answer;
}

static Decision decide(void *context, const Record *attempt)
{
    lua_State *L = begin_call(context, "decide");
    bind_push_record(L, attempt);
    if (!finish_call(context, 1, 3))
        return (Decision){0};
    const char *needs = lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
    Decision decision = {
        .retry = lua_toboolean(L, -3),
        .keep_worker = lua_toboolean(L, -2),
        .freshness = strcmp(needs, "solitary") == 0 ? FRESH_SOLITARY
                     : strcmp(needs, "new") == 0    ? FRESH_NEW
                                                    : FRESH_UNUSED,
    };
    lua_pop(L, 3);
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

static const char *overhear(void *context, const KernelLine *line)
{
    LuaHooks *lua = context;
    lua_State *L = begin_call(lua, "overhear");
    lua_pushstring(L, line->text);
    lua_pushinteger(L, line->level);
    return finish_call(lua, 2, 1) ? pop_text(L, &lua->pci) : NULL;
}

static void returned(void *context, const Returned *errand)
{
    lua_State *L = begin_call(context, "returned");
    lua_newtable(L);
    bind_set_integer(L, "number", errand->number);
    bind_set_number(L, "seconds", errand->seconds);
    if (errand->exit_status.present)
        bind_set_integer(L, "exit_status", errand->exit_status.value);
    bind_set_text(L, "signal", errand->signal);
    bind_set_flag(L, "overdue", errand->overdue);
    bind_set_flag(L, "cancelled", errand->cancelled);
    bind_set_flag(L, "starved", errand->starved);
    if (errand->keeper)
        bind_set_integer(L, "keeper", errand->keeper);
    bind_set_text(L, "report", buffer_text(errand->report));
    lua_pushlstring(L, buffer_text(errand->output), errand->output->length);
    lua_setfield(L, -2, "output");
    finish_call(context, 1, 0);
}

static void tick(void *context, const Activity *activities)
{
    lua_State *L = begin_call(context, "tick");
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(activities); i++) {
        lua_newtable(L);
        bind_set_text(L, "suite", activities[i].suite);
        bind_set_text(L, "node", activities[i].node);
        bind_set_text(L, "gpu", activities[i].gpu);
        bind_set_text(L, "doing", activities[i].doing);
        bind_set_flag(L, "starting", activities[i].starting);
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
        .doubt = doubt,
        .hear = hear,
        .need = need,
        .decide = decide,
        .recorded = recorded,
        .listed = listed,
        .overhear = overhear,
        .returned = returned,
        .tick = tick,
    };
}

void hooks_free(LuaHooks *lua)
{
    free(lua->signature);
    free(lua->message);
    free(lua->known);
    free(lua->link);
    free(lua->pci);
    free(lua->no_gpu);
}
