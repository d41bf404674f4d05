#include "base/console.h"

#include "bind/bind.h"

static int write_text(lua_State *L)
{
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    console_write(text, length);
    return 0;
}

static int flush(lua_State *L)
{
    (void)L;
    console_flush();
    return 0;
}

static int columns(lua_State *L)
{
    int count = console_columns();
    lua_pushinteger(L, count);
    return count > 0;
}

int bind_open_console(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"write", write_text},
        {"flush", flush},
        {"columns", columns},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
