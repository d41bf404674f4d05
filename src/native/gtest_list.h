/* The names of a GoogleTest program's cases. */
#ifndef OUTLAST_NATIVE_GTEST_LIST_H
#define OUTLAST_NATIVE_GTEST_LIST_H

#include "native/framework.h"

/* Replaces `out` with a case's name. A filter cannot have "-" or ":", and "*" would match too much,
 * so the wildcard "?" replaces them. */
void gtest_list_name(Buffer *out, const char *suite, const char *test);

/* Reads the JSON of --gtest_list_tests as a stream, since it can have hundreds of megabytes. */
bool gtest_list_read(const char *path, CaseHandler handle, void *context, Error *error);

#endif
