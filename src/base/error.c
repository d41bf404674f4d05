#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool error_set(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->number = 0;
    return false;
}

bool error_system(Error *error, const char *operation, const char *object)
{
    int number = errno;
    error_set(error, "cannot %s %s: %s", operation, object, strerror(number));
    error->number = number;
    return false;
}
