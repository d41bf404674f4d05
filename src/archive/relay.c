#include "archive/relay.h"

#include "base/memory.h"

#include <archive_entry.h>
#include <errno.h>

static void *receive_all(void *argument)
{
    Receiver *receiver = argument;
    Relay *relay = receiver->relay;
    pthread_mutex_lock(&relay->lock);
    while (!relay->closing) {
        if (receiver->done == relay->sent) {
            pthread_cond_wait(&relay->changed, &relay->lock);
            continue;
        }
        pthread_mutex_unlock(&relay->lock);
        receiver->receive(relay->context, &relay->ring[receiver->done % RELAY_PIECES]);
        pthread_mutex_lock(&relay->lock);
        receiver->done++;
        pthread_cond_broadcast(&relay->changed);
    }
    pthread_mutex_unlock(&relay->lock);
    return NULL;
}

bool relay_open(Relay *relay, size_t room, Receive *const receive[RELAY_RECEIVERS], void *context,
                Error *error)
{
    *relay = (Relay){
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    for (size_t i = 0; i < RELAY_PIECES; i++)
        relay->ring[i].room = memory_resize(NULL, room);
    for (; relay->started < RELAY_RECEIVERS; relay->started++) {
        Receiver *receiver = &relay->receivers[relay->started];
        *receiver = (Receiver){.relay = relay, .receive = receive[relay->started]};
        errno = pthread_create(&receiver->thread, NULL, receive_all, receiver);
        if (errno)
            return error_system(error, "start", "a thread");
    }
    return true;
}

static void await_backlog(Relay *relay, size_t most)
{
    pthread_mutex_lock(&relay->lock);
    for (size_t i = 0; i < relay->started; i++)
        while (relay->sent - relay->receivers[i].done > most)
            pthread_cond_wait(&relay->changed, &relay->lock);
    pthread_mutex_unlock(&relay->lock);
}

Piece *relay_claim(Relay *relay)
{
    await_backlog(relay, RELAY_PIECES - 1);
    Piece *piece = &relay->ring[relay->sent % RELAY_PIECES];
    archive_entry_free(piece->header);
    *piece = (Piece){.room = piece->room, .bytes = piece->room};
    return piece;
}

void relay_send(Relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->sent++;
    pthread_cond_broadcast(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
}

void relay_drain(Relay *relay)
{
    await_backlog(relay, 0);
}

void relay_close(Relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->closing = true;
    pthread_cond_broadcast(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
    for (size_t i = 0; i < relay->started; i++)
        pthread_join(relay->receivers[i].thread, NULL);
    for (size_t i = 0; i < RELAY_PIECES; i++) {
        archive_entry_free(relay->ring[i].header);
        free(relay->ring[i].room);
    }
    *relay = (Relay){0};
}
