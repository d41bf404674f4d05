/* The addresses of a library's exported symbols in another process. */
#ifndef OUTLAST_PROC_SYMBOLS_H
#define OUTLAST_PROC_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Looks in the process's program, and in its libraries whose paths contain `word`, for the first
 * that defines names[0]. Sets the address of each name there, or 0. */
bool symbols_find(pid_t pid, const char *word, const char *const *names, size_t count,
                  uint64_t *addresses);

#endif
