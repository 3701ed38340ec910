/* A connection is a managed object that roots itself while its socket is open. libevent holds it
 * only weakly, and wisp_kill closes it: a timer that fires afterwards finds NULL, so none is ever
 * cancelled.
 *
 * It waits either to read or to write, never both. A client that does not read its replies is not
 * read from either, which bounds the memory that it can take. */
#include "connection.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "evict.h"
#include "session.h"

typedef struct Connection {
    int fd;
    wisp_root *open;
    WISP_GUARDED(wisp_buffer *) input; /* what was read, but could not be run yet */
    Session session;
    struct event *ready;
    short awaited; /* EV_READ or EV_WRITE */
    bool has_timer;
    Time progress_at;
} Connection;

/* It may be half built. */
static void connection_dispose(wisp_thread *t, void *self)
{
    Connection *c = self;
    if (c->ready)
        event_free(c->ready);
    if (c->session.replies.bytes)
        evbuffer_free(c->session.replies.bytes); /* frees the roots of unsent values */
    wisp_kill(t, c->input);                      /* frees its bytes now */
    wisp_root_free(c->open);
    c->session.worker->server->open_connections--;
    close(c->fd);
}

WISP_STATIC_TYPE(Connection,
                 WISP_FIELDS(WISP_REF(Connection, input, wisp_buffer),
                             WISP_REF(Connection, session.cache, Cache)),
                 .dispose = connection_dispose, .guarded = true);

/* A weak pointer fits in a callback's argument. */
static void *to_argument(wisp_thread *t, Connection *c)
{
    return (void *)(uintptr_t)wisp_weak_of(t, c).bits;
}

static Connection *from_argument(wisp_thread *t, void *argument)
{
    return WISP_WEAK_GET(t, Connection, (wisp_weak){(uintptr_t)argument});
}

static bool is_transient(int error)
{
    return error == EAGAIN || error == EINTR;
}

/* Like the steps below, it is false if the connection should close. */
static bool receive(Connection *c, char *space, size_t room, size_t *count)
{
    ssize_t got = recv(c->fd, space, room, 0);
    *count = got > 0 ? (size_t)got : 0;
    worker_count(c->session.worker, BYTES_READ, *count);
    return got > 0 || (got < 0 && is_transient(errno));
}

/* Most requests arrive whole, and never touch the connection's buffer. */
static bool run_new_input(wisp_thread *t, Connection *c)
{
    char *bytes = c->session.worker->input;
    size_t count;
    if (!receive(c, bytes, READ_BYTES, &count))
        return false;
    size_t used = session_run(t, &c->session, (Text){bytes, count});
    return used == count || wisp_buffer_append(t, c->input, bytes + used, count - used) == 0;
}

static bool run_kept_input(wisp_thread *t, Connection *c)
{
    if (c->awaited == EV_READ) {
        size_t room;
        size_t count;
        char *space = wisp_buffer_reserve(t, c->input, READ_BYTES, &room);
        if (!space)
            return false;
        bool open = receive(c, space, room, &count);
        if (wisp_buffer_commit(t, c->input, count) != 0 || !open)
            return false;
    }
    Text input;
    input.bytes = wisp_buffer_peek(t, c->input, &input.length);
    size_t used = session_run(t, &c->session, input);
    wisp_buffer_consume(t, c->input, used);
    /* An empty buffer keeps its memory, and idle clients' would crowd the items out. */
    if (used == input.length)
        wisp_buffer_clear(t, c->input);
    return true;
}

static bool send_replies(Connection *c)
{
    struct evbuffer *bytes = c->session.replies.bytes;
    if (c->session.replies.broken)
        return false;
    if (evbuffer_get_length(bytes) == 0)
        return true;
    int sent = evbuffer_write(bytes, c->fd);
    if (sent < 0)
        return is_transient(errno);
    worker_count(c->session.worker, BYTES_WRITTEN, (uint64_t)sent);
    return true;
}

static void on_ready(int fd, short what, void *argument);

static bool await(wisp_thread *t, Connection *c, short what)
{
    if (c->awaited == what)
        return true;
    if (c->ready)
        event_free(c->ready);
    c->awaited = what;
    c->ready = event_new(c->session.worker->loop, c->fd, (short)(what | EV_PERSIST), on_ready,
                         to_argument(t, c));
    return c->ready && event_add(c->ready, NULL) == 0;
}

static bool is_waiting_for_new_input(Connection *c)
{
    return c->awaited == EV_READ && wisp_buffer_length(c->input) == 0;
}

/* Between requests a client holds next to nothing, and may stay as long as it likes. */
static bool is_between_requests(Connection *c)
{
    return c->session.state == AT_COMMAND && is_waiting_for_new_input(c);
}

static void on_timer(int fd, short what, void *argument);

static bool watch_for_stall(wisp_thread *t, Connection *c)
{
    if (c->has_timer || is_between_requests(c))
        return true;
    Worker *worker = c->session.worker;
    Time waited = time_now() - c->progress_at;
    if (waited > worker->server->options.stall_seconds) {
        worker_count(worker, STALLED_CONNECTIONS, 1);
        return false;
    }
    struct timeval delay = {.tv_sec = 1};
    c->has_timer = true;
    return event_base_once(worker->loop, -1, EV_TIMEOUT, on_timer, to_argument(t, c), &delay) == 0;
}

/* One read and one write at most, so that the worker's other clients get their turn. */
static bool serve(wisp_thread *t, Connection *c)
{
    Session *session = &c->session;
    if (!(is_waiting_for_new_input(c) ? run_new_input(t, c) : run_kept_input(t, c)))
        return false;
    bool held_back = replies_are_full(&session->replies);
    if (!send_replies(c))
        return false;
    bool unsent = evbuffer_get_length(session->replies.bytes) != 0;
    if (session->state == HAS_QUIT && !unsent)
        return false;
    c->progress_at = time_now();
    return await(t, c, unsent || held_back ? EV_WRITE : EV_READ) && watch_for_stall(t, c);
}

static void on_ready(int fd, short what, void *argument)
{
    (void)fd, (void)what;
    wisp_thread *t = this_thread();
    wisp_enter(t);
    Connection *c = from_argument(t, argument);
    if (c && !serve(t, c))
        wisp_kill(t, c);
    wisp_leave(t);
}

static void on_timer(int fd, short what, void *argument)
{
    (void)fd, (void)what;
    wisp_thread *t = this_thread();
    wisp_enter(t);
    Connection *c = from_argument(t, argument);
    if (c) {
        c->has_timer = false;
        if (!watch_for_stall(t, c))
            wisp_kill(t, c);
    }
    wisp_leave(t);
}

static Connection *allocate(wisp_thread *t, Cache *cache)
{
    int failures = 0;
    do {
        wisp_buffer *input = wisp_buffer_new(t);
        Connection *c = input ? WISP_NEW(t, Connection) : NULL;
        if (c) {
            WISP_STORE(t, c->input, input);
            return c;
        }
    } while (evict_for_retry(t, cache, &failures));
    return NULL;
}

void connection_open(wisp_thread *t, Worker *worker, int fd)
{
    Cache *cache = wisp_root_get(worker->server->cache);
    Connection *c = allocate(t, cache);
    if (!c) {
        close(fd);
        return;
    }
    worker->server->open_connections++;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    c->fd = fd;
    c->session.worker = worker;
    c->session.replies.bytes = evbuffer_new();
    WISP_STORE(t, c->session.cache, cache);
    c->open = wisp_root_new(t, c);
    /* Once its event is added, the connection is the worker's. */
    if (!c->open || !c->session.replies.bytes || !await(t, c, EV_READ))
        wisp_kill(t, c);
}
