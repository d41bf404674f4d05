#include "merge/trials.h"

#include "bind/bind.h"

#include <string.h>

static const char TRIALS[] = "outlast.TrialTable";

static Trials *check_trials(lua_State *L)
{
    return luaL_checkudata(L, 1, TRIALS);
}

static Trial *check_trial(lua_State *L, lua_Integer number)
{
    return trials_get(check_trials(L), luaL_checkstring(L, 2), luaL_checkstring(L, 3), number);
}

static void set_record(lua_State *L, const char *name, const char *line)
{
    if (line) {
        bind_push_record(L, bind_parse_record(line));
        lua_setfield(L, -2, name);
    }
}

static void push_trial(lua_State *L, const Trial *trial)
{
    lua_createtable(L, 0, 8);
    bind_set_text(L, "arm", trial->arm);
    bind_set_text(L, "node", trial->node);
    bind_set_integer(L, "trial", trial->number);
    bind_set_flag(L, "suspect", trial->suspect);
    bind_set_flag(L, "is_over", trials_is_over(trial));
    set_record(L, "outcome", trial->outcome.line);
    set_record(L, "reached", trial->reached.line);
}

static int get(lua_State *L)
{
    push_trial(L, check_trial(L, luaL_checkinteger(L, 4)));
    return 1;
}

static int reset(lua_State *L)
{
    trials_reset(check_trial(L, luaL_checkinteger(L, 4)));
    return 0;
}

static int add(lua_State *L)
{
    trials_add(check_trials(L), bind_check_record(L, 2));
    return 0;
}

static int quarantined(lua_State *L)
{
    const Trials *trials = check_trials(L);
    lua_newtable(L);
    for (size_t i = 0; i < shlenu(trials->quarantined); i++)
        bind_set_flag(L, trials->quarantined[i].key, true);
    return 1;
}

static int is_quarantined(lua_State *L)
{
    Trials *trials = check_trials(L);
    const char *node = luaL_checkstring(L, 2);
    lua_pushboolean(L, trials->quarantined && shgeti(trials->quarantined, node) >= 0);
    return 1;
}

static int lift_quarantine(lua_State *L)
{
    Trials *trials = check_trials(L);
    shfree(trials->quarantined);
    return 0;
}

static int open_attempts(lua_State *L)
{
    const Trials *trials = check_trials(L);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(trials->all); i++) {
        const Trial *trial = &trials->all[i];
        if (!trial->start && (!trial->suspect || trials_is_over(trial)))
            continue;
        push_trial(L, trial);
        const Record *start = bind_parse_record(trial->start ? trial->start : "{}");
        WorkerId worker = record_worker_id(start);
        bind_set_text(L, "node", start->node ? start->node : trial->node);
        bind_set_text(L, "gpu", start->gpu);
        bind_set_integer(L, "open_launch", worker.launch);
        bind_set_integer(L, "open_serial", worker.serial);
        bind_set_flag(L, "is_replay", trial->is_replay);
        if (trial->start)
            bind_set_number(L, "open_since", start->time);
        bind_append(L);
    }
    return 1;
}

static int tally(lua_State *L)
{
    const Trials *trials = check_trials(L);
    const char *arm = luaL_optstring(L, 2, NULL);
    Tally counts = {0};
    for (size_t i = 0; i < arrlenu(trials->all); i++) {
        const Outcome *outcome = &trials->all[i].outcome;
        if (!outcome->line || (arm && strcmp(arm, trials->all[i].arm) != 0))
            continue;
        counts.total++;
        counts.states[outcome->state]++;
        counts.bad += record_state_is_bad(outcome->state, outcome->label);
    }
    return bind_push_tally(L, &counts);
}

static void increment(lua_State *L, int counts, const char *name)
{
    lua_getfield(L, counts, name);
    lua_pushinteger(L, lua_tointeger(L, -1) + 1);
    lua_setfield(L, counts, name);
    lua_pop(L, 1);
}

static int count(lua_State *L)
{
    enum { COUNTS = 5, MISSED, SIGNATURES }; /* places on the stack */
    lua_Integer last = luaL_checkinteger(L, 4);
    lua_settop(L, 4);
    for (int i = COUNTS; i <= SIGNATURES; i++)
        lua_newtable(L);
    for (lua_Integer number = 1; number <= last; number++) {
        const Outcome *outcome = &check_trial(L, number)->outcome;
        if (outcome->has_failed) {
            increment(L, COUNTS, "trials");
            increment(L, COUNTS, "failures");
            increment(L, SIGNATURES, outcome->label);
        } else if (!outcome->line || outcome->state == STATE_MISSED) {
            increment(L, MISSED, outcome->label ? outcome->label : "pending");
        } else {
            increment(L, COUNTS, outcome->state == STATE_SKIPPED ? "skipped" : "trials");
        }
    }
    return 3;
}

static int close_trials(lua_State *L)
{
    trials_free(check_trials(L));
    return 0;
}

static int read_journal(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"get", get},
        {"reset", reset},
        {"add", add},
        {"quarantined", quarantined},
        {"is_quarantined", is_quarantined},
        {"lift_quarantine", lift_quarantine},
        {"open_attempts", open_attempts},
        {"tally", tally},
        {"count", count},
        {NULL, NULL},
    };
    const char *path = luaL_checkstring(L, 1);
    bool hidden = lua_toboolean(L, 2);
    luaL_checktype(L, 3, LUA_TTABLE);
    Trials *trials = bind_new(L, TRIALS, sizeof *trials, methods, close_trials);
    for (lua_pushnil(L); lua_next(L, 3); lua_pop(L, 1))
        trials_set_subject(trials, luaL_checkstring(L, -2), luaL_checkstring(L, -1));
    Error error;
    Input input;
    bool ok = input_open(&input, path, INPUT_EXACT, &error) &&
              trials_read(trials, &input, hidden, &error);
    input_close(&input);
    return ok ? 1 : bind_fail(L, &error);
}

static int was_rerun(lua_State *L)
{
    lua_pushboolean(L, trials_was_rerun(bind_check_record(L, 1)));
    return 1;
}

static int has_failed(lua_State *L)
{
    lua_pushboolean(L, lua_toboolean(L, 1) && trials_has_failed(bind_check_record(L, 1)));
    return 1;
}

static int kind_of(lua_State *L)
{
    Buffer *kind = bind_buffer(L);
    trials_kind(bind_check_record(L, 1), kind);
    return bind_return(L, kind);
}

int bind_open_trials(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"read", read_journal},
        {"was_rerun", was_rerun},
        {"has_failed", has_failed},
        {"kind_of", kind_of},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
