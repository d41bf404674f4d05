#include "merge/merge.h"

#include "bind/bind.h"

static const char *const kinds[] = {
    [SOURCE_UNKNOWN] = "unknown",         [SOURCE_JOURNAL] = "run",
    [SOURCE_JSON_LINES] = "jsonl",        [SOURCE_JUNIT] = "junit",
    [SOURCE_JSON_REPORT] = "json_report", [SOURCE_RUN_TESTS] = "run_tests",
};

static void push_warnings(lua_State *L, const Warning *warnings)
{
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(warnings); i++) {
        lua_newtable(L);
        bind_set_text(L, "text", warnings[i].text);
        bind_set_integer(L, "line", (lua_Integer)warnings[i].line);
        bind_set_integer(L, "count", warnings[i].count);
        bind_append(L);
    }
}

void bind_push_source(lua_State *L, const Source *source)
{
    const SourceCounts *counts = &source->counts;
    lua_newtable(L);
    bind_set_text(L, "kind", kinds[source->kind]);
    bind_set_integer(L, "planned", counts->planned + source->unnamed);
    bind_set_integer(L, "completed", counts->completed);
    bind_set_integer(L, "pending", counts->planned - counts->settled + source->unnamed);
    bind_set_integer(L, "unnamed", source->unnamed);
    bind_set_integer(L, "undated", counts->undated);
    bind_set_integer(L, "restarts", counts->restarts);
    bind_set_integer(L, "recovered", counts->recovered);
    bind_set_number(L, "began", counts->first_time);
    bind_set_number(L, "ended", counts->last_time);
    bind_set_flag(L, "local_time", source->local_time);
    bind_set_flag(L, "cut_short", source->cut_short || source->unnamed > 0);
    bind_set_flag(L, "is_pipe", source->is_pipe);
    bind_set_text(L, "problem", source->problem);
    push_warnings(L, source->warnings);
    lua_setfield(L, -2, "warnings");
    bind_push_history(L, &source->history);
    lua_setfield(L, -2, source->kind == SOURCE_JOURNAL ? "journal" : "others");
}

Source *bind_check_source(lua_State *L, size_t number)
{
    lua_getfield(L, -1, "name");
    lua_getfield(L, -2, "path");
    Source *source = source_new(luaL_checkstring(L, -2), luaL_checkstring(L, -1), number);
    source->is_found = bind_flag_field(L, -3, "is_found");
    lua_pop(L, 4);
    return source;
}

static int close_merge(lua_State *L)
{
    merge_free(lua_touserdata(L, 1));
    return 0;
}

static int read_sources(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    const Table *other = lua_isnoneornil(L, 3) ? NULL : bind_check_results(L, 3);
    bool across_architectures = lua_toboolean(L, 4);
    Merge *merge = bind_new(L, "outlast.CoreMerge", sizeof *merge, NULL, close_merge);
    lua_toclose(L, -1);
    merge->other = other;
    merge->across_architectures = across_architectures;
    merge->precedence = lua_toboolean(L, 2) ? PRECEDENCE_SOURCE : PRECEDENCE_TIME;
    for (lua_Integer i = 1; lua_geti(L, 1, i) != LUA_TNIL; i++) {
        Source *source = bind_check_source(L, (size_t)i - 1);
        arrput(merge->sources, source);
    }

    Error error;
    if (!merge_read(merge, bind_push_results(L), &error))
        return bind_fail(L, &error);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(merge->sources); i++) {
        bind_push_source(L, merge->sources[i]);
        bind_append(L);
    }
    lua_pushinteger(L, merge->kept);
    return 3;
}

int bind_open_merge(lua_State *L)
{
    static const luaL_Reg functions[] = {{"read", read_sources}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
