#include "base/json.h"

#include "bind/bind.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The metatable that makes an empty table {} instead of []. */
static const char OBJECT[] = "outlast.JsonObject";

static void encode_value(lua_State *L, Json *json, int depth);

/* By name, so that output is the same every time, but with "event" first for human readers. */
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
    if (depth > BOUNDS_DEPTH)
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

/* A tiny probability must not be rounded to 0. */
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

/* While a text is decoded, the stack holds each table that is open, and above an object the key
 * whose value comes next. */
typedef struct Decoder {
    lua_State *L;
    yajl_handle parser;
    int depth;
} Decoder;

/* Moves the value on top of the stack into its parent table. */
static int place(const Decoder *decoder)
{
    if (decoder->depth > 0 && lua_istable(decoder->L, -2))
        bind_append(decoder->L);
    else if (decoder->depth > 0)
        lua_rawset(decoder->L, -3);
    return true;
}

static int on_null(void *context)
{
    lua_pushnil(((Decoder *)context)->L);
    return place(context);
}

static int on_boolean(void *context, int value)
{
    lua_pushboolean(((Decoder *)context)->L, value);
    return place(context);
}

/* Lua rejects a number of over 200 digits. A number too large for a double is clamped. */
static int on_number(void *context, const char *digits, size_t length)
{
    lua_State *L = ((Decoder *)context)->L;
    const char *text = lua_pushlstring(L, digits, length);
    double number = strtod(text, NULL);
    if (isinf(number) || lua_stringtonumber(L, text) == 0)
        lua_pushnumber(L, fmax(fmin(number, DBL_MAX), -DBL_MAX));
    lua_remove(L, -2);
    return place(context);
}

/* A string ends at any \u0000, since most strings become paths, arguments and IDs. */
static int on_key(void *context, const unsigned char *bytes, size_t length)
{
    const char *text = (const char *)bytes;
    lua_pushlstring(((Decoder *)context)->L, text, strnlen(text, length));
    return true;
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    return on_key(context, bytes, length) && place(context);
}

static int on_open_list(void *context)
{
    Decoder *decoder = context;
    luaL_checkstack(decoder->L, LUA_MINSTACK, NULL);
    lua_newtable(decoder->L);
    return ++decoder->depth <= BOUNDS_DEPTH;
}

static int on_open_object(void *context)
{
    bool ok = on_open_list(context);
    luaL_setmetatable(((Decoder *)context)->L, OBJECT);
    return ok;
}

static int on_close(void *context)
{
    ((Decoder *)context)->depth--;
    return place(context);
}

static int close_decoder(lua_State *L)
{
    Decoder *decoder = lua_touserdata(L, 1);
    if (decoder->parser)
        yajl_free(decoder->parser);
    decoder->parser = NULL;
    return 0;
}

static int decode(lua_State *L)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_map_key = on_key,
        .yajl_start_map = on_open_object,
        .yajl_end_map = on_close,
        .yajl_start_array = on_open_list,
        .yajl_end_array = on_close,
    };
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    Decoder *decoder = bind_new(L, "outlast.JsonDecoder", sizeof *decoder, NULL, close_decoder);
    lua_toclose(L, -1);
    *decoder = (Decoder){.L = L, .parser = memory_check(yajl_alloc(&callbacks, NULL, decoder))};
    Error error;
    return json_parse(decoder->parser, text, length, &error) ? 1 : bind_fail(L, &error);
}

static int object(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    luaL_setmetatable(L, OBJECT);
    return 1;
}

const Record *bind_check_record(lua_State *L, int index)
{
    static Buffer line;
    luaL_checktype(L, index, LUA_TTABLE);
    buffer_clear(&line);
    bind_encode(L, index, &line, false);
    return bind_parse_record(buffer_text(&line));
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
