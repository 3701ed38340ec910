/* The threads. The main one accepts connections and deals them out to the workers, and each runs
 * its own event loop. A thread is in a scope only inside a callback, so one that waits for events
 * never holds up a collection. */
#ifndef CACHED_SERVER_H
#define CACHED_SERVER_H

#include <event2/event.h>

#include "cache.h"
#include "options.h"

typedef enum Counter {
    GET_HITS,
    GET_MISSES,
    CMD_SET,
    TOTAL_ITEMS,
    BYTES_READ,
    BYTES_WRITTEN,
    STALLED_CONNECTIONS,
    COUNTERS
} Counter;

enum {
    READ_BYTES = 16000
};

typedef struct Server Server;

typedef struct Worker {
    Server *server;
    struct event_base *loop;
    pthread_t thread;
    _Alignas(64) _Atomic uint64_t counters[COUNTERS];
    char input[READ_BYTES]; /* for whichever connection is being served */
} Worker;

struct Server {
    Options options;
    wisp_heap *heap;
    wisp_root *cache;
    Worker *workers;
    struct evconnlistener *listener;
    Time started_at;
    _Atomic uint64_t open_connections;
    _Atomic uint64_t total_connections;
    _Atomic uint64_t rejected_connections;
};

/* Only the worker's own thread counts, so this needs no atomic addition. */
static inline void worker_count(Worker *worker, Counter counter, uint64_t amount)
{
    uint64_t value = atomic_load_explicit(&worker->counters[counter], memory_order_relaxed);
    atomic_store_explicit(&worker->counters[counter], value + amount, memory_order_relaxed);
}

/* The calling thread's attachment. libevent's callbacks have no other way to get it. */
wisp_thread *this_thread(void);

/* Serves until SIGTERM or SIGINT, then stops the workers. Exits if it cannot start. */
void server_run(Server *server, wisp_thread *t);

/* Frees the workers' event loops, once no connection is left. */
void server_free_workers(Server *server);

#endif
