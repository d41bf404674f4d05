#include "bind/bind.h"
#include "merge/signature.h"

static const char SIGNATURES[] = "outlast.Signatures";

/* The cause is found again from the final message, since that is all that a reader will have. */
static int classify(lua_State *L)
{
    Signature **all = luaL_checkudata(L, 1, SIGNATURES);
    View printed, notes;
    printed.at = luaL_checklstring(L, 3, &printed.length);
    notes.at = luaL_optlstring(L, 4, "", &notes.length);
    const CauseRule *rules = bind_check_cause_rules(L, 5);
    Buffer *output = bind_buffer(L), *message = bind_buffer(L);
    view_add(output, printed);
    view_add(output, notes);
    Record failure = *bind_check_record(L, 2);
    failure.cause_id = NULL;
    Cause cause = {0};
    cause_find(&cause, &failure, view_of_buffer(output), NULL);
    failure.signal =
        failure.signal || !cause.signal[0] ? failure.signal : memory_intern(cause.signal);
    Error error;
    const char *name;
    bool ok = signature_classify(*all, &failure, &cause, printed, &name, message, &error);
    if (ok) {
        failure.signature = name;
        failure.message = buffer_text(message);
        cause_find(&cause, &failure, view_of_buffer(output), rules);
        lua_newtable(L);
        bind_set_text(L, "signal", failure.signal);
        bind_set_text(L, "signature", failure.signature);
        bind_set_text(L, "message", failure.message);
        bind_set_cause(L, &cause);
    }
    cause_free(&cause);
    return ok ? 1 : bind_fail(L, &error);
}

static int normalise(lua_State *L)
{
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    Buffer *line = bind_buffer(L);
    Error error;
    return signature_normalise(text, length, line, &error) ? bind_return(L, line)
                                                           : bind_fail(L, &error);
}

static int close_signatures(lua_State *L)
{
    Signature **all = luaL_checkudata(L, 1, SIGNATURES);
    signature_free_all(*all);
    *all = NULL;
    return 0;
}

/* Takes the pattern off the top of the stack. */
static void add_pattern(lua_State *L, Signature *signature)
{
    size_t length;
    const char *pattern = luaL_checklstring(L, -1, &length);
    Regex regex = {0};
    Error error;
    if (!regex_compile(&regex, pattern, length, &error))
        bind_fail(L, &error);
    arrput(signature->patterns, regex);
    lua_pop(L, 1);
}

static int compile(lua_State *L)
{
    enum { DEFINITIONS = 1, NAME = 3, DEFINITION }; /* places on the stack */
    static const luaL_Reg methods[] = {{"classify", classify}, {NULL, NULL}};
    luaL_checktype(L, DEFINITIONS, LUA_TTABLE);
    lua_settop(L, DEFINITIONS);
    Signature **all = bind_new(L, SIGNATURES, sizeof(Signature *), methods, close_signatures);
    for (lua_pushnil(L); lua_next(L, DEFINITIONS); lua_settop(L, NAME)) {
        arrput(*all, ((Signature){.name = memory_copy(luaL_checkstring(L, NAME))}));
        Signature *signature = &arrlast(*all);
        if (!lua_istable(L, DEFINITION)) {
            add_pattern(L, signature);
            continue;
        }
        for (lua_Integer i = 1; lua_geti(L, DEFINITION, i) != LUA_TNIL; i++)
            add_pattern(L, signature);
        lua_getfield(L, DEFINITION, "signal");
        signature->signal = memory_copy(lua_tostring(L, -1));
        lua_getfield(L, DEFINITION, "priority");
        signature->priority = lua_tonumber(L, -1);
    }
    return 1;
}

int bind_open_signatures(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"compile", compile}, {"normalise", normalise}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
