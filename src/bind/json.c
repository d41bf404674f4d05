#include "base/json.h"

#include "bind/bind.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_tree.h>

/* The metatable that makes an empty table {} instead of []. */
static const char OBJECT[] = "outlast.JsonObject";

enum { DEPTH_LIMIT = 64 };

static void encode_value(lua_State *L, Json *json, int depth);

/* By name, so that output is the same every time, but "event" first, for whoever reads it. */
static int compare_keys(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    int first = (strcmp(b, "event") == 0) - (strcmp(a, "event") == 0);
    return first != 0 ? first : strcmp(a, b);
}

static void encode_object(lua_State *L, Json *json, int depth)
{
    Buffer *keys = bind_buffer(L); /* of pointers to the table's own strings */
    for (lua_pushnil(L); lua_next(L, -3); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING)
            luaL_error(L, "a JSON object's keys must be strings");
        const char *key = lua_tostring(L, -2);
        buffer_add(keys, &key, sizeof key);
    }
    const char **sorted = (const char **)buffer_text(keys);
    size_t count = keys->length / sizeof *sorted;
    qsort(sorted, count, sizeof *sorted, compare_keys);

    yajl_gen_map_open(json->generator);
    for (size_t i = 0; i < count; i++) {
        json_text(json, sorted[i]);
        lua_getfield(L, -2, sorted[i]);
        encode_value(L, json, depth + 1);
    }
    yajl_gen_map_close(json->generator);
    lua_pop(L, 1);
}

static bool is_list(lua_State *L)
{
    int top = lua_gettop(L);
    bool marked = luaL_getmetafield(L, top, "__name") != LUA_TNIL;
    lua_pushnil(L);
    bool list = lua_next(L, top) ? lua_rawlen(L, top) > 0 : !marked;
    lua_settop(L, top);
    return list;
}

static void encode_table(lua_State *L, Json *json, int depth)
{
    if (depth > DEPTH_LIMIT)
        luaL_error(L, "a table is nested too deeply for JSON");
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (!is_list(L)) {
        encode_object(L, json, depth);
        return;
    }
    yajl_gen_array_open(json->generator);
    for (lua_Integer i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i++)
        encode_value(L, json, depth + 1);
    lua_pop(L, 1);
    yajl_gen_array_close(json->generator);
}

/* A tiny chance must not be rounded to none. */
static void encode_float(Json *json, double number)
{
    if (fabs(number) < 1e-6)
        json_exact(json, number);
    else
        json_number(json, number);
}

/* Encodes the value on top of the stack, and pops it. */
static void encode_value(lua_State *L, Json *json, int depth)
{
    if (lua_isinteger(L, -1))
        yajl_gen_integer(json->generator, lua_tointeger(L, -1));
    else if (lua_type(L, -1) == LUA_TNUMBER)
        encode_float(json, lua_tonumber(L, -1));
    else if (lua_type(L, -1) == LUA_TSTRING)
        json_bytes(json, lua_tostring(L, -1), lua_rawlen(L, -1));
    else if (lua_isboolean(L, -1))
        yajl_gen_bool(json->generator, lua_toboolean(L, -1));
    else if (lua_istable(L, -1))
        encode_table(L, json, depth);
    else if (!bind_encode_list(L, json))
        luaL_error(L, "a %s has no JSON form", luaL_typename(L, -1));
    lua_pop(L, 1);
}

static int close_encoder(lua_State *L)
{
    json_close(lua_touserdata(L, 1));
    return 0;
}

void bind_encode(lua_State *L, int index, Buffer *out, bool indented)
{
    Json *json = bind_new(L, "outlast.JsonEncoder", sizeof *json, NULL, close_encoder);
    *json = json_open(out, indented);
    lua_pushvalue(L, index);
    encode_value(L, json, 0);
    lua_pop(L, 1);
}

static int encode(lua_State *L)
{
    bool indented = lua_toboolean(L, 2);
    Buffer *out = bind_buffer(L);
    bind_encode(L, 1, out, indented);
    return bind_return(L, out);
}

static void push_value(lua_State *L, yajl_val value)
{
    luaL_checkstack(L, LUA_MINSTACK, "JSON is nested too deeply");
    if (value->type == yajl_t_string) {
        lua_pushstring(L, value->u.string);
    } else if (value->type == yajl_t_number) {
        lua_stringtonumber(L, value->u.number.r);
    } else if (value->type == yajl_t_array) {
        lua_newtable(L);
        for (size_t i = 0; i < value->u.array.len; i++) {
            push_value(L, value->u.array.values[i]);
            bind_append(L);
        }
    } else if (value->type == yajl_t_object) {
        lua_newtable(L);
        luaL_setmetatable(L, OBJECT);
        for (size_t i = 0; i < value->u.object.len; i++) {
            push_value(L, value->u.object.values[i]);
            lua_setfield(L, -2, value->u.object.keys[i]);
        }
    } else if (value->type == yajl_t_null) {
        lua_pushnil(L);
    } else {
        lua_pushboolean(L, value->type == yajl_t_true);
    }
}

static int close_tree(lua_State *L)
{
    yajl_val *tree = lua_touserdata(L, 1);
    yajl_tree_free(*tree);
    *tree = NULL;
    return 0;
}

static int decode(lua_State *L)
{
    const char *text = luaL_checkstring(L, 1);
    yajl_val *tree = bind_new(L, "outlast.JsonTree", sizeof(yajl_val), NULL, close_tree);
    lua_toclose(L, -1);
    Error error = {0};
    *tree = yajl_tree_parse(text, error.text, sizeof error.text);
    if (!*tree)
        return bind_fail(L, &error);
    push_value(L, *tree);
    return 1;
}

static int object(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    luaL_setmetatable(L, OBJECT);
    return 1;
}

int bind_open_json(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"encode", encode},
        {"decode", decode},
        {"object", object},
        {NULL, NULL},
    };
    luaL_newmetatable(L, OBJECT);
    luaL_newlib(L, functions);
    return 1;
}
