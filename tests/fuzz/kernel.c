/* Any bytes, as every file of /proc and /sys and as the kernel's log, are read without a fault. */
#include "base/file.h"
#include "base/memory.h"
#include "gpu/kernel_log.h"
#include "gpu/topology.h"
#include "proc/thread.h"
#include "proc/usage.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The linker substitutes these for the real functions. */
bool read_given(const char *path, size_t limit, Buffer *out,
                Error *error) __asm__("__wrap_file_read");
int *list_one(const char *format, ...) __asm__("__wrap_procfs_entries");

static Buffer given;

bool read_given(const char *path, size_t limit, Buffer *out, Error *error)
{
    (void)path, (void)limit, (void)error;
    buffer_add(out, buffer_text(&given), given.length);
    return true;
}

int *list_one(const char *format, ...)
{
    (void)format;
    int *numbers = NULL;
    arrput(numbers, 1);
    return numbers;
}

static void read_log(void)
{
    KernelLog log = {.descriptor = memfd_create("kmsg", 0)};
    file_write_all(log.descriptor, buffer_text(&given), given.length);
    lseek(log.descriptor, 0, SEEK_SET);
    Buffer text = {0};
    for (KernelLine line; kernel_log_next(&log, &line);)
        kernel_log_format(&line, &text);
    buffer_free(&text);
    kernel_log_close(&log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    buffer_clear(&given);
    buffer_add(&given, data, size);
    Gpu *gpus = topology_read();
    arrfree(gpus);
    thread_read(&(Thread){0}, 1, 1);
    usage_cores();
    usage_free_bytes();
    read_log();
    return 0;
}
