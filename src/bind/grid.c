#include "base/secrets.h"
#include "bind/bind.h"
#include "history/columns.h"
#include "history/cover.h"
#include "history/trend.h"

#include <math.h>

static const char GRID[] = "outlast.Grid";

static const char *const scopes[] = {"architecture", "host", "gpu"};

typedef struct Held {
    Grid grid;
    Judge judge;
    ColumnSource *reading; /* an array, here so that an error does not leak it */
    size_t *numbers;       /* likewise */
    Member *members;       /* likewise */
} Held;

static Held *check_held(lua_State *L)
{
    Held *held = luaL_checkudata(L, 1, GRID);
    luaL_argcheck(L, held->grid.table, 1, "it is closed");
    return held;
}

static size_t check_column(lua_State *L, int index)
{
    lua_Integer column = luaL_checkinteger(L, index);
    luaL_argcheck(L, column >= 1 && (size_t)column <= check_held(L)->grid.column_count, index,
                  "no such column");
    return (size_t)column - 1;
}

static size_t check_row(lua_State *L, int index)
{
    const Node *node = table_node(check_held(L)->grid.table, luaL_checkstring(L, index));
    luaL_argcheck(L, node, index, "no such node");
    return grid_row_of(node);
}

static int add(lua_State *L)
{
    Filler filler =
        grid_begin(&check_held(L)->grid, check_column(L, 2), (size_t)luaL_optinteger(L, 4, 1) - 1);
    entries_of_table(bind_check_results(L, 3), grid_take, &filler);
    grid_end(&filler);
    return 0;
}

static void end_reading(Held *held)
{
    for (size_t i = 0; i < arrlenu(held->reading); i++)
        source_free(held->reading[i].source);
    arrfree(held->reading);
}

static int read_columns(lua_State *L)
{
    Held *held = check_held(L);
    for (lua_Integer i = 1; lua_geti(L, 2, i) != LUA_TNIL; i++) {
        lua_getfield(L, -1, "column");
        lua_getfield(L, -2, "number");
        size_t column = check_column(L, -2), number = (size_t)luaL_checkinteger(L, -1) - 1;
        lua_pop(L, 2);
        ColumnSource each = {.source = bind_check_source(L, number), .column = column};
        arrput(held->reading, each);
    }
    Error error;
    if (!columns_read(&held->grid, held->reading, &error))
        return bind_fail(L, &error);
    table_hide_secrets(held->grid.table);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(held->reading); i++) {
        if (held->reading[i].is_read)
            bind_push_source(L, held->reading[i].source);
        else
            lua_pushboolean(L, false);
        bind_append(L);
    }
    end_reading(held);
    return 1;
}

static int reorder(lua_State *L)
{
    Held *held = check_held(L);
    size_t order[GRID_MAX_COLUMNS];
    bool is_taken[GRID_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < held->grid.column_count; i++, lua_pop(L, 1)) {
        lua_geti(L, 2, (lua_Integer)i + 1);
        order[i] = check_column(L, -1);
        luaL_argcheck(L, !is_taken[order[i]], 2, "it has a column twice");
        is_taken[order[i]] = true;
    }
    grid_reorder(&held->grid, order);
    return 0;
}

static int differing(lua_State *L)
{
    const Grid *grid = &check_held(L)->grid;
    bool (*is_wanted)(const Grid *, size_t) = lua_toboolean(L, 2) ? grid_may_differ : grid_differs;
    lua_newtable(L);
    for (size_t row = 0; row < arrlenu(grid->rows); row++) {
        if (is_wanted(grid, row)) {
            lua_pushstring(L, grid->rows[row]->id);
            bind_append(L);
        }
    }
    lua_pushinteger(L, arrlen(grid->rows));
    return 2;
}

static void push_outcomes(lua_State *L, const Grid *grid, size_t row)
{
    char letters[GRID_MAX_COLUMNS];
    for (size_t column = 0; column < grid->column_count; column++)
        letters[column] = grid_letters[grid_cell(grid, row, column).outcome];
    lua_pushlstring(L, letters, grid->column_count);
}

static int outcomes(lua_State *L)
{
    push_outcomes(L, &check_held(L)->grid, check_row(L, 2));
    return 1;
}

static int counts(lua_State *L)
{
    const Column *column = &check_held(L)->grid.columns[check_column(L, 2)];
    lua_newtable(L);
    for (CellOutcome outcome = OUTCOME_PASSED; outcome < OUTCOME_COUNT; outcome++)
        bind_set_integer(L, (char[]){grid_letters[outcome], '\0'}, column->counts[outcome]);
    return 1;
}

static int sites(lua_State *L)
{
    const Site *all = check_held(L)->grid.columns[check_column(L, 2)].sites;
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(all); i++) {
        lua_newtable(L);
        bind_set_text(L, "source", all[i].source);
        bind_set_text(L, "architecture", all[i].architecture);
        bind_set_text(L, "hip", all[i].hip);
        bind_set_text(L, "framework", all[i].framework);
        bind_set_text(L, "gpu", all[i].gpu);
        bind_append(L);
    }
    return 1;
}

static int watched(lua_State *L)
{
    const Grid *grid = &check_held(L)->grid;
    size_t column = check_column(L, 2);
    const Result *result = &grid->columns[column].watched;
    if (result->state == STATE_NONE)
        return 0;
    secrets_hide_text(result_details(result)->message);
    Record record = result_record(result, grid->watched);
    record.cause = record.cause_id = record.cause_name = record.kernel = NULL; /* not found again */
    bind_push_record(L, &record);
    return 1;
}

/* A site that has no label, and site 0, are unknown in every scope. */
static void read_labels(lua_State *L, Held *held)
{
    for (size_t column = 0; column < held->grid.column_count; column++, lua_pop(L, 1)) {
        memory_empty(held->judge.labels[column]);
        lua_geti(L, 2, (lua_Integer)column + 1);
        for (size_t site = 0; site <= arrlenu(held->grid.columns[column].sites); site++) {
            Label label = {0};
            bool has_label = lua_geti(L, -1, (lua_Integer)site) == LUA_TTABLE;
            for (Scope scope = 0; has_label && scope < SCOPE_COUNT; scope++, lua_pop(L, 1)) {
                lua_getfield(L, -1, scopes[scope]);
                label.of[scope] = (uint32_t)lua_tointeger(L, -1);
            }
            arrput(held->judge.labels[column], label);
            lua_pop(L, 1);
        }
    }
}

static int prepare(lua_State *L)
{
    Held *held = check_held(L);
    read_labels(L, held);
    grid_pass_collected_files(&held->grid);
    held->judge.grid = &held->grid;
    trend_prepare(&held->judge);
    lua_newtable(L);
    for (size_t column = 0; column < held->grid.column_count; column++) {
        if (held->judge.pace.is_known[column]) {
            lua_pushnumber(L, exp2f(held->judge.pace.of_column[column]));
            lua_seti(L, -2, (lua_Integer)column + 1);
        }
    }
    return 1;
}

static Held *check_prepared(lua_State *L)
{
    Held *held = check_held(L);
    luaL_argcheck(L, held->judge.grid, 1, "it is not prepared");
    return held;
}

static void set_if_any(lua_State *L, const char *name, size_t number)
{
    if (number > 0)
        bind_set_integer(L, name, (lua_Integer)number);
}

static void set_sample(lua_State *L, const char *name, Sample sample)
{
    if (sample.trials == 0)
        return;
    lua_createtable(L, 0, 2);
    bind_set_integer(L, "failures", sample.failures);
    bind_set_integer(L, "runs", sample.trials);
    lua_setfield(L, -2, name);
}

static void set_change(lua_State *L, const Trend *trend)
{
    set_if_any(L, "since", trend->since);
    set_if_any(L, "before", trend->before);
    set_if_any(L, "only_on", trend->only_on.number);
    set_sample(L, "earlier", trend->earlier);
    set_sample(L, "later", trend->later);
}

static void push_trend(lua_State *L, const Grid *grid, const Trend *trend)
{
    size_t row = trend->row;
    lua_createtable(L, 0, 8);
    bind_set_text(L, "node", grid->rows[row]->id);
    bind_set_text(L, "status", trend_statuses[trend->status]);
    push_outcomes(L, grid, row);
    lua_setfield(L, -2, "outcomes");
    bind_set_integer(L, "failures", trend->all.failures);
    bind_set_integer(L, "runs", trend->all.trials);
    set_if_any(L, "passed_on_retry", (size_t)trend->retried);
    set_if_any(L, "last_failure", trend->last_failure);
    set_if_any(L, "cause_since", trend->cause_since);
    set_if_any(L, "architecture", trend->judged_on);
    set_change(L, trend);
    if (trend->status == STATUS_SLOWER) {
        bind_set_number(L, "seconds_before", trend->seconds_before);
        bind_set_number(L, "seconds_after", trend->seconds_after);
    }
    if (trend->is_one_streak) {
        lua_createtable(L, 0, 3);
        set_if_any(L, "before", trend->before_streak);
        set_if_any(L, "first", trend->first_failure);
        set_if_any(L, "after", trend->after_streak);
        lua_setfield(L, -2, "streak");
    }
}

static int trends(lua_State *L)
{
    const Held *held = check_prepared(L);
    Trend *all = trend_find_all(&held->judge);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(all); i++) {
        push_trend(L, &held->grid, &all[i]);
        bind_append(L);
    }
    arrfree(all);
    return 1;
}

static int trend_together(lua_State *L)
{
    Held *held = check_prepared(L);
    memory_empty(held->numbers);
    for (lua_Integer i = 1; lua_geti(L, 2, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        size_t row = check_row(L, -1);
        arrput(held->numbers, row);
    }
    Trend trend = trend_of_rows(&held->judge, held->numbers);
    lua_newtable(L);
    set_change(L, &trend);
    return 1;
}

static int has(lua_State *L)
{
    lua_pushboolean(L, table_node(check_held(L)->grid.table, luaL_checkstring(L, 2)) != NULL);
    return 1;
}

static int ids(lua_State *L)
{
    const Grid *grid = &check_held(L)->grid;
    lua_newtable(L);
    for (size_t row = 0; row < arrlenu(grid->rows); row++) {
        lua_pushstring(L, grid->rows[row]->id);
        bind_append(L);
    }
    return 1;
}

static int slower_than(lua_State *L)
{
    const Grid *grid = &check_held(L)->grid;
    double least = luaL_checknumber(L, 2);
    lua_newtable(L);
    for (size_t row = 0; row < arrlenu(grid->rows); row++) {
        double seconds = grid_longest_pass(grid, row);
        if (seconds > least)
            bind_set_number(L, grid->rows[row]->id, seconds);
    }
    return 1;
}

static int cover(lua_State *L)
{
    enum { GROUPS = 2, IS_LOOSE, NODE };
    Held *held = check_held(L);
    luaL_checktype(L, GROUPS, LUA_TTABLE);
    lua_settop(L, IS_LOOSE);
    memory_empty(held->members);
    for (lua_pushnil(L); lua_next(L, GROUPS); lua_settop(L, NODE)) {
        Member member = {.node = held->grid.rows[check_row(L, NODE)],
                         .group = (long)luaL_checkinteger(L, -1)};
        arrput(held->members, member);
    }
    cover_find(&held->grid, held->members, lua_toboolean(L, IS_LOOSE));
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(held->members); i++) {
        const Member *each = &held->members[i];
        lua_newtable(L);
        lua_pushlstring(L, each->node->id, each->target_length);
        lua_setfield(L, -2, "target");
        bind_set_text(L, "pattern", each->pattern);
        free(each->pattern);
        lua_setfield(L, -2, each->node->id);
    }
    return 1;
}

static int close_grid(lua_State *L)
{
    Held *held = luaL_checkudata(L, 1, GRID);
    for (size_t column = 0; column < held->grid.column_count; column++)
        arrfree(held->judge.labels[column]);
    end_reading(held);
    arrfree(held->numbers);
    arrfree(held->members);
    grid_close(&held->grid);
    return 0;
}

static int new_grid(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"add", add},
        {"read", read_columns},
        {"reorder", reorder},
        {"differing", differing},
        {"outcomes", outcomes},
        {"counts", counts},
        {"sites", sites},
        {"watched", watched},
        {"has", has},
        {"ids", ids},
        {"slower_than", slower_than},
        {"cover", cover},
        {"prepare", prepare},
        {"trends", trends},
        {"trend_together", trend_together},
        {NULL, NULL},
    };
    lua_Integer count = luaL_checkinteger(L, 1);
    luaL_argcheck(L, count >= 1 && count <= GRID_MAX_COLUMNS, 1, "too few or too many columns");
    bool has_options = lua_istable(L, 2);
    Held *held = bind_new(L, GRID, sizeof *held, methods, close_grid);
    int grid_index = lua_gettop(L);
    grid_open(&held->grid, bind_push_results(L), (size_t)count);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, grid_index, 1);
    if (has_options) {
        held->grid.keeps_failures = true;
        held->grid.precedence =
            bind_flag_field(L, 2, "by_order") ? PRECEDENCE_SOURCE : PRECEDENCE_TIME;
        held->grid.watched = memory_copy(bind_optional_text(L, 2, "node"));
    }
    lua_settop(L, grid_index + 1);
    return 2;
}

int bind_open_grid(lua_State *L)
{
    static const luaL_Reg functions[] = {{"new", new_grid}, {NULL, NULL}};
    luaL_newlib(L, functions);
    bind_set_integer(L, "most_columns", GRID_MAX_COLUMNS);
    return 1;
}
