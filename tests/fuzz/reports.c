/* Fuzzes the readers of GoogleTest's and Catch2's lists and reports. The first byte chooses one. */
#include "base/file.h"
#include "native/framework.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_name(void *context, const char *name)
{
    *(size_t *)context += strlen(name);
}

/* Each line is a frame, as the library sends them. */
static void take_frames(const Framework *framework, Report *report, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        size_t length = (size_t)((newline ? newline + 1 : end) - text);
        framework->take(report, text, length, (PartType)(length % (PART_SKIP + 1)));
        report->boundary = BOUNDARY_NONE;
        text += length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Framework *const frameworks[] = {&gtest_framework, &catch2_framework,
                                                  &catch2_v2_framework};
    if (size == 0)
        return 0;
    const Framework *framework = frameworks[data[0] % 3];
    Buffer text = {0};
    buffer_add(&text, data + 1, size - 1);
    int file = memfd_create("report", 0);
    Link link = {0};
    snprintf(link.report, sizeof link.report, "/proc/self/fd/%d", file);
    file_write_all(file, text.data, text.length);

    Error error;
    size_t bytes = 0;
    framework->read_list(&link, &text, check_name, &bytes, &error);
    Report report = {.wanted = "A.b"};
    take_frames(framework, &report, text.data, text.length);
    report_free(&report);
    framework->read_report(&report, link.report);
    bool names_it = memmem(text.data, text.length, "name", 4) != NULL;
    if (report.verdict.state == STATE_PASSED && !names_it && !strchr(text.data, '&') &&
        strlen(text.data) == text.length)
        abort(); /* a pass for a case that the report does not have */
    report_free(&report);
    buffer_free(&text);
    close(file);
    return 0;
}
