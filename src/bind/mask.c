#include "base/secrets.h"
#include "bind/bind.h"
#include "journal/hide.h"

#include <string.h>

static const char MASK[] = "outlast.Mask";

/* A mask to apply in addition to the process's mask, and the aliases that have been assigned. */
typedef struct Extra {
    Mask mask;
    Aliases aliases;
} Extra;

static Extra *check_extra(lua_State *L, int index)
{
    return luaL_checkudata(L, index, MASK);
}

const Mask *bind_check_mask(lua_State *L, int index)
{
    return &check_extra(L, index)->mask;
}

static int push_hidden(lua_State *L, int index, const Mask *extra)
{
    size_t length;
    const char *text = luaL_checklstring(L, index, &length);
    luaL_Buffer out;
    char *copy = memcpy(luaL_buffinitsize(L, &out, length), text, length);
    Error error;
    mask_apply(secrets_mask(), text, copy, length, &error);
    if (extra && !mask_apply(extra, text, copy, length, &error))
        return bind_fail(L, &error);
    luaL_pushresultsize(&out, length);
    return 1;
}

static int push_hidden_json(lua_State *L, int index, Aliases *aliases)
{
    size_t length;
    const char *text = luaL_checklstring(L, index, &length);
    bool indented = lua_toboolean(L, index + 1);
    Buffer *out = bind_buffer(L);
    if (hide_json(text, length, aliases, indented, out))
        return bind_return(L, out);
    lua_pushvalue(L, index);
    return 1;
}

static int hide(lua_State *L)
{
    return push_hidden(L, 1, NULL);
}

static int hide_in_json(lua_State *L)
{
    return push_hidden_json(L, 1, NULL);
}

static int hide_id(lua_State *L)
{
    Aliases aliases = {.keeps_paths = true};
    lua_pushstring(L, aliases_of(&aliases, luaL_checkstring(L, 1)));
    aliases_free(&aliases);
    return 1;
}

static int hash_id(lua_State *L)
{
    lua_pushinteger(L, aliases_hash(luaL_checkstring(L, 1)));
    return 1;
}

static int hide_in_file(lua_State *L)
{
    Error error;
    return secrets_hide_file(luaL_checkstring(L, 1), &error) ? 0 : bind_fail(L, &error);
}

static int is_named(lua_State *L)
{
    lua_pushboolean(L, secrets_is_named(luaL_checkstring(L, 1), luaL_checkstring(L, 2)));
    return 1;
}

static int redact(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1), *value = luaL_checkstring(L, 2);
    Buffer *out = bind_buffer(L);
    secrets_redact(name, value, out);
    return bind_return(L, out);
}

static int learn_variable(lua_State *L)
{
    secrets_learn_variable(luaL_checkstring(L, 1), luaL_checkstring(L, 2));
    return 0;
}

static int learn_password(lua_State *L)
{
    secrets_learn_password(luaL_checkstring(L, 1));
    return 0;
}

static int learn_assignments(lua_State *L)
{
    secrets_learn_assignments(luaL_checkstring(L, 1), lua_toboolean(L, 2));
    return 0;
}

static int learn_arguments(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    const char **arguments = NULL;
    for (lua_Integer i = 1; lua_rawgeti(L, 1, i) == LUA_TSTRING; i++, lua_pop(L, 1))
        arrput(arguments, lua_tostring(L, -1));
    secrets_learn_arguments(arguments);
    arrfree(arguments);
    return 0;
}

static int apply(lua_State *L)
{
    return push_hidden(L, 2, bind_check_mask(L, 1));
}

static int apply_to_json(lua_State *L)
{
    return push_hidden_json(L, 2, &check_extra(L, 1)->aliases);
}

static int apply_to_lines(lua_State *L)
{
    Aliases *aliases = &check_extra(L, 1)->aliases;
    size_t size;
    const char *line = luaL_checklstring(L, 2, &size), *end = line + size;
    Buffer *out = bind_buffer(L);
    for (const char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
         line = newline + 1) {
        size_t length = (size_t)(newline - line);
        if (!hide_json(line, length, aliases, false, out))
            buffer_add(out, line, length);
        buffer_add_text(out, "\n");
    }
    return bind_return(L, out);
}

static int alias(lua_State *L)
{
    lua_pushstring(L, aliases_of(&check_extra(L, 1)->aliases, luaL_checkstring(L, 2)));
    return 1;
}

static int close_extra(lua_State *L)
{
    mask_free(&check_extra(L, 1)->mask);
    aliases_free(&check_extra(L, 1)->aliases);
    return 0;
}

static int new_extra(lua_State *L)
{
    static const luaL_Reg methods[] = {{"apply", apply},
                                       {"apply_to_json", apply_to_json},
                                       {"apply_to_lines", apply_to_lines},
                                       {"alias", alias},
                                       {NULL, NULL}};
    luaL_checktype(L, 1, LUA_TTABLE);
    Extra *extra = bind_new(L, MASK, sizeof *extra, methods, close_extra);
    extra->aliases.extra = &extra->mask;
    Error error;
    for (lua_Integer i = 1; lua_geti(L, 1, i) != LUA_TNIL; i++, lua_pop(L, 1))
        if (!mask_add_pattern(&extra->mask, luaL_checkstring(L, -1), &error))
            return bind_fail(L, &error);
    lua_pop(L, 1);
    return 1;
}

int bind_open_mask(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"hide", hide},
        {"hide_in_json", hide_in_json},
        {"hide_id", hide_id},
        {"hash_id", hash_id},
        {"hide_in_file", hide_in_file},
        {"is_named", is_named},
        {"redact", redact},
        {"learn_variable", learn_variable},
        {"learn_password", learn_password},
        {"learn_assignments", learn_assignments},
        {"learn_arguments", learn_arguments},
        {"new", new_extra},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    bind_set_text(L, "HIDDEN", SECRETS_HIDDEN);
    return 1;
}
