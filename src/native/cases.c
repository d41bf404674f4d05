#include "native/cases.h"

#include "base/text.h"
#include "native/channel.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* In a "progress" message, this deadline restores the policy's timeout. */
static const double POLICY_DEADLINE = -1;

enum { FILTER_BYTES = 1 << 20 };

static const char *current_name(const Cases *cases)
{
    return cases->names[cases->index];
}

static void close_program(Cases *cases)
{
    channel_mark()->takes_credit = false;
    program_close(&cases->program);
    report_free(&cases->report);
    cases->frame = (Frame){0};
    cases->awaits_cases = cases->has_begun_any = false;
}

static _Noreturn void die_with_program(Cases *cases)
{
    const Report *report = &cases->report;
    const Verdict *verdict = report->has_ended ? &report->verdict : &report->of_assertion;
    if (record_state_is_failure(verdict->state) && !report->is_dying && report->wanted)
        channel_send((Record){
            .event = "progress", .state = verdict->state, .message = verdict->message.data});
    int status = cases->program.process.status;
    program_close(&cases->program);
    if (WIFSIGNALED(status))
        foreground_die(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}

static void pass_on_captured(Cases *cases)
{
    Buffer *captured = &cases->report.output;
    channel_add_output(captured->data, captured->length);
    excerpt_add(&cases->program.output, captured->data, captured->length);
    buffer_clear(captured);
}

static void read_to_exit(Cases *cases)
{
    const char *bytes;
    while (program_next_frame(&cases->program, false, &cases->frame, &bytes))
        if (cases->frame.kind != FRAME_REPORT)
            program_answer(&cases->program, 0);
}

/* Leaves the program open only if it now waits for its cases. With START_WITH_CASES it is given
 * `names` as it starts. */
static bool start(Cases *cases, const char *const *names, size_t count, Error *error)
{
    Program *program = &cases->program;
    bool is_early = cases->mode == START_EARLY;
    const char *bytes;
    if (!program_start(program, PURPOSE_MANY, names, is_early ? 0 : count, error))
        return false;
    do
        cases->awaits_cases = program_next_frame(program, false, &cases->frame, &bytes);
    while (cases->awaits_cases && cases->frame.kind == FRAME_REPORT);
    if (cases->awaits_cases &&
        (cases->frame.kind == FRAME_READY || (cases->frame.kind == FRAME_TOO_LATE && !is_early)))
        return true;
    if (!cases->awaits_cases && program->process.status != 0)
        die_with_program(cases);
    cases->mode = cases->awaits_cases && is_early ? START_WITH_CASES : START_EACH_CASE;
    close_program(cases);
    return true;
}

bool cases_prepare(Cases *cases, Error *error)
{
    return start(cases, NULL, 0, error);
}

bool cases_receive(Cases *cases, Buffer *line)
{
    Program *program = &cases->program;
    if (program->is_open && cases->report.boundary != BOUNDARY_END) {
        program_await_command(program);
        if (!program->process.pid)
            die_with_program(cases);
    }
    return channel_receive(line);
}

static void set_deadline(double seconds)
{
    channel_send((Record){.event = "progress", .deadline = seconds});
}

static void begin_deadline(const Cases *cases)
{
    set_deadline(cases->timeout_seconds > 0 ? cases->timeout_seconds : POLICY_DEADLINE);
}

/* GoogleTest copies its filter twice for each case, unless the library replaces that filter. */
static size_t count_for_process(const Cases *cases)
{
    size_t rest = cases->count - cases->index, count = 0;
    if (cases->mode != START_WITH_CASES)
        return rest;
    for (size_t bytes = 0; count < rest && bytes < FILTER_BYTES; count++)
        bytes += strlen(cases->names[cases->index + count]) + 1;
    return count;
}

/* Gives the current case and those after it to a process, unless one has them already. */
static bool give_cases(Cases *cases, Error *error)
{
    Program *program = &cases->program;
    const char *const *names = cases->names + cases->index;
    while (!program->is_open && cases->mode != START_EACH_CASE) {
        set_deadline(cases->start_seconds);
        if (!start(cases, names, count_for_process(cases), error))
            return false;
        begin_deadline(cases);
        excerpt_clear(&program->output);
    }
    if (!cases->awaits_cases)
        return true;
    if (!program_give_cases(program, names, count_for_process(cases), error))
        return false;
    cases->awaits_cases = false;
    cases->line = 0;
    cases->began = link_time();
    channel_mark()->takes_credit = true;
    program_answer(program, 0);
    return true;
}

static void read_to_boundary(Cases *cases)
{
    Report *report = &cases->report;
    Mark *mark = channel_mark();
    const char *bytes;
    while (report->boundary == BOUNDARY_NONE) {
        if (!program_next_frame(&cases->program, mark->credit > 0, &cases->frame, &bytes))
            die_with_program(cases);
        cases->program.framework->take(report, bytes, cases->frame.length, cases->frame.part);
        pass_on_captured(cases);
        if (report->has_ended)
            mark->phase = PHASE_TEARDOWN;
        bool begins = report->boundary == BOUNDARY_SUITE || report->boundary == BOUNDARY_CASE;
        if (begins != (cases->frame.kind != FRAME_REPORT)) { /* the library and we disagree */
            report->is_broken = true;
            report->boundary = BOUNDARY_END;
            cases->mode = START_EACH_CASE; /* as when a wrapper starts several ranks */
        }
    }
}

/* Follows the running program through the current case, and leaves it at the boundary after that
 * case. Returns false if the program began something else instead. */
static bool follow(Cases *cases)
{
    Report *report = &cases->report;
    for (;; report->boundary = BOUNDARY_NONE) {
        read_to_boundary(cases);
        bool is_case = report->boundary == BOUNDARY_CASE;
        bool is_own = is_case ? report_is_wanted(report)
                              : report->boundary == BOUNDARY_SUITE && !report->has_ended &&
                                    text_after(report->wanted, report->name.data);
        if (!is_own)
            return report->has_ended || (report->boundary == BOUNDARY_END &&
                                         !cases->has_begun_any && !report->is_broken);
        if (is_case) {
            channel_mark()->phase = PHASE_CALL;
            cases->has_begun_any = true;
        }
        if (cases->frame.kind == FRAME_WAITS)
            program_answer(&cases->program, cases->line);
    }
}

static bool run_alone(Cases *cases, Error *error)
{
    Program *program = &cases->program;
    Report *report = &cases->report;
    close_program(cases);
    channel_mark()->phase = PHASE_CALL;
    begin_deadline(cases);
    if (!program_start(program, PURPOSE_ALONE, &report->wanted, 1, error))
        return false;
    read_to_exit(cases);
    program->framework->read_report(report, program->link.report);
    pass_on_captured(cases);
    int status = program->process.status;
    if (WIFSIGNALED(status) || report->boundary != BOUNDARY_END)
        die_with_program(cases);
    if (status != 0 && report->has_ended && !report->has_other_failure)
        report_add(&report->verdict, STATE_ERROR,
                   "the program failed outside the case, as in a setup or a teardown", NULL);
    program_close(program);
    return true;
}

/* A case that did not pass is a skip only if it also skips alone. */
static bool settle(Cases *cases, Error *error)
{
    Verdict first = cases->report.verdict;
    cases->report.verdict = (Verdict){0};
    bool ok = run_alone(cases, error);
    if (cases->report.verdict.state != STATE_SKIPPED)
        report_add(&cases->report.verdict, first.state, buffer_text(&first.message), NULL);
    buffer_free(&first.message);
    return ok;
}

static bool find_verdict(Cases *cases, Error *error)
{
    Report *report = &cases->report;
    bool (*is_disabled)(const char *) = cases->program.framework->is_disabled;
    if (is_disabled && !cases->runs_disabled && is_disabled(report->wanted)) {
        report_add(&report->verdict, STATE_SKIPPED, "disabled", NULL);
        return true;
    }
    if (!cases->program.is_open || (report->boundary == BOUNDARY_END && cases->has_begun_any))
        close_program(cases);
    if (!give_cases(cases, error))
        return false;
    bool was_followed = cases->mode != START_EACH_CASE && follow(cases);
    if (!was_followed)
        return run_alone(cases, error);
    if (!report->has_ended)
        report_add(&report->verdict, report->of_program.state,
                   buffer_text(&report->of_program.message), NULL);
    return !report->is_uncertain || settle(cases, error);
}

static void revise(Cases *cases)
{
    Buffer output = {0};
    excerpt_text(&cases->program.output, &output);
    cases->revise(cases->context, &cases->report.verdict, &output);
    buffer_free(&output);
}

/* Returns whether the next case has begun. */
static bool run_current(Cases *cases)
{
    Report *report = &cases->report;
    const Verdict *verdict = &report->verdict;
    Record finished = {.event = "finished", .state = STATE_MISSED, .reason = "not-collected"};
    finished.message = "the program did not run it: its cases may differ from process to process";
    report_want(report, current_name(cases));
    if (cases->timeout_seconds > 0)
        begin_deadline(cases);
    Error error;
    if (!find_verdict(cases, &error)) {
        finished.reason = "no-worker";
        finished.message = error.text;
    } else if (verdict->state != STATE_NONE) {
        if (cases->revise)
            revise(cases);
        finished = (Record){.event = "finished", .state = verdict->state};
        finished.message = verdict->message.length > 0 ? verdict->message.data : NULL;
    }
    finished.continues =
        cases->program.is_open && cases->frame.kind == FRAME_CONTINUES && !report->is_broken;
    double ended = finished.continues ? cases->frame.time : link_time();
    finished.duration = ended - cases->began;
    finished.spent = cases->ends_worker && cases->index + 1 == cases->count;
    cases->began = ended;
    cases->has_any_failure |= record_state_is_bad(finished.state, NULL);
    if (finished.continues)
        channel_mark()->phase = PHASE_SETUP;
    excerpt_clear(&cases->program.output);
    channel_send(finished);
    if (report->is_broken)
        close_program(cases);
    report_want(report, NULL);
    return finished.continues;
}

void cases_run(Cases *cases, const char *const *names, size_t count)
{
    Buffer command = {0};
    cases->names = names;
    cases->count = count;
    for (bool continues = false; cases->index < count; cases->index++) {
        if (!continues) {
            if (cases->index > 0 && !cases_receive(cases, &command))
                break;
            channel_mark()->phase = PHASE_SETUP;
            cases->began = link_time();
        }
        continues = run_current(cases);
        cases->line += strlen(current_name(cases)) + 1;
        buffer_clear(&command);
    }
    buffer_free(&command);
    channel_flush();
}

void cases_finish(Cases *cases)
{
    const Program *program = &cases->program;
    if (program->is_open && cases->report.boundary == BOUNDARY_END) {
        read_to_exit(cases);
        int status = program->process.status;
        if (WIFSIGNALED(status) || (status != 0 && !cases->has_any_failure))
            die_with_program(cases);
    }
    close_program(cases);
}

void cases_free(Cases *cases)
{
    report_free(&cases->report);
    program_free(&cases->program);
}
