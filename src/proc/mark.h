/* A few bytes of memory that a worker shares with the supervisor. A value there outlives the
 * worker, and costs neither side a system call. */
#ifndef OUTLAST_PROC_MARK_H
#define OUTLAST_PROC_MARK_H

#include <stdatomic.h>

typedef enum Phase { PHASE_NONE, PHASE_SETUP, PHASE_CALL, PHASE_TEARDOWN, PHASE_COUNT } Phase;

/* Added to a Phase: a new process could not repeat this failure. */
enum { MARK_INHERITED = PHASE_COUNT };

typedef struct Mark {
    unsigned char phase;        /* of the current test. The pytest agent maps only this byte */
    unsigned char takes_credit; /* the worker can use `credit` now */
    atomic_uint credit;         /* how many more tests may start with no command: see run/ahead.h */
} Mark;

#endif
