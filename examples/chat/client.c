/* One worker reads from a client and writes to it. Any worker may queue a line for it, or kill it.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "chat.h"

enum {
    MAX_LINE_BYTES = 4096,
    MAX_BACKLOG_BYTES = 1 << 20
};

typedef struct Client {
    /* A killed client's memory stays valid for threads that hold it, but its descriptor's number
     * is reused at once. So `fd` is used only under the lock, and is -1 once closed. */
    pthread_mutex_t lock;
    int fd;
    int epoll;
    wisp_root *open;
    wisp_map *rooms;
    Room *room;
    wisp_buffer *input;
    wisp_buffer *output;
} Client;

static void client_dispose(wisp_thread *t, void *self)
{
    Client *c = self;
    wisp_mutex_lock(t, &c->lock);
    close(c->fd);
    c->fd = -1;
    wisp_root_free(c->open);
    pthread_mutex_unlock(&c->lock);
}

WISP_STATIC_TYPE(Client,
                 WISP_FIELDS(WISP_REF(Client, rooms, wisp_map), WISP_REF(Client, room, Room),
                             WISP_REF(Client, input, wisp_buffer),
                             WISP_REF(Client, output, wisp_buffer)),
                 .dispose = client_dispose);

/* With the lock held. */
static bool watch(wisp_thread *t, Client *c, int operation, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.u64 = wisp_weak_of(t, c).bits};
    return epoll_ctl(c->epoll, operation, c->fd, &event) == 0;
}

/* Runs on the speaker's thread. A client that has fallen too far behind is dropped. */
static void deliver(wisp_thread *t, void *client, void *payload)
{
    Client *c = client;
    const Line *line = payload;
    wisp_mutex_lock(t, &c->lock); /* not pthread_mutex_lock: appending may start a collection */
    size_t backlog = wisp_buffer_length(c->output);
    bool queued = backlog < MAX_BACKLOG_BYTES &&
                  wisp_buffer_append(t, c->output, line->bytes, line->length) == 0 &&
                  (backlog != 0 || watch(t, c, EPOLL_CTL_MOD, EPOLLIN | EPOLLOUT));
    pthread_mutex_unlock(&c->lock);
    if (!queued)
        wisp_kill(t, c);
}

/* If the client has hung up, its output is dropped, and reading will come to the end. */
static void flush(wisp_thread *t, Client *c)
{
    wisp_mutex_lock(t, &c->lock);
    size_t length;
    const void *bytes = wisp_buffer_peek(t, c->output, &length);
    ssize_t sent = send(c->fd, bytes, length, MSG_NOSIGNAL);
    if (sent < 0)
        sent = errno == EAGAIN ? 0 : (ssize_t)length;
    wisp_buffer_consume(t, c->output, (size_t)sent);
    if ((size_t)sent == length)
        watch(t, c, EPOLL_CTL_MOD, EPOLLIN);
    pthread_mutex_unlock(&c->lock);
}

/* Like the steps below, it is false if the client should be dropped. */
static bool receive(wisp_thread *t, Client *c)
{
    char bytes[MAX_LINE_BYTES];
    wisp_mutex_lock(t, &c->lock);
    ssize_t got = recv(c->fd, bytes, sizeof bytes, 0);
    bool later = got < 0 && errno == EAGAIN;
    pthread_mutex_unlock(&c->lock);
    return got > 0 ? wisp_buffer_append(t, c->input, bytes, (size_t)got) == 0 : later;
}

static bool join(wisp_thread *t, Client *c, Line name)
{
    name.length -= name.length > 1 && name.bytes[name.length - 2] == '\r' ? 2 : 1;
    c->room = room_named(t, c->rooms, wisp_key_bytes(name.bytes, name.length));
    if (!c->room)
        return false;
    /* Queued before any of the room's lines can be, and sent, by this thread, after the bind. */
    deliver(t, c, &(Line){"* joined\n", strlen("* joined\n")});
    return wisp_event_bind(t, c->room->said, c, deliver, NULL) == 0;
}

static bool handle_lines(wisp_thread *t, Client *c)
{
    for (;;) {
        size_t length;
        const char *bytes = wisp_buffer_peek(t, c->input, &length);
        const char *end = memchr(bytes, '\n', length < MAX_LINE_BYTES ? length : MAX_LINE_BYTES);
        if (!end)
            return wisp_buffer_consume(t, c->input, 0) == 0 && length < MAX_LINE_BYTES;
        Line line = {bytes, (size_t)(end + 1 - bytes)};
        if (c->room)
            wisp_event_emit(t, c->room->said, &line);
        else if (!join(t, c, line))
            return false;
        wisp_buffer_consume(t, c->input, line.length);
    }
}

void client_ready(wisp_thread *t, wisp_weak client, uint32_t events)
{
    Client *c = WISP_WEAK_GET(t, Client, client);
    if (!c)
        return;
    if (events & EPOLLOUT)
        flush(t, c);
    if (events != EPOLLOUT && !(receive(t, c) && handle_lines(t, c)))
        wisp_kill(t, c);
}

void client_open(wisp_thread *t, wisp_map *rooms, int epoll, int fd)
{
    Client *c = WISP_NEW(t, Client);
    if (!c) {
        close(fd);
        return;
    }
    pthread_mutex_init(&c->lock, NULL);
    wisp_mutex_lock(t, &c->lock);
    c->fd = fd;
    c->epoll = epoll;
    c->rooms = rooms;
    c->input = wisp_buffer_new(t);
    c->output = wisp_buffer_new(t);
    c->open = wisp_root_new(t, c);
    bool ready = c->input && c->output && c->open && watch(t, c, EPOLL_CTL_ADD, EPOLLIN);
    pthread_mutex_unlock(&c->lock);
    if (!ready)
        wisp_kill(t, c);
}
