#include "base/error.h"

#include "base/memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static char **names; /* an array, by descriptor */

void error_name_descriptor(int descriptor, const char *name)
{
    pthread_mutex_lock(&names_lock);
    while (arrlen(names) <= descriptor)
        arrput(names, NULL);
    memory_assign(&names[descriptor], name);
    pthread_mutex_unlock(&names_lock);
}

static void copy_with_name(Error *error, const char *text)
{
    static const char PREFIX[] = "/proc/self/fd/";
    const char *path = strstr(text, PREFIX);
    char *rest = NULL;
    size_t descriptor = path ? strtoul(path + strlen(PREFIX), &rest, 10) : 0;
    pthread_mutex_lock(&names_lock);
    if (path && descriptor < arrlenu(names) && names[descriptor])
        snprintf(error->text, sizeof error->text, "%.*s%s%s", (int)(path - text), text,
                 names[descriptor], rest);
    else
        snprintf(error->text, sizeof error->text, "%s", text);
    pthread_mutex_unlock(&names_lock);
}

bool error_set(Error *error, const char *format, ...)
{
    char text[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    copy_with_name(error, text);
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
