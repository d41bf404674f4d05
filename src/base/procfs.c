#include "base/procfs.h"

#include "base/file.h"
#include "base/memory.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SIZE_LIMIT = 1 << 20 };

#define FORMAT_PATH(path, format)                                                                  \
    char(path)[PATH_MAX];                                                                          \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(path, sizeof(path), format, arguments);                                              \
    va_end(arguments)

bool procfs_text(Buffer *out, const char *format, ...)
{
    FORMAT_PATH(path, format);
    buffer_clear(out);
    Error error;
    if (!file_read(path, SIZE_LIMIT, out, &error)) {
        errno = error.number;
        return false;
    }
    if (out->length > 0 && out->data[out->length - 1] == '\n')
        out->data[--out->length] = '\0';
    return true;
}

long long procfs_number(const char *format, ...)
{
    FORMAT_PATH(path, format);
    Buffer text = {0};
    procfs_text(&text, "%s", path);
    long long number = strtoll(buffer_text(&text), NULL, 0);
    buffer_free(&text);
    return number;
}

unsigned long long procfs_field(const char *fields, int position)
{
    for (; fields && *fields && position > 0; position--)
        fields = strchr(fields + 1, ' ');
    return fields ? strtoull(fields, NULL, 10) : 0;
}

void procfs_link(Buffer *out, const char *format, ...)
{
    FORMAT_PATH(path, format);
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    buffer_clear(out);
    buffer_add(out, target, length > 0 ? (size_t)length : 0);
}

static int compare_numbers(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int *procfs_entries(const char *format, ...)
{
    FORMAT_PATH(path, format);
    DIR *folder = opendir(path);
    if (!folder)
        return NULL;
    int *numbers = NULL;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (isdigit((unsigned char)entry->d_name[0]))
            arrput(numbers, (int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    if (numbers)
        qsort(numbers, arrlenu(numbers), sizeof *numbers, compare_numbers);
    return numbers;
}

long procfs_cpus(void)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
}
