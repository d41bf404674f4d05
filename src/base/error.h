/* How failure is reported: a function returns false and describes why in the caller's Error. */
#ifndef OUTLAST_BASE_ERROR_H
#define OUTLAST_BASE_ERROR_H

#include <stdbool.h>

typedef struct Error {
    int number; /* errno, or 0 where the system was not at fault */
    char text[1024];
} Error;

/* Both return false, so that a failing function can end with `return error_set(...)`. */
bool error_set(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* "cannot <operation> <object>: <errno's text>" */
bool error_system(Error *error, const char *operation, const char *object);

/* Makes errors show `name`, which is copied, in place of /proc/self/fd/DESCRIPTOR. NULL undoes
 * this. */
void error_name_descriptor(int descriptor, const char *name);

#endif
