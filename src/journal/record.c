#include "journal/record.h"

#include "base/json.h"
#include "base/memory.h"

#include <string.h>

#define FIELD(member, kind) .name = #member, .offset = offsetof(Record, member), .type = (kind)

const Field record_fields[] = {
    {FIELD(event, FIELD_TEXT)},
    {FIELD(node, FIELD_TEXT)},
    {FIELD(state, FIELD_STATE)},
    {FIELD(time, FIELD_SECONDS), .in_every_result = true},
    {FIELD(duration, FIELD_SECONDS), .in_every_result = true},
    {FIELD(number, FIELD_COUNT)},
    {FIELD(attempts, FIELD_COUNT), .in_every_result = true},
    {FIELD(flaky, FIELD_FLAG), .in_every_result = true},
    {FIELD(signals, FIELD_LIST), .in_every_result = true},
    {FIELD(signal, FIELD_TEXT)},
    {FIELD(exit_status, FIELD_OPTIONAL)},
    {FIELD(reason, FIELD_TEXT)},
    {FIELD(phase, FIELD_TEXT)},
    {FIELD(signature, FIELD_TEXT)},
    {FIELD(message, FIELD_TEXT)},
    {FIELD(known, FIELD_TEXT)},
    {FIELD(link, FIELD_TEXT)},
    {FIELD(quarantined, FIELD_FLAG)},
    {FIELD(suite, FIELD_TEXT)},
    {FIELD(worker, FIELD_TEXT)},
    {FIELD(gpu, FIELD_TEXT)},
    {FIELD(keeper, FIELD_COUNT)},
    {FIELD(output, FIELD_TEXT)},
    {FIELD(reruns, FIELD_COUNT)},
    {FIELD(inherited, FIELD_FLAG)},
    {FIELD(retry, FIELD_FLAG)},
    {FIELD(suspect, FIELD_FLAG)},
    {FIELD(format, FIELD_COUNT)},
    {FIELD(nodes, FIELD_LIST)},
    {FIELD(suites, FIELD_LIST)},
    {FIELD(traceback, FIELD_TEXT)},
    {FIELD(log, FIELD_TEXT)},
    {FIELD(importing, FIELD_TEXT)},
    {FIELD(spent, FIELD_FLAG)},
    {.name = NULL},
};

static const char *const state_names[STATE_COUNT] = {
    [STATE_PASSED] = "passed", [STATE_SKIPPED] = "skipped", [STATE_XFAILED] = "xfailed",
    [STATE_FAILED] = "failed", [STATE_ERROR] = "error",     [STATE_TIMEDOUT] = "timedout",
    [STATE_MISSED] = "missed",
};

static bool is_set(const void *member, FieldType type)
{
    switch (type) {
    case FIELD_TEXT:
        return *(const char *const *)member != NULL;
    case FIELD_STATE:
        return *(const State *)member != STATE_NONE;
    case FIELD_SECONDS:
        return *(const double *)member != 0;
    case FIELD_COUNT:
        return *(const long *)member != 0;
    case FIELD_OPTIONAL:
        return ((const Optional *)member)->present;
    case FIELD_FLAG:
        return *(const bool *)member;
    case FIELD_LIST:
        return arrlenu(*(const char **const *)member) > 0;
    }
    return false;
}

bool record_has(const Record *record, const Field *field)
{
    return is_set(record_member(record, field), field->type) ||
           (field->in_every_result && record_is(record, "result"));
}

const void *record_member(const Record *record, const Field *field)
{
    return (const char *)record + field->offset;
}

bool record_is(const Record *record, const char *event)
{
    return record->event && strcmp(record->event, event) == 0;
}

static void write_list(Json *json, const char **list)
{
    yajl_gen_array_open(json->generator);
    for (size_t i = 0; i < arrlenu(list); i++)
        json_text(json, list[i]);
    yajl_gen_array_close(json->generator);
}

static void write_member(Json *json, const void *member, FieldType type)
{
    switch (type) {
    case FIELD_TEXT:
        json_text(json, *(const char *const *)member);
        break;
    case FIELD_STATE:
        json_text(json, record_state_name(*(const State *)member));
        break;
    case FIELD_SECONDS:
        json_number(json, *(const double *)member);
        break;
    case FIELD_COUNT:
        yajl_gen_integer(json->generator, *(const long *)member);
        break;
    case FIELD_OPTIONAL:
        yajl_gen_integer(json->generator, ((const Optional *)member)->value);
        break;
    case FIELD_FLAG:
        yajl_gen_bool(json->generator, *(const bool *)member);
        break;
    case FIELD_LIST:
        write_list(json, *(const char **const *)member);
        break;
    }
}

void record_write(const Record *record, Buffer *out)
{
    Json json = json_open(out, false);
    yajl_gen_map_open(json.generator);
    for (const Field *field = record_fields; field->name; field++) {
        if (record_has(record, field)) {
            json_text(&json, field->name);
            write_member(&json, record_member(record, field), field->type);
        }
    }
    yajl_gen_map_close(json.generator);
    json_close(&json);
    buffer_add_text(out, "\n");
}

const char *record_state_name(State state)
{
    return state_names[state];
}

State record_state_named(const char *name)
{
    for (State state = STATE_PASSED; state < STATE_COUNT; state++)
        if (strcmp(state_names[state], name) == 0)
            return state;
    return STATE_NONE;
}

bool record_state_is_failure(State state)
{
    return state == STATE_FAILED || state == STATE_ERROR || state == STATE_TIMEDOUT;
}
