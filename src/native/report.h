/* What a framework has reported so far about the case that is wanted from one process. A zeroed
 * Report is empty. */
#ifndef OUTLAST_NATIVE_REPORT_H
#define OUTLAST_NATIVE_REPORT_H

#include "base/xml.h"
#include "journal/record.h"
#include "native/link.h"

typedef struct Verdict {
    State state;
    Buffer message;
} Verdict;

/* Where the program is, if that may end the wanted case. */
typedef enum Boundary { BOUNDARY_NONE, BOUNDARY_SUITE, BOUNDARY_CASE, BOUNDARY_END } Boundary;

typedef struct Report {
    const char *wanted;
    Boundary boundary;
    Buffer name; /* of the case that began last; at BOUNDARY_SUITE, the start of its cases' names */
    Buffer output; /* that the framework captured, for the caller to take */

    Verdict verdict;
    bool has_ended;         /* the wanted case has, and what follows is its suite's teardown */
    bool is_uncertain;      /* it did not pass, and may have skipped or failed */
    bool is_dying;          /* the framework has caught a fatal signal, and will raise it again */
    bool has_other_failure; /* of a case that was not wanted */
    bool is_broken;         /* the rest of this report cannot be read */

    /* For the framework's reader. */
    Verdict of_program, of_suite; /* from their setup, so it applies to each of their cases */
    Verdict of_assertion;         /* from within the case, which may still pass */
    Buffer unread, suite, place, text, remark;
    Buffer *collecting; /* gets the text of the current XML element; or NULL */
    bool in_case, may_fail, has_unknown_part, suite_has_failed;
    XmlReader *xml;
} Report;

/* Keeps the worse of two states, with its first message. `place` is a file and a line, or NULL. */
void report_add(Verdict *verdict, State state, const char *message, const char *place);

bool report_is_wanted(const Report *report);

/* Forgets the verdict, and keeps what is known of the process. */
void report_want(Report *report, const char *name);

void report_free(Report *report);

#endif
