/* The lines of a failure's output that ROCm, compilers, libraries and launchers print when
 * something goes wrong. One pass over the output finds them all. */
#ifndef OUTLAST_CAUSE_CLUES_H
#define OUTLAST_CAUSE_CLUES_H

#include "cause/view.h"

#include <stdint.h>

typedef enum ClueKind {
    CLUE_FAULT,      /* of the GPU, or found by a sanitizer: it is the cause, whatever follows */
    CLUE_FATAL,      /* printed by a process just before it ends itself */
    CLUE_DIAGNOSTIC, /* a compiler's */
    CLUE_LIBRARY,    /* a library's own account of an error that it returns */
    CLUE_LAST_WORDS, /* any other line with "error:" in it */
    CLUE_DEATH,      /* a launcher's report of the signal that ended a process */
    CLUE_CRASH,      /* a dying process's own report of that, before its stack */
    CLUE_PASS,       /* the compiler pass that failed */
    CLUE_KERNEL,     /* the kernel that faulted */
    CLUE_LAUNCH,     /* the last kernel in HIP's log before a fault */
    CLUE_BAD_CALL,   /* an error in HIP's log */
    CLUE_KINDS,
} ClueKind;

typedef struct Clue {
    View line;        /* from where its message begins; `at` is NULL if there is no such clue */
    Groups groups;    /* the parts of it that identify it */
    const char *name; /* which spellings of the same thing share, or NULL */
    int rank;         /* from its prefix, or LINE_NO_RANK */
} Clue;

typedef struct Clues {
    Clue best[CLUE_KINDS];
    uint64_t peers; /* a bit for each of the first ranks that only saw another rank go away */
} Clues;

/* Adds to `clues`, which starts zeroed and borrows from `text`. A library's clue counts only if it
 * can explain `exception`, or if that is empty. */
void clues_find(Clues *clues, View text, View exception);

/* Adds a clue's name and the words of its groups to a key. */
void clues_add_key(const Clue *clue, Buffer *key);

/* The kernel that faulted. It is empty unless the output names it. */
View clues_kernel(const Clues *clues);

#endif
