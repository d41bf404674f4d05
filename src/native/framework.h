/* What differs between test frameworks: their flags, their filters and their reports. */
#ifndef OUTLAST_NATIVE_FRAMEWORK_H
#define OUTLAST_NATIVE_FRAMEWORK_H

#include "native/report.h"

typedef enum Purpose {
    PURPOSE_LIST,
    PURPOSE_MANY,  /* with the preloaded library */
    PURPOSE_ALONE, /* one case, whose report is read when the program has ended */
} Purpose;

typedef void (*CaseHandler)(void *context, const char *name);

typedef struct Framework {
    LinkFramework link;
    bool lists_with_count; /* the exit status of a listing is the number of cases */

    /* Appends owned strings to the array. */
    void (*add_flags)(char ***arguments, const Link *link, Purpose purpose);

    /* With no names, it must match no case. */
    void (*write_filter)(const char *const *names, size_t count, Buffer *out);

    /* Reads the cases from the link's `report`, or from what the program printed. */
    bool (*read_list)(const Link *link, const Buffer *printed, CaseHandler handle, void *context,
                      Error *error);

    /* Takes the next part of a running program's report. */
    void (*take)(Report *report, const char *bytes, size_t length, PartType part);

    /* Reads the report of PURPOSE_ALONE, if there is any. */
    void (*read_report)(Report *report, const char *path);

    /* Whether the framework would pass over this case, and report nothing. It can be NULL. */
    bool (*is_disabled)(const char *name);
} Framework;

extern const Framework gtest_framework, catch2_framework, catch2_v2_framework;

#endif
