/* The failed verdicts that a node has had in a merge, so that a later pass does not hide them.
 *
 * Each is identified by its time and its build. A merged result carries them in `failed_at`, as
 * text such as "1790000000.500000 1a2b3c4d SIGABRT", so merging in steps, or a source twice, counts
 * each once.
 */
#ifndef OUTLAST_MERGE_EARLIER_H
#define OUTLAST_MERGE_EARLIER_H

#include "journal/result.h"
#include "merge/origin.h"

typedef struct Failure {
    int64_t microseconds; /* if it is undated, a negative hash of its source */
    uint64_t signals;     /* a bit for each number, from 1 */
    uint32_t build;
} Failure;

typedef struct Earlier {
    Failure *failures; /* an array, which may have repeats until earlier_apply */
    double latest;     /* the time of the failure that the next three are from */
    char *signature, *message;
    KeptCause *cause;
} Earlier;

/* Adds the failures in a result's `failed_at` and, given an origin, the result itself if it is a
 * failure. `*earlier` is allocated when there is something to keep. */
void earlier_note(Earlier **earlier, const Record *result, const Origin *origin);

void earlier_add_all(Earlier **earlier, const Earlier *more);

/* Drops the failures before `time`. */
void earlier_forget(Earlier *earlier, double time);

/* If the winning result is good, gives it the number and the signals of the earlier failures. A
 * pass on the same build as any of them is flaky. */
void earlier_apply(Earlier *earlier, Result *winner, const Origin *origin);

/* An array for `failed_at`. The caller frees it with memory_free_strings. */
char **earlier_to_strings(const Earlier *earlier);

void earlier_free(Earlier *earlier);

#endif
