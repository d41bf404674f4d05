/* Standard output, which must never be truncated without an error. */
#ifndef OUTLAST_BASE_OUTPUT_H
#define OUTLAST_BASE_OUTPUT_H

/* From now on, if anything that is written to `stdout` does not arrive, the process says why as it
 * exits, and its status is 2 unless that was higher. This applies to every way of writing and of
 * exiting, a script's too. Call it before `stdout` is used. */
void output_watch(void);

#endif
