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

static void classify(void *context, Record *failure, const Buffer *output, size_t printed)
{
    LuaHooks *lua = context;
    lua_State *L = begin_call(lua, "classify");
    bind_push_record(L, failure);
    lua_pushlstring(L, buffer_text(output), printed);
    lua_pushlstring(L, buffer_text(output) + printed, output->length - printed);
    if (!finish_call(lua, 3, 1))
        return;
    Record labels = *bind_check_record(L, lua_gettop(L));
    labels.exit_status = failure->exit_status;
    result_set_failure(&lua->labels, &labels);
    result_stamp_failure(&lua->labels, failure);
    lua_pop(L, 1);
}

static void push_conditions(lua_State *L, Conditions conditions)
{
    lua_createtable(L, 0, 8);
    bind_set_number(L, "started_at", conditions.started_at);
    bind_set_number(L, "began", conditions.began);
    bind_set_flag(L, "wedged", conditions.wedged);
    bind_set_flag(L, "stuck_before", conditions.stuck_before);
    bind_set_flag(L, "stuck_too", conditions.stuck_too);
    bind_set_flag(L, "shared", conditions.shared);
    bind_set_flag(L, "overlapped", conditions.overlapped);
    bind_set_flag(L, "standbys", conditions.standbys);
}

static bool needs_check(void *context, const Record *record, Conditions conditions)
{
    lua_State *L = begin_call(context, "needs_check");
    bind_push_record(L, record);
    push_conditions(L, conditions);
    if (!finish_call(context, 2, 1))
        return false;
    bool must_check = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return must_check;
}

static void on_pending_attempt(void *context, const Record *attempt, Conditions conditions)
{
    lua_State *L = begin_call(context, "on_pending_attempt");
    bind_push_record(L, attempt);
    push_conditions(L, conditions);
    finish_call(context, 2, 0);
}

static Need need(void *context, const Record *skip)
{
    LuaHooks *lua = context;
    lua_State *L = begin_call(lua, "gpus_needed");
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
        .freshness = strcmp(needs, "no-standbys") == 0 ? FRESH_NO_STANDBYS
                     : strcmp(needs, "new") == 0       ? FRESH_NEW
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

static const char *on_kernel_log(void *context, const KernelLine *line)
{
    LuaHooks *lua = context;
    lua_State *L = begin_call(lua, "on_kernel_log");
    lua_pushstring(L, line->text);
    lua_pushinteger(L, line->level);
    return finish_call(lua, 2, 1) ? pop_text(L, &lua->pci) : NULL;
}

static void on_helper_exit(void *context, const HelperExit *helper)
{
    lua_State *L = begin_call(context, "on_helper_exit");
    lua_newtable(L);
    bind_set_integer(L, "number", helper->number);
    bind_set_number(L, "seconds", helper->seconds);
    if (helper->exit_status.present)
        bind_set_integer(L, "exit_status", helper->exit_status.value);
    bind_set_text(L, "signal", helper->signal);
    bind_set_flag(L, "timed_out", helper->timed_out);
    bind_set_flag(L, "cancelled", helper->cancelled);
    bind_set_flag(L, "hit_shortage", helper->hit_shortage);
    if (helper->keeper)
        bind_set_integer(L, "keeper", helper->keeper);
    bind_set_text(L, "report", buffer_text(helper->report));
    lua_pushlstring(L, buffer_text(helper->output), helper->output->length);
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
        bind_set_text(L, "arm", activities[i].arm);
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
        .needs_check = needs_check,
        .on_pending_attempt = on_pending_attempt,
        .need = need,
        .decide = decide,
        .recorded = recorded,
        .listed = listed,
        .on_kernel_log = on_kernel_log,
        .on_helper_exit = on_helper_exit,
        .tick = tick,
    };
}

void hooks_free(LuaHooks *lua)
{
    result_free(&lua->labels);
    free(lua->pci);
    free(lua->no_gpu);
}
