#include "native/program.h"

#include "base/embedded.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "native/channel.h"
#include "proc/child.h"
#include "proc/signals.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PIPE_BYTES = 1 << 20, PATIENCE_MILLISECONDS = 4 };

static const ExcerptLimits LISTING_KEPT = {.head = 32 << 20, .tail = 32 << 20};

static void name_descriptor(char *path, int descriptor)
{
    snprintf(path, LINK_PATH_BYTES, "/proc/%d/fd/%d", getpid(), descriptor);
}

static bool add_file(Program *program, char *path, const void *bytes, size_t length)
{
    int descriptor = memfd_create("outlast", MFD_CLOEXEC);
    arrput(program->descriptors, descriptor);
    name_descriptor(path, descriptor);
    return descriptor >= 0 && file_write_all(descriptor, bytes, length);
}

/* We keep both ends, so neither side ever reads an end of file. */
static bool add_pipe(Program *program, char *path, int end, int *ours)
{
    int ends[2] = {-1, -1};
    bool ok = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
    arrput(program->descriptors, ends[0]);
    arrput(program->descriptors, ends[1]);
    name_descriptor(path, *ours = ends[end]);
    return ok;
}

/* Puts `value` after the variable's present value, if it has one. */
static void extend_variable(char ***environment, const char *prefix, const char *value)
{
    Buffer whole = {0};
    buffer_add_text(&whole, prefix);
    for (size_t i = arrlenu(*environment); i-- > 0;) {
        const char *present = text_after((*environment)[i], prefix);
        if (present) {
            buffer_format(&whole, *present ? "%s:" : "%s", present);
            free((*environment)[i]);
            arrdel(*environment, i);
        }
    }
    buffer_add_text(&whole, value);
    arrput(*environment, whole.data);
}

static bool add_library(Program *program, char ***environment, char *link_path)
{
    Link *link = &program->link;
    const Embedded *library = embedded_get("native/preload.so");
    link->framework = program->framework->link;
    name_descriptor(link->mark, CHILD_MARK);
    if (getrandom(link->marker, sizeof link->marker, 0) != sizeof link->marker ||
        !add_file(program, link->preload, library->text, (size_t)(library->end - library->text)) ||
        !add_pipe(program, link->answers, 1, &program->answers) ||
        !add_pipe(program, link->wake, 0, &program->wake) || !add_file(program, link_path, "", 0))
        return false;
    link->marker[0] = '\xff'; /* not in any text, so the end of a line is never held back */
    extend_variable(environment, "LD_PRELOAD=", link->preload);
    extend_variable(environment, "ASAN_OPTIONS=", "verify_asan_link_order=0");
    extend_variable(environment, LINK_VARIABLE "=", link_path);
    return true;
}

static char **copy_strings(char *const *strings)
{
    char **copy = NULL;
    for (size_t i = 0; i < arrlenu(strings); i++)
        arrput(copy, memory_copy(strings[i]));
    return copy;
}

static void close_descriptors(Program *program)
{
    for (size_t i = 0; i < arrlenu(program->descriptors); i++)
        file_close(&program->descriptors[i]);
    arrfree(program->descriptors);
}

static bool write_file(const char *path, Buffer *contents, Error *error)
{
    int descriptor = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    bool ok = (descriptor >= 0 && file_write_all(descriptor, contents->data, contents->length)) ||
              error_system(error, "write", "the list of cases");
    file_close(&descriptor);
    buffer_free(contents);
    return ok;
}

bool program_give_cases(Program *program, const char *const *names, size_t count, Error *error)
{
    Buffer text = {0};
    program->framework->write_filter(names, count, &text);
    if (!write_file(program->link.filter, &text, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&text, names[i]);
        buffer_add_text(&text, "\n");
    }
    return write_file(program->link.names, &text, error);
}

/* The library reads the link as the program loads, so the output's pipe must have its name first.
 */
static bool spawn(Program *program, Purpose purpose, const char *link_path, Error *error)
{
    Foreground *process = &program->process;
    if (!foreground_open(process, error))
        return false;
    name_descriptor(program->link.output, process->output);
    fcntl(process->output, F_SETPIPE_SZ, PIPE_BYTES);
    Buffer link = {0};
    buffer_add(&link, &program->link, sizeof program->link);
    bool ok = (purpose != PURPOSE_MANY || write_file(link_path, &link, error)) &&
              foreground_start(process, error);
    buffer_free(&link);
    if (!ok)
        foreground_close(process);
    return ok;
}

bool program_start(Program *program, Purpose purpose, const char *const *names, size_t count,
                   Error *error)
{
    Link *link = &program->link;
    char **arguments = copy_strings(program->arguments), link_path[LINK_PATH_BYTES] = "";
    char **environment = copy_strings(program->environment);
    *link = (Link){0};
    bool ok = (add_file(program, link->filter, "", 0) && add_file(program, link->names, "", 0) &&
               add_file(program, link->report, "", 0) &&
               (purpose != PURPOSE_MANY || add_library(program, &environment, link_path))) ||
              error_system(error, "run", arguments[0]);
    program->framework->add_flags(&arguments, link, purpose);
    arrput(arguments, NULL);
    arrput(environment, NULL);
    program->process = (Foreground){
        .arguments = arguments,
        .environment = environment,
        .directory = program->directory,
        .joins_errors = true,
        .core_bytes = program->core_bytes,
    };
    program->is_open = ok && program_give_cases(program, names, count, error) &&
                       spawn(program, purpose, link_path, error);
    memory_free_strings(arguments);
    memory_free_strings(environment);
    if (!program->is_open)
        close_descriptors(program);
    return program->is_open;
}

static bool check_listing_status(const Program *program, const Buffer *printed, Error *error)
{
    int status = program->process.status;
    bool has_count = program->framework->lists_with_count && strstr(buffer_text(printed), "\t@");
    if (WIFSIGNALED(status))
        return error_set(error, "listing its cases, it died of %s", signals_name(WTERMSIG(status)));
    return WEXITSTATUS(status) == 0 || has_count ||
           error_set(error, "listing its cases, it exited with status %d", WEXITSTATUS(status));
}

bool program_list(Program *program, CaseHandler handle, void *context, Error *error)
{
    if (!program_start(program, PURPOSE_LIST, NULL, 0, error))
        return false;
    Excerpt output = {.limits = LISTING_KEPT};
    Buffer printed = {0};
    for (; program->process.pid; buffer_clear(&printed)) {
        foreground_wait(&program->process, -1, &printed);
        excerpt_add(&output, printed.data, printed.length);
    }
    excerpt_text(&output, &printed);
    bool is_cut = program->framework->lists_with_count && output.total > printed.length;
    bool ok = check_listing_status(program, &printed, error) && !program->process.asked &&
              (!is_cut || error_set(error, "its list of cases is longer than 64 MiB")) &&
              program->framework->read_list(&program->link, &printed, handle, context, error);
    if (!ok)
        file_write_all(STDOUT_FILENO, printed.data, printed.length);
    excerpt_clear(&output);
    buffer_free(&printed);
    program_close(program);
    return ok;
}

/* The supervisor ignores messages once it has begun to terminate us, but not output. */
static void pass_on(Program *program, size_t length)
{
    const char *bytes = buffer_text(&program->unread) + program->taken;
    if (program->process.is_late)
        file_write_all(STDOUT_FILENO, bytes, length);
    else
        channel_add_output(bytes, length);
    excerpt_add(&program->output, bytes, length);
    program->taken += length;
}

/* Passes on the output before the next frame, or before bytes that may begin a frame. Returns
 * whether all of that frame has been read. */
static bool find_frame(Program *program, Frame *frame)
{
    const char *start = buffer_text(&program->unread) + program->taken,
               *marker = program->link.marker;
    const char *end = start + (program->unread.length - program->taken), *at = start;
    for (; marker[0] && (at = memchr(at, marker[0], (size_t)(end - at))); at++) {
        size_t rest = (size_t)(end - at);
        if (memcmp(at, marker, rest < LINK_MARKER_BYTES ? rest : LINK_MARKER_BYTES) != 0)
            continue;
        pass_on(program, (size_t)(at - start));
        if (rest >= sizeof *frame)
            memcpy(frame, at, sizeof *frame);
        return rest >= sizeof *frame && rest >= sizeof *frame + frame->length;
    }
    pass_on(program, (size_t)(end - start));
    return false;
}

static bool read_more(Program *program, int other)
{
    channel_flush();
    buffer_drop(&program->unread, program->taken);
    program->taken = 0;
    return foreground_wait(&program->process, other, &program->unread);
}

static void sleep_unless_awaited(const Program *program)
{
    char bytes[64];
    channel_flush();
    if (poll(&(struct pollfd){program->wake, POLLIN, 0}, 1, PATIENCE_MILLISECONDS) > 0)
        (void)!read(program->wake, bytes, sizeof bytes);
}

bool program_next_frame(Program *program, bool is_patient, Frame *frame, const char **report)
{
    while (!find_frame(program, frame)) {
        if (!program->process.pid)
            return false;
        if (is_patient && program->unread.length < PIPE_BUF * 8)
            sleep_unless_awaited(program);
        read_more(program, -1);
    }
    *report = program->unread.data + program->taken + sizeof *frame;
    program->taken += sizeof *frame + frame->length;
    return true;
}

void program_await_command(Program *program)
{
    Frame frame;
    for (bool has_command = channel_has_line(); program->process.pid && !has_command;) {
        has_command = read_more(program, CHILD_CHANNEL);
        find_frame(program, &frame);
    }
}

void program_answer(Program *program, Answer answer)
{
    char bytes[64];
    (void)!read(program->wake, bytes, sizeof bytes);
    (void)!write(program->answers, &answer, sizeof answer);
}

void program_close(Program *program)
{
    if (!program->is_open)
        return;
    program->is_open = false;
    channel_flush();
    foreground_close(&program->process);
    close_descriptors(program);
    buffer_free(&program->unread);
    program->taken = 0;
}

void program_free(Program *program)
{
    program_close(program);
    memory_free_strings(program->arguments);
    memory_free_strings(program->environment);
    free(program->directory);
    excerpt_clear(&program->output);
    *program = (Program){0};
}
