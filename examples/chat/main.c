/* The main thread accepts clients and deals them out to the workers, each with its own epoll. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "chat.h"

enum {
    WORKERS = 4,
    BATCH = 64
};

typedef struct Worker {
    wisp_heap *heap;
    int epoll;
    pthread_t thread;
} Worker;

static int checked(int result, const char *call)
{
    if (result < 0)
        err(EXIT_FAILURE, "%s", call);
    return result;
}

static void *required(void *result)
{
    if (!result)
        errx(EXIT_FAILURE, "%s", wisp_last_error());
    return result;
}

static void *work(void *arg)
{
    const Worker *worker = arg;
    wisp_thread *t = required(wisp_attach(worker->heap, "worker"));
    for (bool stopping = false; !stopping;) {
        struct epoll_event events[BATCH];
        /* Outside a scope, so collections do not wait for this thread. */
        int count = epoll_wait(worker->epoll, events, BATCH, -1);
        for (int i = 0; i < count; i++) {
            stopping |= events[i].data.u64 == 0; /* the null weak pointer */
            wisp_enter(t);
            client_ready(t, (wisp_weak){events[i].data.u64}, events[i].events);
            wisp_leave(t);
        }
    }
    wisp_detach(t);
    return NULL;
}

static void start_worker(Worker *worker, wisp_heap *heap, int stop)
{
    *worker = (Worker){.heap = heap, .epoll = checked(epoll_create1(EPOLL_CLOEXEC), "epoll")};
    checked(epoll_ctl(worker->epoll, EPOLL_CTL_ADD, stop, &(struct epoll_event){.events = EPOLLIN}),
            "epoll_ctl");
    errno = pthread_create(&worker->thread, NULL, work, worker);
    if (errno)
        err(EXIT_FAILURE, "pthread_create");
}

static int listen_on(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int fd = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket");
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    checked(bind(fd, (struct sockaddr *)&address, length), "bind");
    checked(listen(fd, SOMAXCONN), "listen");
    checked(getsockname(fd, (struct sockaddr *)&address, &length), "getsockname");
    printf("listening on 127.0.0.1 port %d\n", ntohs(address.sin_port));
    fflush(stdout);
    return fd;
}

static int open_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return checked(signalfd(-1, &signals, SFD_CLOEXEC), "signalfd");
}

static void print_census(wisp_thread *t, const wisp_root *rooms)
{
    /* Objects with a dispose hook are freed by the collection after the one that finds them. */
    wisp_collect(t);
    wisp_await_finalizers(t);
    wisp_collect(t);
    wisp_stats stats = WISP_STATS_INIT;
    wisp_heap_stats(wisp_thread_heap(t), &stats);
    wisp_enter(t);
    size_t room_count = wisp_map_count(t, wisp_root_get(rooms));
    wisp_leave(t);
    printf("rooms %zu objects %" PRIu64 " buffer_bytes %" PRIu64 "\n", room_count,
           stats.live_objects, stats.external_bytes);
    fflush(stdout);
}

static void accept_client(wisp_thread *t, const wisp_root *rooms, int listener, int epoll)
{
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        wisp_enter(t);
        client_open(t, wisp_root_get(rooms), epoll, fd);
        wisp_leave(t);
    } else if (errno == EMFILE || errno == ENFILE) {
        warn("accept");
        sleep(1);
    }
}

static void serve(wisp_thread *t, const wisp_root *rooms, const Worker *workers, int listener,
                  int signals)
{
    for (size_t turn = 0;;) {
        struct pollfd fds[] = {{.fd = listener, .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
        poll(fds, 2, -1);
        if (fds[0].revents)
            accept_client(t, rooms, listener, workers[turn++ % WORKERS].epoll);
        struct signalfd_siginfo signal;
        if (fds[1].revents && read(signals, &signal, sizeof signal) > 0) {
            if (signal.ssi_signo != SIGUSR1)
                return;
            print_census(t, rooms);
        }
    }
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long port = argc == 2 ? strtol(argv[1], &end, 10) : -1;
    if (port < 0 || port > UINT16_MAX || end == argv[1] || *end)
        errx(2, "usage: wisp-chat PORT (0 for any free one)");

    int signals = open_signals();
    wisp_heap *heap = required(wisp_heap_create(NULL));
    wisp_thread *t = required(wisp_attach(heap, "main"));
    wisp_enter(t);
    wisp_root *rooms = required(wisp_root_new(t, required(rooms_new(t))));
    wisp_leave(t);

    int stop = checked(eventfd(0, EFD_CLOEXEC), "eventfd");
    Worker workers[WORKERS];
    for (size_t i = 0; i < WORKERS; i++)
        start_worker(&workers[i], heap, stop);
    serve(t, rooms, workers, listen_on((uint16_t)port), signals);

    eventfd_write(stop, 1);
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(workers[i].thread, NULL);
    wisp_detach(t);
    return wisp_heap_destroy(heap); /* closes the clients that are left */
}
