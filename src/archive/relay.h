/* Handing pieces from one thread to a few others, each of which sees all of them in order.
 *
 * A zeroed Relay is closed. Its functions are for the one thread that sends. */
#ifndef OUTLAST_ARCHIVE_RELAY_H
#define OUTLAST_ARCHIVE_RELAY_H

#include "base/error.h"

#include <pthread.h>

enum { RELAY_PIECES = 8, RELAY_RECEIVERS = 2 };

typedef struct Piece {
    char *room; /* owned by the relay, with the size given to relay_open */
    const char *bytes;
    size_t length;
    struct archive_entry *header; /* if it begins a member; the relay frees it */
} Piece;

typedef void Receive(void *context, const Piece *piece);

typedef struct Receiver {
    struct Relay *relay;
    Receive *receive;
    pthread_t thread;
    size_t done; /* pieces */
} Receiver;

typedef struct Relay {
    void *context;
    Piece ring[RELAY_PIECES];
    Receiver receivers[RELAY_RECEIVERS];
    size_t started, sent;
    bool closing;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} Relay;

/* Call relay_close whether or not this succeeds. The Relay must not move. */
bool relay_open(Relay *relay, size_t room, Receive *const receive[RELAY_RECEIVERS], void *context,
                Error *error);

/* An empty piece to fill in, once every receiver is done with it. */
Piece *relay_claim(Relay *relay);

/* Sends the piece that was claimed last. */
void relay_send(Relay *relay);

/* Waits until all that was sent has been received. The receivers are then idle until the next
 * send. */
void relay_drain(Relay *relay);

void relay_close(Relay *relay);

#endif
