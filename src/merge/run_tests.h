/* Reading the log of run_tests.py, the PyTorch runner of naromero77amd/framework_scripts.
 *
 * Each result is a heading that names the test, and later a line with its state. When the tool runs
 * a process for each test, the output lies between the two. When it runs whole files, their output
 * comes first, in a section of its own, and retries are only announced. */
#ifndef OUTLAST_MERGE_RUN_TESTS_H
#define OUTLAST_MERGE_RUN_TESTS_H

#include "merge/source.h"

/* Reads an open source into an empty table. Fails if the text is not such a log. */
bool run_tests_read(Table *table, Source *source, Error *error);

#endif
