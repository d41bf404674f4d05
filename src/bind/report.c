/* The loops over all results or attempts with which reports are written. */
#include "bind/bind.h"
#include "report/junit_cases.h"
#include "report/page_rows.h"
#include "report/slices.h"

#include <string.h>

enum { LIST = 1, HOW = 2, PIECE_BYTES = 256 << 10 };

/* Passes the text to the function `write`, once there is enough of it. */
static void write_piece(lua_State *L, Buffer *text, size_t least)
{
    if (text->length < least)
        return;
    lua_getfield(L, HOW, "write");
    lua_pushlstring(L, text->data, text->length);
    lua_call(L, 1, 0);
    buffer_clear(text);
}

/* Pushes what that function returns for the node's result. */
static void ask(lua_State *L, const char *function, const Node *node)
{
    lua_getfield(L, HOW, function);
    bind_push_result(L, node);
    lua_call(L, 1, 1);
}

static void ask_for_output(lua_State *L, const Node *node)
{
    if (node->result.flaky || record_state_is_failure(node->result.state))
        ask(L, "output_of", node);
    else
        lua_pushnil(L);
}

static int write_junit(lua_State *L)
{
    Node **nodes = bind_check_list(L, LIST);
    Buffer *text = bind_buffer(L);
    lua_getfield(L, HOW, "prefix");
    CaseExtras extras = {.prefix = luaL_checkstring(L, -1)};
    lua_getfield(L, HOW, "properties");
    int properties = lua_gettop(L);
    lua_pushnil(L);
    bool has_properties = lua_next(L, properties);
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        lua_settop(L, properties);
        nodes_prefetch_ahead(nodes, i);
        bool has_own = has_properties && lua_getfield(L, properties, nodes[i]->id) == LUA_TSTRING;
        extras.properties = has_own ? lua_tostring(L, -1) : "";
        ask_for_output(L, nodes[i]);
        extras.output.data = (char *)lua_tolstring(L, -1, &extras.output.length);
        junit_cases_write(nodes[i], &extras, text);
        write_piece(L, text, PIECE_BYTES);
    }
    write_piece(L, text, 1);
    buffer_free(text);
    return 0;
}

static int attribute(lua_State *L)
{
    return bind_convert(L, junit_cases_attribute);
}

static int record_attribute(lua_State *L)
{
    return bind_convert(L, junit_cases_record);
}

static int write_rows(lua_State *L)
{
    Node **nodes = bind_check_list(L, LIST);
    Buffer *text = bind_buffer(L), *key = bind_buffer(L);
    lua_newtable(L);
    int kinds = lua_gettop(L);
    for (size_t i = 0; i < arrlenu(nodes); i++, lua_settop(L, kinds)) {
        nodes_prefetch_ahead(nodes, i);
        page_rows_key(nodes[i], key);
        if (lua_getfield(L, kinds, key->data) == LUA_TNIL) {
            ask(L, "kind_of", nodes[i]);
            lua_pushvalue(L, -1);
            lua_setfield(L, kinds, key->data);
        }
        ask_for_output(L, nodes[i]);
        page_rows_write(nodes[i], i > 0 ? nodes[i - 1] : NULL, (long)lua_tointeger(L, -2),
                        lua_tostring(L, -1), text);
        write_piece(L, text, PIECE_BYTES);
    }
    write_piece(L, text, 1);
    return 0;
}

typedef struct Slicing {
    Input input;
    Reader reader;
    Lanes lanes;
} Slicing;

static int close_slicing(lua_State *L)
{
    Slicing *slicing = lua_touserdata(L, 1);
    reader_free(&slicing->reader);
    input_close(&slicing->input);
    slices_free(&slicing->lanes);
    return 0;
}

static void take_attempt(lua_State *L, Lanes *lanes, const Record *attempt)
{
    int top = lua_gettop(L);
    if (record_state_is_failure(attempt->state) || attempt->signal) {
        lua_getfield(L, HOW, "add_bad");
        bind_push_record(L, attempt);
        lua_call(L, 1, 0);
        return;
    }
    bool is_new;
    Lane *lane = slices_find_lane(lanes, attempt, &is_new);
    if (is_new) {
        lua_getfield(L, HOW, "times_of");
        lua_pushstring(L, attempt->source);
        lua_call(L, 1, 2);
        lane->began = lua_tonumber(L, -2);
        lane->length = lua_tonumber(L, -1);
    }
    if (lane->length > 0)
        slices_add(lane, attempt);
    lua_settop(L, top);
}

static void push_lane(lua_State *L, const Lane *lane)
{
    lua_createtable(L, SLICES_COUNT, 2);
    bind_set_text(L, "source", lane->source);
    bind_set_text(L, "gpu", lane->gpu);
    for (size_t i = 0; i < SLICES_COUNT; i++) {
        lua_pushinteger(L, lane->attempts[i]);
        bind_append(L);
    }
}

static int read_lanes(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    Slicing *slicing = bind_new(L, "outlast.Slicing", sizeof *slicing, NULL, close_slicing);
    lua_toclose(L, -1);
    slicing->reader = (Reader){.input = &slicing->input, .hides = true};
    const Record *record;
    Error error;
    bool ok = input_open(&slicing->input, path, INPUT_AS_SAVED, &error);
    while (ok && (ok = reader_next(&slicing->reader, &record, &error)) && record)
        if (record_is(record, "attempt"))
            take_attempt(L, &slicing->lanes, record);
    if (!ok)
        return bind_fail(L, &error);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(slicing->lanes.all); i++) {
        push_lane(L, &slicing->lanes.all[i]);
        bind_append(L);
    }
    return 1;
}

int bind_open_report(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"write_junit", write_junit},
        {"attribute", attribute},
        {"record_attribute", record_attribute},
        {"write_rows", write_rows},
        {"read_lanes", read_lanes},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    bind_set_integer(L, "SLICES", SLICES_COUNT);
    return 1;
}
