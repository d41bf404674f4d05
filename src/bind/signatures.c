#include "bind/bind.h"
#include "merge/signature.h"

static const char SIGNATURES[] = "outlast.Signatures";

static int classify(lua_State *L)
{
    Signature **all = luaL_checkudata(L, 1, SIGNATURES);
    size_t length;
    const char *output = luaL_checklstring(L, 3, &length), *name;
    Buffer *message = bind_buffer(L);
    Error error;
    if (!signature_classify(*all, bind_check_record(L, 2), output, length, &name, message, &error))
        return bind_fail(L, &error);
    lua_pushstring(L, name);
    return 1 + bind_return(L, message);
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
    static const luaL_Reg functions[] = {{"compile", compile}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
