/* One line of a failure's output, without the prefix that a logger or pytest gave it. */
#ifndef OUTLAST_CAUSE_LINE_H
#define OUTLAST_CAUSE_LINE_H

#include "cause/view.h"

#include <stdint.h>

enum { LINE_NO_RANK = -1, LINE_RANK_BITS = 64 };

/* Removes prefixes such as "[rank1]:E0102 03:04:05.678 99 file.py:7] ", and keeps the indentation
 * after them. Sets `*rank` if they name one. */
View line_without_prefix(View line, int *rank);

/* Whether pytest marks the line as a part of an exception. */
bool line_is_marked(View line);

/* Whether it is a frame of a Python traceback, after which comes a line of source. */
bool line_is_frame(View line);

/* Whether a line of `text` quotes source code or a variable, which may name a fault that never
 * happened. */
bool line_is_quotation(View text, View line);

/* Whether the text is about another process that failed or went away. */
bool line_is_about_peer(View text);

/* A rank that the text begins with, or LINE_NO_RANK. */
int line_rank_of(View digits);

/* A rank's bit in a set of ranks, or 0 if it has none. */
uint64_t line_bit_of(int rank);

#endif
