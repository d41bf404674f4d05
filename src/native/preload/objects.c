#include "native/preload/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, STACK_SEARCHED = 16 << 10, MAX_FILTERS = 8 };

typedef struct String {
    char *data;
    size_t length, capacity, rest_of_short_text;
} String;

typedef struct TestPartResult {
    unsigned type;
    String file;
    int line;
    String summary, message;
} TestPartResult;

/* The program may have copied the flag, and nothing shows which is the original. */
static struct {
    String *variable, saved;
} filters[MAX_FILTERS];
static size_t filter_count;
static bool is_lent;

/* The kernel reads a path up to its NUL, and fails where we would crash. */
static bool is_readable_text(const void *text)
{
    return syscall(SYS_faccessat, -1, text, F_OK) == 0 || errno != EFAULT;
}

static bool is_placeholder(const String *string)
{
    bool is_same = string->length == strlen(LINK_PLACEHOLDER) &&
                   string->capacity >= string->length && is_readable_text(string->data);
    /* Not strcmp: a sanitizer's would end the program for reading what may be any memory. */
    for (size_t i = 0; is_same && i < sizeof LINK_PLACEHOLDER; i++)
        is_same = ((const volatile char *)string->data)[i] == LINK_PLACEHOLDER[i];
    return is_same;
}

static int search_variables(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        for (start += -start % sizeof(size_t); start + sizeof(String) <= end;
             start += sizeof(size_t)) {
            String *string = (String *)start; /* NOLINT(performance-no-int-to-ptr) */
            if (filter_count < MAX_FILTERS && is_placeholder(string))
                filters[filter_count++].variable = string;
        }
    }
    return 0;
}

bool objects_find_filter(void)
{
    dl_iterate_phdr(search_variables, NULL);
    return filter_count > 0;
}

void objects_lend_filter(Text filter)
{
    is_lent = true;
    for (size_t i = 0; i < filter_count; i++) {
        filters[i].saved = *filters[i].variable;
        *filters[i].variable = (String){(char *)filter.start, filter.length, filter.length, 0};
    }
}

void objects_take_back_filter(void)
{
    for (size_t i = 0; is_lent && i < filter_count; i++) {
        *filters[i].variable = filters[i].saved;
        filters[i].variable->length = 1;
        memcpy(filters[i].variable->data, "*", 2);
    }
    is_lent = false;
}

PartType objects_part_type(size_t file_length, int line, size_t message_length)
{
    static const PartType types[] = {PART_SUCCESS, PART_FAILURE, PART_FAILURE, PART_SKIP};
    const char *start = __builtin_frame_address(0);
    for (const char *at = start; at < start + STACK_SEARCHED; at += sizeof(size_t)) {
        const char *last = at + sizeof(TestPartResult) - sizeof(size_t);
        if ((uintptr_t)last % PAGE_BYTES == 0 && !is_readable_text(last))
            break;
        const TestPartResult *part = (const TestPartResult *)at;
        if (part->line == line && part->file.length == file_length &&
            part->message.length == message_length && part->summary.length <= message_length &&
            part->file.data && part->summary.data && part->message.data &&
            part->type < sizeof types / sizeof *types)
            return types[part->type];
    }
    return PART_UNKNOWN;
}
