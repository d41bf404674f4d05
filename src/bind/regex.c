#include "base/regex.h"

#include "bind/bind.h"

static const char REGEX[] = "outlast.Regex";

Match bind_find_regex(lua_State *L, int index, const char *text, size_t length)
{
    Match found;
    Error error;
    if (!regex_find(luaL_checkudata(L, index, REGEX), text, length, &found, &error))
        bind_fail(L, &error);
    return found;
}

static int find(lua_State *L)
{
    size_t length;
    const char *subject = luaL_checklstring(L, 2, &length);
    Match found = bind_find_regex(L, 1, subject, length);
    lua_pushinteger(L, (lua_Integer)found.start + 1);
    lua_pushinteger(L, (lua_Integer)found.end);
    return found.start == SIZE_MAX ? 0 : 2;
}

static int replace(lua_State *L)
{
    size_t length;
    const char *subject = luaL_checklstring(L, 2, &length), *replacement = luaL_checkstring(L, 3);
    Buffer *text = bind_buffer(L);
    buffer_add(text, subject, length);
    Error error;
    bool ok = regex_replace(luaL_checkudata(L, 1, REGEX), text, replacement, &error);
    return ok ? bind_return(L, text) : bind_fail(L, &error);
}

static int close_regex(lua_State *L)
{
    regex_free(luaL_checkudata(L, 1, REGEX));
    return 0;
}

static int compile(lua_State *L)
{
    static const luaL_Reg methods[] = {{"find", find}, {"replace", replace}, {NULL, NULL}};
    size_t length;
    const char *pattern = luaL_checklstring(L, 1, &length);
    Regex *regex = bind_new(L, REGEX, sizeof *regex, methods, close_regex);
    Error error;
    return regex_compile(regex, pattern, length, &error) ? 1 : bind_fail(L, &error);
}

int bind_open_regex(lua_State *L)
{
    static const luaL_Reg functions[] = {{"compile", compile}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
