/* Where a result was recorded, and on what. Many results share one Origin. */
#ifndef OUTLAST_MERGE_ORIGIN_H
#define OUTLAST_MERGE_ORIGIN_H

#include "base/memory.h"
#include "journal/record.h"

#include <stdint.h>

/* Any of the strings can be NULL. */
typedef struct Origin {
    const char *source; /* NULL within the run that made the result */
    const char *runner; /* set if the runner has its own meanings for the states */
    const char *architecture, *hip, *framework;
    const char *build_id; /* a digest of the software and of the test's file */
    const char *program;  /* tells apart native programs whose cases have the same IDs */

    /* Set by origin_keep. */
    uint32_t build;  /* equal for the same build, as far as the sources tell */
    size_t position; /* in Origins.all */
} Origin;

/* Owns its origins. A zeroed Origins is empty. */
typedef struct Origins {
    Origin **all; /* an array */
    Position *positions;
} Origins;

/* What a record says of its own origin. It borrows from the record. */
Origin origin_of(const Record *record);

/* Puts an origin's fields into a record. */
void origin_stamp(const Origin *origin, Record *record);

bool origin_is_shared(const Record *one, const Record *other);

/* The stored origin that equals `wanted`. It is added if it is new. */
const Origin *origin_keep(Origins *origins, const Origin *wanted);

/* The same for the build that a journal's survey record describes. Returns an array: the origin of
 * each of its suites, and last the origin of any other suite. */
const Origin **origin_of_survey(Origins *origins, const Record *survey);

/* `text` can be NULL. The hash is the same in every release, since merged results store it. */
uint32_t origin_hash(const char *text, uint32_t seed);

void origin_free_all(Origins *origins);

#endif
