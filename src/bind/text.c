#include "base/text.h"

#include "base/digest.h"
#include "bind/bind.h"

static int repair(lua_State *L)
{
    return bind_convert(L, text_repair);
}

static int plain(lua_State *L)
{
    return bind_convert(L, text_plain);
}

static void add_markup(Buffer *out, const char *bytes, size_t length)
{
    text_markup(out, bytes, length, false);
}

static int markup(lua_State *L)
{
    return bind_convert(L, add_markup);
}

static int line(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    lua_Integer width = luaL_optinteger(L, 2, LUA_MAXINTEGER);
    Buffer *out = bind_buffer(L);
    text_line(out, bytes, length, width > 0 ? (size_t)width : 0);
    return bind_return(L, out);
}

static int sha256(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    Digest digest = digest_of(bytes, length);
    lua_pushstring(L, digest.text);
    return 1;
}

int bind_open_text(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"repair", repair}, {"plain", plain},   {"markup", markup},
        {"line", line},     {"sha256", sha256}, {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
