#include "merge/earlier.h"

#include "proc/signals.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SIGNAL_COUNT = 64, FIRST_SORT = 8 };

static const double LATEST_SECONDS = 1e11;

static uint64_t bit_of_signal(const char *name, size_t length)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        const char *known = signals_name(number);
        if (strncmp(known, name, length) == 0 && known[length] == '\0')
            return UINT64_C(1) << (number - 1);
    }
    return 0;
}

static int compare(const void *left, const void *right)
{
    const Failure *one = left;
    const Failure *other = right;
    if (one->microseconds != other->microseconds)
        return one->microseconds > other->microseconds ? 1 : -1;
    return (one->build > other->build) - (one->build < other->build);
}

static void drop_repeats(Earlier *earlier)
{
    Failure *failures = earlier->failures;
    if (arrlenu(failures) < 2)
        return;
    qsort(failures, arrlenu(failures), sizeof *failures, compare);
    size_t kept = 1;
    for (size_t i = 1; i < arrlenu(failures); i++) {
        if (compare(&failures[i], &failures[kept - 1]) == 0)
            failures[kept - 1].signals |= failures[i].signals;
        else
            failures[kept++] = failures[i];
    }
    arrsetlen(earlier->failures, kept);
}

static void add(Earlier **place, Failure failure)
{
    Earlier *earlier = *place = *place ? *place : memory_zeroed(sizeof *earlier);
    size_t room = arrcap(earlier->failures);
    if (room >= FIRST_SORT && arrlenu(earlier->failures) == room) {
        drop_repeats(earlier);
        arrsetcap(earlier->failures, 2 * arrlenu(earlier->failures));
    }
    arrput(earlier->failures, failure);
}

static void add_from_string(Earlier **earlier, const char *text)
{
    char *at;
    double seconds = strtod(text, &at);
    if (at == text || !(fabs(seconds) < LATEST_SECONDS))
        return;
    Failure failure = {.microseconds = llround(seconds * 1e6)};
    failure.build = (uint32_t)strtoul(at, &at, 16);
    for (size_t length; (length = strcspn(at += strspn(at, " "), " ")) > 0; at += length)
        failure.signals |= bit_of_signal(at, length);
    add(earlier, failure);
}

static Failure failure_of(const Record *result, const Origin *origin)
{
    Failure failure = {.microseconds = llround(result->time * 1e6), .build = origin->build};
    if (result->time == 0)
        failure.microseconds = -(int64_t)origin_hash(origin->source, 0);
    for (size_t i = 0; i < arrlenu(result->signals); i++)
        failure.signals |= bit_of_signal(result->signals[i], strlen(result->signals[i]));
    return failure;
}

static void note_cause(Earlier *earlier, double time, const Record *failure)
{
    if (time >= earlier->latest && (failure->signature || failure->message)) {
        earlier->latest = time;
        memory_assign(&earlier->signature, failure->signature);
        memory_assign(&earlier->message, failure->message);
        free(earlier->cause);
        earlier->cause = result_keep_cause(failure);
    }
}

static Record described(const Earlier *earlier)
{
    Details details = {
        .signature = earlier->signature, .message = earlier->message, .cause = earlier->cause};
    return result_record(&(Result){.details = &details}, "");
}

static bool has_failed(const Record *result)
{
    return record_state_is_failure(result->state) || record_is_missed_as(result, "host-lost");
}

void earlier_note(Earlier **earlier, const Record *result, const Origin *origin)
{
    for (size_t i = 0; i < arrlenu(result->failed_at); i++)
        add_from_string(earlier, result->failed_at[i]);
    if (origin && has_failed(result)) {
        add(earlier, failure_of(result, origin));
        note_cause(*earlier, result->time, result);
    } else if (*earlier && result->failed_earlier > 0 && result->state == STATE_PASSED) {
        note_cause(*earlier, 0, result);
    }
}

void earlier_add_all(Earlier **earlier, const Earlier *more)
{
    for (size_t i = 0; more && i < arrlenu(more->failures); i++)
        add(earlier, more->failures[i]);
    if (more && *earlier) {
        Record failure = described(more);
        note_cause(*earlier, more->latest, &failure);
    }
}

void earlier_forget(Earlier *earlier, double time)
{
    for (size_t i = arrlenu(earlier->failures); i-- > 0;)
        if (earlier->failures[i].microseconds < llround(time * 1e6))
            arrdelswap(earlier->failures, i);
}

void earlier_apply(Earlier *earlier, Result *winner, const Origin *origin)
{
    drop_repeats(earlier);
    Record result = result_record(winner, "");
    if (has_failed(&result) || result.state == STATE_MISSED) {
        Failure own = failure_of(&result, origin);
        for (size_t i = arrlenu(earlier->failures); i-- > 0;)
            if (compare(&earlier->failures[i], &own) == 0)
                arrdel(earlier->failures, i);
        return;
    }
    uint64_t signals = 0;
    for (size_t i = 0; i < arrlenu(earlier->failures); i++) {
        signals |= earlier->failures[i].signals;
        winner->flaky |=
            winner->state == STATE_PASSED && earlier->failures[i].build == origin->build;
    }
    for (; signals; signals &= signals - 1)
        result_add_signal(winner, signals_name(__builtin_ctzll(signals) + 1));
    winner->failed_earlier = (int)arrlen(earlier->failures);
    if (winner->flaky && !result.signature && !result.message) {
        Record failure = described(earlier);
        result_set_failure(winner, &failure);
    }
}

char **earlier_to_strings(const Earlier *earlier)
{
    char **all = NULL;
    for (size_t i = 0; earlier && i < arrlenu(earlier->failures); i++) {
        const Failure *failure = &earlier->failures[i];
        Buffer text = {0};
        buffer_format(&text, "%.6f %08" PRIx32, (double)failure->microseconds / 1e6,
                      failure->build);
        for (uint64_t left = failure->signals; left; left &= left - 1)
            buffer_format(&text, " %s", signals_name(__builtin_ctzll(left) + 1));
        arrput(all, text.data);
    }
    return all;
}

void earlier_free(Earlier *earlier)
{
    if (!earlier)
        return;
    arrfree(earlier->failures);
    free(earlier->signature);
    free(earlier->message);
    free(earlier->cause);
    free(earlier);
}
