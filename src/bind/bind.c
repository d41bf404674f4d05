#include "bind/bind.h"

#include <string.h>

void bind_push_failure(lua_State *L, const Error *error)
{
    lua_getglobal(L, "require");
    lua_pushliteral(L, "outlast.util.failure");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "new");
    lua_pushstring(L, error->text);
    lua_call(L, 1, 1);
    bind_set_text(L, "errno", error->number ? strerrorname_np(error->number) : NULL);
}

int bind_fail(lua_State *L, const Error *error)
{
    bind_push_failure(L, error);
    return lua_error(L);
}

void *bind_new(lua_State *L, const char *name, size_t size, const luaL_Reg *methods,
               lua_CFunction close)
{
    void *object = memset(lua_newuserdatauv(L, size, 1), 0, size);
    if (luaL_newmetatable(L, name)) {
        const luaL_Reg closers[] = {{"__gc", close}, {"__close", close}, {"close", close}, {0}};
        luaL_setfuncs(L, closers, 0);
        lua_pushvalue(L, -1);
        lua_setfield(L, -2, "__index");
        if (methods)
            luaL_setfuncs(L, methods, 0);
    }
    lua_setmetatable(L, -2);
    return object;
}

static int close_buffer(lua_State *L)
{
    buffer_free(lua_touserdata(L, 1));
    return 0;
}

Buffer *bind_buffer(lua_State *L)
{
    return bind_new(L, "outlast.Buffer", sizeof(Buffer), NULL, close_buffer);
}

int bind_return(lua_State *L, Buffer *buffer)
{
    lua_pushlstring(L, buffer_text(buffer), buffer->length);
    buffer_free(buffer);
    return 1;
}

int bind_convert(lua_State *L, void (*add)(Buffer *out, const char *bytes, size_t length))
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    Buffer *out = bind_buffer(L);
    add(out, bytes, length);
    return bind_return(L, out);
}

bool bind_flag_field(lua_State *L, int index, const char *name)
{
    lua_getfield(L, index, name);
    return lua_toboolean(L, -1);
}

const char *bind_optional_text(lua_State *L, int index, const char *name)
{
    lua_getfield(L, index, name);
    return lua_tostring(L, -1);
}

void bind_set_text(lua_State *L, const char *name, const char *text)
{
    lua_pushstring(L, text);
    lua_setfield(L, -2, name);
}

void bind_set_number(lua_State *L, const char *name, double number)
{
    lua_pushnumber(L, number);
    lua_setfield(L, -2, name);
}

void bind_set_integer(lua_State *L, const char *name, lua_Integer number)
{
    lua_pushinteger(L, number);
    lua_setfield(L, -2, name);
}

void bind_set_flag(lua_State *L, const char *name, bool flag)
{
    lua_pushboolean(L, flag);
    lua_setfield(L, -2, name);
}

void bind_append(lua_State *L)
{
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}
