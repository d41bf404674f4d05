/* Signal names, and turning the signals that stop a run into events for a poll loop. */
#ifndef OUTLAST_PROC_SIGNALS_H
#define OUTLAST_PROC_SIGNALS_H

#include "base/error.h"

/* "SIGABRT", or "SIG40" for a signal with no name. The text is static. */
const char *signals_name(int number);

/* Whether a process gets it for its own fault, as it does SIGSEGV or SIGABRT. */
bool signals_is_fault(int number);

/* Permanent. For example, it turns SIGXFSZ into a plain write error. */
void signals_ignore(int number);

/* Starts catching SIGINT, SIGTERM and SIGHUP (unless that is ignored, as under nohup), and turns
 * SIGPIPE into a plain write error. Returns a descriptor that is readable while a
 * caught signal is waiting to be taken, or -1. There is one such watch in a process. */
int signals_watch(Error *error);

/* The next caught signal, or 0. */
int signals_take(void);

/* Puts everything back as it was before signals_watch. */
void signals_release(void);

#endif
