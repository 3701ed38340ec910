#include "server.h"

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <event2/listener.h>
#include <event2/thread.h>

#include "connection.h"

static _Thread_local wisp_thread *attachment;

wisp_thread *this_thread(void)
{
    return attachment;
}

static void *work(void *arg)
{
    Worker *worker = arg;
    attachment = wisp_attach(worker->server->heap, "worker");
    if (!attachment)
        errx(EXIT_FAILURE, "%s", wisp_last_error());
    event_base_loop(worker->loop, EVLOOP_NO_EXIT_ON_EMPTY);
    wisp_detach(attachment);
    return NULL;
}

static void start_workers(Server *server)
{
    server->workers = aligned_alloc(_Alignof(Worker), server->options.threads * sizeof(Worker));
    if (!server->workers)
        err(EXIT_FAILURE, "cannot start the workers");
    for (size_t i = 0; i < server->options.threads; i++) {
        Worker *worker = &server->workers[i];
        *worker = (Worker){.server = server, .loop = event_base_new()};
        if (!worker->loop || (errno = pthread_create(&worker->thread, NULL, work, worker)))
            err(EXIT_FAILURE, "cannot start a worker");
    }
}

static void stop_workers(Server *server)
{
    for (size_t i = 0; i < server->options.threads; i++)
        event_base_loopexit(server->workers[i].loop, NULL);
    for (size_t i = 0; i < server->options.threads; i++)
        pthread_join(server->workers[i].thread, NULL);
}

void server_free_workers(Server *server)
{
    for (size_t i = 0; i < server->options.threads; i++)
        event_base_free(server->workers[i].loop);
    free(server->workers);
}

static void on_accept(struct evconnlistener *listener, int fd, struct sockaddr *peer, int length,
                      void *arg)
{
    (void)listener, (void)peer, (void)length;
    Server *server = arg;
    if (server->open_connections >= server->options.max_connections) {
        Text refusal = TEXT("ERROR Too many open connections\r\n");
        server->rejected_connections++;
        send(fd, refusal.bytes, refusal.length, 0);
        close(fd);
        return;
    }
    Worker *worker = &server->workers[server->total_connections++ % server->options.threads];
    wisp_thread *t = this_thread();
    wisp_enter(t);
    connection_open(t, worker, fd);
    wisp_leave(t);
}

/* Out of descriptors, the listener would spin. The next tick turns it on again. */
static void on_accept_error(struct evconnlistener *listener, void *server)
{
    (void)server;
    warn("accept");
    evconnlistener_disable(listener);
}

static void announce(int fd)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof address;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&address, &length) == 0 &&
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        printf("listening on %s port %s\n", host, port);
    fflush(stdout);
}

static struct evconnlistener *listen_on(Server *server, struct event_base *loop)
{
    const Options *options = &server->options;
    char port[MAX_DIGITS + 1];
    *put_number(port, options->port) = '\0';
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    if (getaddrinfo(options->address, port, &hints, &address) != 0)
        errx(EXIT_FAILURE, "-l takes a numeric address, not \"%s\"", options->address);
    struct evconnlistener *listener = evconnlistener_new_bind(
        loop, on_accept, server, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        SOMAXCONN, address->ai_addr, (int)address->ai_addrlen);
    if (!listener)
        err(EXIT_FAILURE, "cannot listen on %s port %s", options->address, port);
    freeaddrinfo(address);
    evconnlistener_set_error_cb(listener, on_accept_error);
    return listener;
}

static void on_tick(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    Server *server = arg;
    evconnlistener_enable(server->listener);
    wisp_thread *t = this_thread();
    wisp_enter(t);
    cache_tick(t, wisp_root_get(server->cache));
    wisp_leave(t);
}

static void on_signal(int number, short what, void *loop)
{
    (void)number, (void)what;
    event_base_loopbreak(loop);
}

static struct event *watch(struct event *event, const struct timeval *period)
{
    if (!event || event_add(event, period) != 0)
        errx(EXIT_FAILURE, "cannot add an event");
    return event;
}

void server_run(Server *server, wisp_thread *t)
{
    attachment = t;
    server->started_at = time_now();
    signal(SIGPIPE, SIG_IGN);
    struct event_base *loop = evthread_use_pthreads() == 0 ? event_base_new() : NULL;
    if (!loop)
        errx(EXIT_FAILURE, "cannot start libevent");
    server->listener = listen_on(server, loop);
    struct event *events[] = {
        watch(evsignal_new(loop, SIGTERM, on_signal, loop), NULL),
        watch(evsignal_new(loop, SIGINT, on_signal, loop), NULL),
        watch(event_new(loop, -1, EV_PERSIST, on_tick, server), &(struct timeval){0, 250000})};
    start_workers(server);
    announce(evconnlistener_get_fd(server->listener));

    event_base_dispatch(loop);

    evconnlistener_free(server->listener);
    stop_workers(server);
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        event_free(events[i]);
    event_base_free(loop);
}
