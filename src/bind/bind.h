/* Helpers that the C modules for Lua share. Each module is `outlast.core.NAME`, is bound in NAME.c,
 * and is documented by its Lua type annotations. */
#ifndef OUTLAST_BIND_BIND_H
#define OUTLAST_BIND_BIND_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/mask.h"
#include "base/regex.h"
#include "cause/cause.h"
#include "journal/record.h"
#include "journal/writer.h"
#include "merge/source.h"
#include "merge/table.h"
#include "merge/tally.h"

#include <lauxlib.h>
#include <lua.h>

/* Raises outlast's Lua failure object: a fault of the input or the system, not a bug. */
int bind_fail(lua_State *L, const Error *error);
void bind_push_failure(lua_State *L, const Error *error);

/* Pushes a zeroed object of the class `name`, whose metatable is made on first use. */
void *bind_new(lua_State *L, const char *name, size_t size, const luaL_Reg *methods,
               lua_CFunction close);

/* Pushes an empty Buffer that is freed even if Lua unwinds through the caller. */
Buffer *bind_buffer(lua_State *L);

/* Pushes a buffer's contents, and frees it. Returns 1. */
int bind_return(lua_State *L, Buffer *buffer);

/* Pushes what `add` makes of the first argument, which is a string. Returns 1. */
int bind_convert(lua_State *L, void (*add)(Buffer *out, const char *bytes, size_t length));

/* A field of the table at `index`, which is left on the stack. The text is NULL if it is absent. */
bool bind_flag_field(lua_State *L, int index, const char *name);
const char *bind_optional_text(lua_State *L, int index, const char *name);

/* Set a field of the table on top of the stack. A NULL `text` sets nothing. */
void bind_set_text(lua_State *L, const char *name, const char *text);
void bind_set_number(lua_State *L, const char *name, double number);
void bind_set_integer(lua_State *L, const char *name, lua_Integer number);
void bind_set_flag(lua_State *L, const char *name, bool flag);

/* Appends the value on top of the stack to the list below it. */
void bind_append(lua_State *L);

/* From record.c. The record that it parses is valid until the next call. */
void bind_push_record(lua_State *L, const Record *record);
const Record *bind_parse_record(const char *line);

/* From journal.c. */
Writer *bind_check_writer(lua_State *L, int index);

/* From mask.c. */
const Mask *bind_check_mask(lua_State *L, int index);

/* From regex.c: searches with the regular expression at `index`. */
Match bind_find_regex(lua_State *L, int index, const char *text, size_t length);

/* From plan.c: goes through the targets that contain a test, narrowest first, and pushes the entry
 * of the next that is a key of the table at `entries`. It pushes nothing at the end. */
typedef struct TargetWalk {
    int entries;
    const char *id;
    ptrdiff_t length; /* of the next target, which is a prefix of `id`; -1 at the end */
} TargetWalk;

TargetWalk bind_walk_targets(int entries, const char *id);
bool bind_push_next_entry(lua_State *L, TargetWalk *walk);

/* From json.c: adds the value at `index` to `out`. */
void bind_encode(lua_State *L, int index, Buffer *out, bool indented);

/* Also from json.c: the table at `index`, through bind_parse_record. */
const Record *bind_check_record(lua_State *L, int index);

/* From merge.c. The first pops a source's table, and returns a Source for the caller to free. */
Source *bind_check_source(lua_State *L, size_t number);
void bind_push_source(lua_State *L, const Source *source);

/* From results.c. */
Table *bind_push_results(lua_State *L);
void bind_push_history(lua_State *L, const History *history);

/* From list.c. The first pushes an empty list for the Table at index `results`, which the caller
 * has checked, and returns its array to be filled. The last encodes the value on top of the stack
 * if it is such a list. */
Node ***bind_push_list(lua_State *L, int results);
int bind_push_result(lua_State *L, const Node *node);
bool bind_encode_list(lua_State *L, Json *json);

/* Also from list.c: the Table at `index`, whose class has this name. */
#define BIND_TABLE "outlast.Table"
Table *bind_check_results(lua_State *L, int index);

/* Also from list.c. A sublist is empty, and of the same table as the list at index 1. */
Node **bind_check_list(lua_State *L, int index);
Node ***bind_push_sublist(lua_State *L);
int bind_push_tally(lua_State *L, const Tally *counts);

/* Call this if the process is about to exit: freeing a large table takes time, and has no use. */
void bind_leave_results(void);

/* NULL for nil. */
const CauseRule *bind_check_cause_rules(lua_State *L, int index);

/* Sets a cause's fields in the table on the top of the stack. */
void bind_set_cause(lua_State *L, const Cause *cause);

int bind_open_agent(lua_State *L);
int bind_open_archive(lua_State *L);
int bind_open_causes(lua_State *L);
int bind_open_console(lua_State *L);
int bind_open_csv(lua_State *L);
int bind_open_file(lua_State *L);
int bind_open_gpu(lua_State *L);
int bind_open_grid(lua_State *L);
int bind_open_journal(lua_State *L);
int bind_open_json(lua_State *L);
int bind_open_libraries(lua_State *L);
int bind_open_mask(lua_State *L);
int bind_open_merge(lua_State *L);
int bind_open_plan(lua_State *L);
int bind_open_processes(lua_State *L);
int bind_open_regex(lua_State *L);
int bind_open_report(lua_State *L);
int bind_open_results(lua_State *L);
int bind_open_selection(lua_State *L);
int bind_open_signatures(lua_State *L);
int bind_open_stats(lua_State *L);
int bind_open_supervisor(lua_State *L);
int bind_open_system(lua_State *L);
int bind_open_text(lua_State *L);
int bind_open_trials(lua_State *L);

#endif
