/* The top of a stack, which identifies a crash or a hang that has no message. It reads the stacks
 * of faulthandler, gdb, c10 and the sanitizers. */
#ifndef OUTLAST_CAUSE_STACK_H
#define OUTLAST_CAUSE_STACK_H

#include "cause/view.h"

/* Frames that say nothing are passed over: libc's, the interpreter's, the standard library's, and
 * wrappers. So is a test's own function, whose name differs from test to test. */
typedef struct Top {
    View function, file; /* empty if no frame says anything; `file` is only for Python */
    bool is_waiting;     /* for another process */
} Top;

/* Of the first native stack in the text. */
Top stack_native(View text);

/* Of the first set of Python threads in the text: the thread that crashed, or else the main
 * thread. */
Top stack_python(View text, bool has_crashed);

#endif
