/* Prints the stack of a test program that crashes, since its top is all that tells one crash from
 * another. It has the format of c10's, which cause/stack.h reads. */
#ifndef OUTLAST_NATIVE_PRELOAD_CRASH_H
#define OUTLAST_NATIVE_PRELOAD_CRASH_H

/* Only for this process, and for the signals that have no handler yet. The process still dies of
 * its signal. */
void crash_watch(void);

typedef void (*Handler)(int);

/* To the program, our handler is the default action. These convert a handler that it reads, and one
 * that it sets. */
Handler crash_handler_to_show(Handler handler);
Handler crash_handler_to_set(int number, Handler handler);

#endif
