/* What the agent shares with the library that it preloads into a test program.
 *
 * The library takes what the program's framework writes to its report, and puts it in frames
 * between the program's output. So the agent reads both from one pipe, in their true order. */
#ifndef OUTLAST_NATIVE_LINK_H
#define OUTLAST_NATIVE_LINK_H

#include <limits.h>
#include <stdint.h>
#include <time.h>

/* Has the path of a file that holds a Link. The library removes it, so that it acts only once. */
#define LINK_VARIABLE "OUTLAST_LINK"

/* The filter with which a GoogleTest program starts, before its cases are known. */
#define LINK_PLACEHOLDER "the_cases_that_outlast_chooses"
#define LINK_FILTER_FLAG "--gtest_filter="

enum { LINK_MARKER_BYTES = 16, LINK_PATH_BYTES = 48 };

typedef enum LinkFramework { LINK_GTEST, LINK_CATCH2 } LinkFramework;

/* The paths are of the agent's descriptors, so they work through any wrapper script. */
typedef struct Link {
    LinkFramework framework;
    char marker[LINK_MARKER_BYTES]; /* random, so that no test prints it */
    char output[LINK_PATH_BYTES];   /* the pipe for frames */
    char answers[LINK_PATH_BYTES];  /* a pipe with an Answer for each frame that waits */
    char wake[LINK_PATH_BYTES];     /* a pipe that gets a byte with each frame that waits */
    char mark[LINK_PATH_BYTES];     /* see proc/mark.h */
    char names[LINK_PATH_BYTES];    /* the cases in their order, one on each line */
    char filter[LINK_PATH_BYTES];   /* the same, as the framework reads them */
    char report[LINK_PATH_BYTES];   /* the file that the framework thinks it writes to */
    char preload[LINK_PATH_BYTES];  /* the library, which is last in LD_PRELOAD */
} Link;

/* Where the line of the case that may now run begins, in `names`. */
typedef uint64_t Answer;

typedef enum FrameKind {
    FRAME_READY,     /* the program has started, and waits for `names` and `filter` */
    FRAME_TOO_LATE,  /* the same, but it has already taken its filter */
    FRAME_REPORT,    /* a part of the report */
    FRAME_WAITS,     /* a part that begins a suite or a case, which waits for an Answer */
    FRAME_CONTINUES, /* the same, but it has taken credit, and does not wait */
} FrameKind;

/* What a "TestPartResult" in GoogleTest's report was. The report itself does not say. */
typedef enum PartType { PART_UNKNOWN, PART_SUCCESS, PART_FAILURE, PART_SKIP } PartType;

/* `length` bytes of the report follow. */
typedef struct Frame {
    char marker[LINK_MARKER_BYTES];
    double time;
    uint16_t length;
    uint8_t kind, part;
} Frame;

/* No other thread's output can interrupt a write of up to PIPE_BUF bytes. */
enum { FRAME_MAX_LENGTH = PIPE_BUF - sizeof(Frame) };

static inline double link_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
