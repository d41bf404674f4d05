#include "bind/bind.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

static const char REGEX[] = "outlast.Regex";

typedef struct Regex {
    pcre2_code *code;
    pcre2_match_data *match;
} Regex;

static int fail(lua_State *L, const char *context, int code)
{
    PCRE2_UCHAR cause[256];
    pcre2_get_error_message(code, cause, sizeof cause);
    Error error;
    error_set(&error, "%s: %s", context, (const char *)cause);
    return bind_fail(L, &error);
}

static int find(lua_State *L)
{
    const Regex *regex = luaL_checkudata(L, 1, REGEX);
    size_t length;
    const char *subject = luaL_checklstring(L, 2, &length);
    int found = pcre2_match(regex->code, (PCRE2_SPTR)subject, length, 0, 0, regex->match, NULL);
    if (found == PCRE2_ERROR_NOMATCH)
        return 0;
    if (found < 0)
        return fail(L, "a regular expression could not be matched", found);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(regex->match);
    lua_pushinteger(L, (lua_Integer)bounds[0] + 1);
    lua_pushinteger(L, (lua_Integer)bounds[1]);
    return 2;
}

static int replace(lua_State *L)
{
    const Regex *regex = luaL_checkudata(L, 1, REGEX);
    size_t length;
    const char *subject = luaL_checklstring(L, 2, &length);
    const char *replacement = luaL_checkstring(L, 3);
    luaL_Buffer out;
    luaL_buffinit(L, &out);
    /* If the buffer is too small, the call returns the size that is needed. */
    PCRE2_SIZE size = length + 1;
    int status;
    do {
        status = pcre2_substitute(regex->code, (PCRE2_SPTR)subject, length, 0,
                                  PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH, NULL,
                                  NULL, (PCRE2_SPTR)replacement, PCRE2_ZERO_TERMINATED,
                                  (PCRE2_UCHAR *)luaL_prepbuffsize(&out, size), &size);
    } while (status == PCRE2_ERROR_NOMEMORY);
    if (status < 0)
        return fail(L, "a regular expression could not be replaced", status);
    luaL_pushresultsize(&out, size);
    return 1;
}

static int close_regex(lua_State *L)
{
    Regex *regex = luaL_checkudata(L, 1, REGEX);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
    *regex = (Regex){0};
    return 0;
}

static int compile(lua_State *L)
{
    static const luaL_Reg methods[] = {{"find", find}, {"replace", replace}, {NULL, NULL}};
    size_t length;
    const char *pattern = luaL_checklstring(L, 1, &length);
    Regex *regex = bind_new(L, REGEX, sizeof *regex, methods, close_regex);
    int code;
    PCRE2_SIZE offset;
    regex->code = pcre2_compile((PCRE2_SPTR)pattern, length, PCRE2_MULTILINE, &code, &offset, NULL);
    if (!regex->code)
        return fail(L, lua_pushfstring(L, "bad regular expression '%s'", pattern), code);
    regex->match = memory_check(pcre2_match_data_create_from_pattern(regex->code, NULL));
    return 1;
}

int bind_open_regex(lua_State *L)
{
    static const luaL_Reg functions[] = {{"compile", compile}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
