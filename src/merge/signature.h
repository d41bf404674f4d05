/* Giving a failure its signature, if one of the policy's matches, and a message of one line. */
#ifndef OUTLAST_MERGE_SIGNATURE_H
#define OUTLAST_MERGE_SIGNATURE_H

#include "cause/cause.h"

/* It owns its members. */
typedef struct Signature {
    char *name;
    Regex *patterns; /* an array: any of them may match the exception or the output */
    char *signal;    /* it also matches a death by this signal, unless that is NULL */
    double priority;
} Signature;

/* Sets `*name` to the one of the array `all` that matches best, or to NULL, and fills the empty
 * `message`. The highest priority wins, and then the earliest match, since a first fault tends to
 * cause the later ones. The exception counts as coming before the output. With no match, the
 * message is the line of the failure's `cause`. Not for two threads. */
bool signature_classify(const Signature *all, const Record *failure, const Cause *cause,
                        View printed, const char **name, Buffer *message, Error *error);

/* Adds `text` to `out` as one short line, with addresses, pids and temporary paths replaced. */
bool signature_normalise(const char *text, size_t length, Buffer *out, Error *error);

void signature_free_all(Signature *all);

#endif
