/* Two things that GoogleTest has no interface for, done through its objects in memory. Both need
 * libstdc++'s present std::string. An object is used only if each of its known values matches. If
 * none does, the agent takes a slower way to the same verdicts. */
#ifndef OUTLAST_NATIVE_PRELOAD_OBJECTS_H
#define OUTLAST_NATIVE_PRELOAD_OBJECTS_H

#include "native/preload/relay.h"

/* GoogleTest reads its filter before it registers its cases, which can take minutes, and uses the
 * filter afterwards. So a standby starts with LINK_PLACEHOLDER, and gets its cases later. Returns
 * whether a variable has that value. */
bool objects_find_filter(void);

/* Only for the time in which GoogleTest applies it. `filter` must be followed by a NUL. */
void objects_lend_filter(Text filter);

/* Afterwards the filter is "*", as when a program runs by itself. GoogleTest would print a long
 * filter, and copy it twice for each case. */
void objects_take_back_filter(void);

/* The report is the same for a skip and a failure. The TestPartResult that is being reported has
 * the difference, and is on the caller's stack. */
PartType objects_part_type(size_t file_length, int line, size_t message_length);

#endif
