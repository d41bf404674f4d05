/* From a <testcase>'s attributes to its node, for each program that writes JUnit XML. For junit.c.
 */
#ifndef OUTLAST_MERGE_JUNIT_NAMES_H
#define OUTLAST_MERGE_JUNIT_NAMES_H

#include "base/xml.h"
#include "merge/junit_modules.h"

typedef enum Dialect {
    DIALECT_PYTEST,   /* and any unknown tool */
    DIALECT_UNITTEST, /* unittest-xml-reporting */
    DIALECT_GOOGLETEST,
    DIALECT_CATCH2,
    DIALECT_CTEST,
} Dialect;

/* Zero it, and set `modules` and `path`, which it borrows. */
typedef struct Namer {
    const Modules *modules;
    const char *path;           /* of the XML */
    Buffer suite;               /* the name of the <testsuite> */
    Buffer class_key, class_id; /* the last class that was resolved, and its ID */
} Namer;

typedef struct CaseId {
    Dialect dialect;
    Buffer node;     /* empty if the case has no name */
    Buffer program;  /* as in an Origin, or empty */
    bool is_subtest; /* its test can have more cases, which are not reruns */
    bool is_section; /* its test can have more cases, and the worst counts */
    bool is_fixture; /* it stands for setUpClass or similar */
} CaseId;

CaseId junit_names_read(Namer *namer, XmlAttributes attributes);

void junit_names_free_id(CaseId *id);
void junit_names_free(Namer *namer);

#endif
