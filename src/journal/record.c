#include "journal/record.h"

#include "base/bounds.h"
#include "base/json.h"
#include "base/memory.h"

#include <string.h>

#define FIELD(member, kind)                                                                        \
    .name = #member, .name_length = sizeof #member - 1,                                            \
    .key = "\"" #member "\":", .offset = offsetof(Record, member), .type = (kind)

const Field record_fields[] = {
    {FIELD(event, FIELD_TEXT)},
    {FIELD(node, FIELD_TEXT)},
    {FIELD(state, FIELD_STATE)},
    {FIELD(time, FIELD_TIME), .in_every_result = true},
    {FIELD(duration, FIELD_SECONDS), .in_every_result = true},
    {FIELD(number, FIELD_COUNT)},
    {FIELD(attempts, FIELD_COUNT), .in_every_result = true},
    {FIELD(flaky, FIELD_FLAG), .in_every_result = true},
    {FIELD(order_dependent, FIELD_FLAG)},
    {FIELD(predates_change, FIELD_FLAG)},
    {FIELD(failed_earlier, FIELD_COUNT)},
    {FIELD(signals, FIELD_LIST), .in_every_result = true},
    {FIELD(signal, FIELD_TEXT)},
    {FIELD(exit_status, FIELD_OPTIONAL)},
    {FIELD(reason, FIELD_TEXT)},
    {FIELD(phase, FIELD_TEXT)},
    {FIELD(signature, FIELD_TEXT)},
    {FIELD(message, FIELD_TEXT)},
    {FIELD(cause_id, FIELD_TEXT)},
    {FIELD(cause, FIELD_TEXT)},
    {FIELD(cause_name, FIELD_TEXT)},
    {FIELD(kernel, FIELD_TEXT)},
    {FIELD(rank, FIELD_OPTIONAL)},
    {FIELD(known, FIELD_TEXT)},
    {FIELD(link, FIELD_TEXT)},
    {FIELD(quarantined, FIELD_FLAG)},
    {FIELD(revises, FIELD_STATE)},
    {FIELD(suite, FIELD_TEXT)},
    {FIELD(variant, FIELD_TEXT)},
    {FIELD(worker, FIELD_TEXT)},
    {FIELD(gpu, FIELD_TEXT)},
    {FIELD(keeper, FIELD_COUNT)},
    {FIELD(output, FIELD_TEXT)},
    {FIELD(offset, FIELD_COUNT)},
    {FIELD(bytes, FIELD_COUNT)},
    {FIELD(arm, FIELD_TEXT)},
    {FIELD(trial, FIELD_COUNT)},
    {FIELD(reruns, FIELD_COUNT)},
    {FIELD(inherited, FIELD_FLAG)},
    {FIELD(retry, FIELD_FLAG)},
    {FIELD(suspect, FIELD_FLAG)},
    {FIELD(format, FIELD_COUNT)},
    {FIELD(jump, FIELD_SECONDS)},
    {FIELD(nodes, FIELD_LIST)},
    {FIELD(piece, FIELD_COUNT)},
    {FIELD(suites, FIELD_LIST)},
    {FIELD(stale, FIELD_LIST)},
    {FIELD(beside, FIELD_LIST)},
    {FIELD(source, FIELD_TEXT)},
    {FIELD(runner, FIELD_TEXT)},
    {FIELD(architecture, FIELD_TEXT)},
    {FIELD(hip, FIELD_TEXT)},
    {FIELD(framework, FIELD_TEXT)},
    {FIELD(build_id, FIELD_TEXT)},
    {FIELD(program, FIELD_TEXT)},
    {FIELD(failed_at, FIELD_LIST)},
    {FIELD(traceback, FIELD_TEXT)},
    {FIELD(log, FIELD_TEXT)},
    {FIELD(importing, FIELD_TEXT)},
    {FIELD(skipped_parts, FIELD_TEXT)},
    {FIELD(skips, FIELD_COUNT)},
    {FIELD(deadline, FIELD_SECONDS)},
    {FIELD(linked, FIELD_FLAG)},
    {FIELD(changed, FIELD_FLAG)},
    {FIELD(spent, FIELD_FLAG)},
    {FIELD(continues, FIELD_FLAG)},
    {.name = NULL},
};

_Static_assert(COUNT_OF(record_fields) <= 128, "a Parser has a bit for each");

static const char *const state_names[STATE_COUNT] = {
    [STATE_PASSED] = "passed", [STATE_SKIPPED] = "skipped", [STATE_XFAILED] = "xfailed",
    [STATE_FAILED] = "failed", [STATE_ERROR] = "error",     [STATE_TIMEDOUT] = "timedout",
    [STATE_MISSED] = "missed",
};

/* The fields by a hash of their names, each in the first free slot from there. */
static const Field *slots[256];

static size_t slot_of(const char *name, size_t length)
{
    return (length * 41 + (unsigned char)name[0] * 7UL + (unsigned char)name[length - 1]) %
           COUNT_OF(slots);
}

__attribute__((constructor)) static void fill_slots(void)
{
    for (const Field *field = record_fields; field->name; field++) {
        size_t slot = slot_of(field->name, field->name_length);
        while (slots[slot])
            slot = (slot + 1) % COUNT_OF(slots);
        slots[slot] = field;
    }
}

const Field *record_field(const char *name, size_t length)
{
    if (length == 0)
        return NULL;
    for (size_t slot = slot_of(name, length); slots[slot]; slot = (slot + 1) % COUNT_OF(slots))
        if (slots[slot]->name_length == length && memcmp(slots[slot]->name, name, length) == 0)
            return slots[slot];
    return NULL;
}

static inline bool is_set(const void *member, FieldType type)
{
    switch (type) {
    case FIELD_TEXT:
        return *(const char *const *)member != NULL;
    case FIELD_STATE:
        return *(const State *)member != STATE_NONE;
    case FIELD_TIME:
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

inline bool record_has(const Record *record, const Field *field)
{
    return is_set(record_member(record, field), field->type) ||
           (field->in_every_result && record_is(record, "result"));
}

const void *record_member(const Record *record, const Field *field)
{
    return (const char *)record + field->offset;
}

/* In any letter case. strcasecmp's wide loads would stall on the NUL that was only just stored. */
static bool is_word(const char *text, const char *lower)
{
    for (; *lower; text++, lower++)
        if (*text != *lower && *text + ('a' - 'A') != *lower)
            return false;
    return *text == '\0';
}

bool record_is(const Record *record, const char *event)
{
    return record->event && (record->event == event || is_word(record->event, event));
}

bool record_has_reason(const Record *record, const char *reason)
{
    return record->reason && strcmp(record->reason, reason) == 0;
}

bool record_is_missed_as(const Record *result, const char *reason)
{
    return result->state == STATE_MISSED && record_has_reason(result, reason);
}

bool record_state_is_bad(State state, const char *reason)
{
    if (state == STATE_MISSED)
        return !reason || strcmp(reason, "excluded") != 0;
    return record_state_is_failure(state);
}

bool record_is_quarantined(bool is_marked, const char *reason)
{
    return is_marked ||
           (reason && (strcmp(reason, "host-lost") == 0 || strcmp(reason, "quarantined") == 0));
}

WorkerId record_worker_id(const Record *record)
{
    char *rest = "";
    long launch = record->worker ? strtol(record->worker, &rest, 10) : 0;
    return (WorkerId){launch, *rest == '.' ? (int)strtol(rest + 1, NULL, 10) : 0};
}

bool record_check(const Record *record, Error *error)
{
    /* The year 5138. Later times are probably in milliseconds, and would win over every other
     * source. */
    static const double LAST_TIME = 1e11;
    enum { MAX_ATTEMPTS = 1000000 };
    const char *event = record->event;
    if (record->node && strnlen(record->node, BOUNDS_ID + 1) > BOUNDS_ID)
        return error_set(error, "this %s's ID is longer than %d MiB", event, BOUNDS_ID >> 20);
    if (!(record->time >= 0 && record->time < LAST_TIME))
        return error_set(error, "this %s's time is not a number of seconds since 1970", event);
    if (!(record->duration >= 0 && record->duration < LAST_TIME))
        return error_set(error, "this %s's duration is not a number of seconds", event);
    if (record->attempts < 0 || record->attempts > MAX_ATTEMPTS)
        return error_set(error, "this %s's attempts are not from 0 to %d", event, MAX_ATTEMPTS);
    if (arrlenu(record->signals) > BOUNDS_SIGNALS)
        return error_set(error, "this %s has over %d signals", event, BOUNDS_SIGNALS);
    return true;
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
    case FIELD_TIME:
        json_exact(json, *(const double *)member);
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
            yajl_gen_string(json.generator, (const unsigned char *)field->name, field->name_length);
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
        if ((*name | ('a' - 'A')) == *state_names[state] && is_word(name, state_names[state]))
            return state;
    return STATE_NONE;
}

bool record_state_is_failure(State state)
{
    return state == STATE_FAILED || state == STATE_ERROR || state == STATE_TIMEDOUT;
}
