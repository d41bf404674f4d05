#include "base/text.h"

#include "base/digest.h"
#include "bind/bind.h"

static int repair(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    Buffer *out = bind_buffer(L);
    text_repair(out, bytes, length);
    return bind_return(L, out);
}

static int decode(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    const char *encoding = luaL_checkstring(L, 2);
    Buffer *out = bind_buffer(L);
    Error error;
    if (!text_decode(out, bytes, length, encoding, &error))
        return bind_fail(L, &error);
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
        {"repair", repair},
        {"decode", decode},
        {"sha256", sha256},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
