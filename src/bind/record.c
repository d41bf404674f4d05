#include "bind/bind.h"
#include "journal/parser.h"

#include <string.h>

static void push_member(lua_State *L, const void *member, FieldType type)
{
    switch (type) {
    case FIELD_TEXT:
        lua_pushstring(L, *(const char *const *)member);
        break;
    case FIELD_STATE:
        lua_pushstring(L, record_state_name(*(const State *)member));
        break;
    case FIELD_TIME:
    case FIELD_SECONDS:
        lua_pushnumber(L, *(const double *)member);
        break;
    case FIELD_COUNT:
        lua_pushinteger(L, *(const long *)member);
        break;
    case FIELD_OPTIONAL:
        lua_pushinteger(L, ((const Optional *)member)->value);
        break;
    case FIELD_FLAG:
        lua_pushboolean(L, *(const bool *)member);
        break;
    case FIELD_LIST: {
        const char **list = *(const char **const *)member;
        lua_createtable(L, (int)arrlen(list), 0);
        for (size_t i = 0; i < arrlenu(list); i++) {
            lua_pushstring(L, list[i]);
            bind_append(L);
        }
    }
    }
}

const Record *bind_parse_record(const char *line)
{
    static Parser parser;
    Error error;
    parser_read(&parser, line, strlen(line), &error); /* our own JSON can only lack an event */
    return &parser.record;
}

void bind_push_record(lua_State *L, const Record *record)
{
    lua_createtable(L, 0, 8);
    for (const Field *field = record_fields; field->name; field++) {
        if (record_has(record, field)) {
            push_member(L, record_member(record, field), field->type);
            lua_setfield(L, -2, field->name);
        }
    }
}
