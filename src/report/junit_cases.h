/* Results as the <testcase> elements of JUnit XML, named as pytest would name them.
 *
 * JUnit has no place for most fields of a result, and its names cannot be converted back to node
 * IDs. So each case also has its whole record as a property, which outlast reads back. */
#ifndef OUTLAST_REPORT_JUNIT_CASES_H
#define OUTLAST_REPORT_JUNIT_CASES_H

#include "merge/table.h"

/* Each can be empty. */
typedef struct CaseExtras {
    const char *prefix;     /* for the class */
    const char *properties; /* as XML */
    Buffer output;
} CaseExtras;

void junit_cases_write(const Node *node, const CaseExtras *extras, Buffer *out);

/* Adds text to the value of an attribute. */
void junit_cases_attribute(Buffer *out, const char *text, size_t length);

/* The same for a line of JSON, where characters that XML cannot contain become JSON's escapes. */
void junit_cases_record(Buffer *out, const char *line, size_t length);

#endif
