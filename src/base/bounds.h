/* The limits on what is read. docs/formats.md states them, and each is far above what runs make. */
#ifndef OUTLAST_BASE_BOUNDS_H
#define OUTLAST_BASE_BOUNDS_H

enum {
    BOUNDS_ID = 1 << 20,
    BOUNDS_LINE = 64 << 20,   /* or an XML tag. Longer records are not written either */
    BOUNDS_WHOLE = 256 << 20, /* a file that is held in memory, or an agent's message */
    BOUNDS_DEPTH = 100,       /* of JSON and XML */
    BOUNDS_SIGNALS = 100,     /* in a result */
    BOUNDS_COLUMNS = 16384,   /* of CSV, as in a spreadsheet */
    BOUNDS_GROWTH = 500,      /* the largest compression ratio, for data past BOUNDS_WHOLE */
};

#endif
