/* Catch2's XML reporter holds back what a case writes to std::cout, std::cerr and std::clog until
 * that case ends, so a crash or a hang would lose it. This undoes that redirection, and no other.
 */
#ifndef OUTLAST_NATIVE_PRELOAD_STREAMS_H
#define OUTLAST_NATIVE_PRELOAD_STREAMS_H

/* Call this before each case of Catch2. */
void streams_begin_case(void);

#endif
