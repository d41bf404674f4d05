#include "archive/packer.h"
#include "archive/unpacker.h"
#include "base/memory.h"
#include "bind/bind.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char PACKER[] = "outlast.Packer", UNPACKER[] = "outlast.Unpacker";

static Packer *check_packer(lua_State *L)
{
    Packer *packer = luaL_checkudata(L, 1, PACKER);
    luaL_argcheck(L, packer->archive, 1, "the packer is closed");
    return packer;
}

/* A part is a string, or a table of a path, an offset and a length. It is on top of the stack. */
static bool add_part(lua_State *L, Packer *packer, const Mask *mask, Error *error)
{
    size_t length;
    const char *bytes = lua_tolstring(L, -1, &length);
    if (bytes)
        return packer_add(packer, bytes, length, error);
    for (int i = 1; i <= 3; i++)
        lua_geti(L, -i, i);
    bool ok = packer_copy(packer, luaL_checkstring(L, -3), luaL_checkinteger(L, -2),
                          luaL_checkinteger(L, -1), mask, error);
    lua_pop(L, 3);
    return ok;
}

static int add(lua_State *L)
{
    Packer *packer = check_packer(L);
    const Mask *mask = lua_toboolean(L, 5) ? bind_check_mask(L, 5) : NULL;
    Error error;
    bool ok = packer_begin(packer, luaL_checkstring(L, 2), luaL_checkinteger(L, 3),
                           lua_toboolean(L, 6), &error);
    for (lua_Integer i = 1; ok && lua_geti(L, 4, i) != LUA_TNIL; i++, lua_pop(L, 1))
        ok = add_part(L, packer, mask, &error);
    if (!ok)
        return bind_fail(L, &error);
    lua_pushboolean(L, packer->masked);
    lua_pushinteger(L, packer->absent);
    return 2;
}

static int digests(lua_State *L)
{
    const Digest *all = packer_digests(check_packer(L));
    lua_newtable(L);
    for (ptrdiff_t i = 0; i < arrlen(all); i++) {
        lua_pushstring(L, all[i].text);
        lua_seti(L, -2, i + 1);
    }
    return 1;
}

static int finish(lua_State *L)
{
    Error error;
    return packer_finish(check_packer(L), &error) ? 0 : bind_fail(L, &error);
}

static int interruption(lua_State *L)
{
    int signal = check_packer(L)->signal;
    lua_pushinteger(L, signal);
    return signal != 0;
}

static int close_packer(lua_State *L)
{
    packer_close(luaL_checkudata(L, 1, PACKER));
    return 0;
}

static int create(lua_State *L)
{
    static const luaL_Reg methods[] = {{"add", add},
                                       {"digests", digests},
                                       {"finish", finish},
                                       {"interruption", interruption},
                                       {NULL, NULL}};
    static const char *const names[] = {
        [COMPRESSION_ZSTD] = "zstd", [COMPRESSION_GZIP] = "gzip", NULL};
    const char *path = luaL_checkstring(L, 1);
    Compression compression = luaL_checkoption(L, 2, NULL, names);
    time_t time = luaL_checkinteger(L, 3);
    Packer *packer = bind_new(L, PACKER, sizeof *packer, methods, close_packer);
    Error error;
    if (packer_open(packer, path, compression, time, &error))
        return 1;
    packer_close(packer);
    return bind_fail(L, &error);
}

static Unpacker *check_unpacker(lua_State *L)
{
    Unpacker *unpacker = luaL_checkudata(L, 1, UNPACKER);
    luaL_argcheck(L, unpacker->archive, 1, "the unpacker is closed");
    return unpacker;
}

static int next(lua_State *L)
{
    static const char *const kinds[] = {
        [MEMBER_FILE] = "file", [MEMBER_FOLDER] = "folder", [MEMBER_OTHER] = "other"};
    Member member;
    Error error;
    if (!unpacker_next(check_unpacker(L), &member, &error))
        return bind_fail(L, &error);
    lua_pushstring(L, member.name);
    lua_pushstring(L, kinds[member.kind]);
    lua_pushinteger(L, member.size);
    return 3;
}

static int read_member(lua_State *L)
{
    const luaL_Stream *stream =
        lua_isnoneornil(L, 2) ? NULL : luaL_checkudata(L, 2, LUA_FILEHANDLE);
    Digest digest;
    Error error;
    if (!unpacker_read(check_unpacker(L), stream ? fileno(stream->f) : -1, &digest, &error))
        return bind_fail(L, &error);
    lua_pushstring(L, digest.text);
    return 1;
}

static int close_unpacker(lua_State *L)
{
    unpacker_close(luaL_checkudata(L, 1, UNPACKER));
    return 0;
}

static int open_archive(lua_State *L)
{
    static const luaL_Reg methods[] = {{"next", next}, {"read", read_member}, {NULL, NULL}};
    const char *path = luaL_checkstring(L, 1);
    Unpacker *unpacker = bind_new(L, UNPACKER, sizeof *unpacker, methods, close_unpacker);
    Error error;
    if (unpacker_open(unpacker, path, &error))
        return 1;
    unpacker_close(unpacker);
    return error.number == EBADMSG ? bind_fail(L, &error) : 0;
}

int bind_open_archive(lua_State *L)
{
    static const luaL_Reg functions[] = {{"create", create}, {"open", open_archive}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
