#include "bind/bind.h"

#include <string.h>

static const char MASK[] = "outlast.Mask";

Mask *bind_check_mask(lua_State *L, int index)
{
    return luaL_checkudata(L, index, MASK);
}

static int apply(lua_State *L)
{
    const Mask *mask = bind_check_mask(L, 1);
    size_t length;
    const char *text = luaL_checklstring(L, 2, &length);
    luaL_Buffer out;
    char *copy = memcpy(luaL_buffinitsize(L, &out, length), text, length);
    Error error;
    if (!mask_apply(mask, text, copy, length, &error))
        return bind_fail(L, &error);
    luaL_pushresultsize(&out, length);
    return 1;
}

static int apply_to_file(lua_State *L)
{
    Error error;
    bool ok = mask_file(bind_check_mask(L, 1), luaL_checkstring(L, 2), &error);
    return ok ? 0 : bind_fail(L, &error);
}

static int close_mask(lua_State *L)
{
    mask_free(bind_check_mask(L, 1));
    return 0;
}

static int new_mask(lua_State *L)
{
    static const luaL_Reg methods[] = {{"apply", apply}, {"apply_to_file", apply_to_file}, {0}};
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_checktype(L, 2, LUA_TTABLE);
    Mask *mask = bind_new(L, MASK, sizeof *mask, methods, close_mask);
    for (lua_Integer i = 1; lua_geti(L, 1, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        size_t length;
        const char *value = luaL_checklstring(L, -1, &length);
        mask_add_value(mask, value, length);
    }
    Error error;
    for (lua_Integer i = 1; lua_geti(L, 2, i) != LUA_TNIL; i++, lua_pop(L, 1))
        if (!mask_add_pattern(mask, luaL_checkstring(L, -1), &error))
            return bind_fail(L, &error);
    lua_pop(L, 2);
    return 1;
}

int bind_open_mask(lua_State *L)
{
    static const luaL_Reg functions[] = {{"new", new_mask}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
