#include "bind/bind.h"

#include <csv.h>

/* The stack holds the function that is given each row, and on top the row being read. */
enum { VISIT = 3 };

static void add_cell(void *bytes, size_t length, void *context)
{
    lua_State *L = context;
    if (lua_rawlen(L, -1) == BOUNDS_COLUMNS) {
        Error error;
        error_set(&error, "a row has over %d cells", BOUNDS_COLUMNS);
        bind_fail(L, &error);
    }
    lua_pushlstring(L, length > 0 ? bytes : "", length);
    bind_append(L);
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    lua_State *L = context;
    lua_pushvalue(L, VISIT);
    lua_insert(L, -2);
    lua_call(L, 1, 0);
    lua_newtable(L);
}

static int close_parser(lua_State *L)
{
    csv_free(lua_touserdata(L, 1));
    return 0;
}

static int each_row(lua_State *L)
{
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    const char *separator = luaL_checkstring(L, 2);
    luaL_checktype(L, VISIT, LUA_TFUNCTION);
    struct csv_parser *parser = bind_new(L, "outlast.Csv", sizeof *parser, NULL, close_parser);
    csv_init(parser, CSV_REPALL_NL);
    csv_set_delim(parser, (unsigned char)separator[0]);
    csv_set_blk_size(parser, 1 << 20);

    lua_newtable(L);
    csv_parse(parser, text, length, add_cell, end_row, L);
    csv_fini(parser, add_cell, end_row, L);
    return 0;
}

static int quote(lua_State *L)
{
    size_t length;
    const char *cell = luaL_checklstring(L, 1, &length);
    size_t size = csv_write(NULL, 0, cell, length);
    luaL_Buffer out;
    csv_write(luaL_buffinitsize(L, &out, size), size, cell, length);
    luaL_pushresultsize(&out, size);
    return 1;
}

int bind_open_csv(lua_State *L)
{
    static const luaL_Reg functions[] = {{"each_row", each_row}, {"quote", quote}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
