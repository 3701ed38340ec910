/* Load for a memcached server on loopback, with each request's exact latency, which memcaslap does
 * not give. Usage: load PORT ITEMS SECONDS
 *
 * With 0 seconds it stores the items. Otherwise each connection alternates a get of 16 random keys
 * with one or two sets, so that a tenth of the keys are sets. Every reply is checked, and a miss is
 * an error. It prints keys per second, then p50, p99 and the longest latency in microseconds. */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

enum {
    CONNECTIONS = 16,
    KEYS_PER_GET = 16,
    KEY_BYTES = 32,
    VALUE_BYTES = 100,
    SETS_PER_FILL = 500,
    BUFFER_BYTES = 4096,
    HISTOGRAM_US = 1000000
};

struct connection {
    int fd;
    long keys_got, keys_set;
    double sent_at;
    size_t expected_bytes, received_bytes;
    char expected[BUFFER_BYTES];
};

static long items;
static unsigned short seed[3] = {1, 2, 3};
static long histogram[HISTOGRAM_US];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* A key and its value are both the item's number, padded with zeros. */
static char *put_padded(char *to, long number, size_t width)
{
    memset(to, '0', width);
    for (char *digit = to + width; number; number /= 10)
        *--digit = (char)('0' + number % 10);
    return to + width;
}

static char *put_set(char *to, long item, const char *line_end)
{
    to = stpcpy(put_padded(stpcpy(to, "set "), item, KEY_BYTES), " 0 0 100");
    return stpcpy(put_padded(stpcpy(to, line_end), item, VALUE_BYTES), "\r\n");
}

static void send_all(int fd, const char *start, const char *end)
{
    if (send(fd, start, (size_t)(end - start), MSG_NOSIGNAL) != end - start)
        err(1, "send");
}

static int connect_to(long port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static void fill(int fd)
{
    static char batch[SETS_PER_FILL * 2 * (KEY_BYTES + VALUE_BYTES)];
    for (long item = 0; item < items;) {
        char *end = batch;
        for (int i = 0; i < SETS_PER_FILL && item < items; i++)
            end = put_set(end, item++, " noreply\r\n");
        send_all(fd, batch, end);
    }
    send_all(fd, batch, stpcpy(batch, "version\r\n"));
    if (recv(fd, batch, sizeof batch, 0) < 1 || batch[0] != 'V')
        errx(1, "the server refused an item");
}

static void send_request(struct connection *c)
{
    char request[BUFFER_BYTES];
    char *end = request;
    char *reply = c->expected;
    if (c->keys_set * 9 < c->keys_got) {
        end = put_set(end, nrand48(seed) % items, "\r\n");
        reply = stpcpy(reply, "STORED\r\n");
        c->keys_set++;
    } else {
        end = stpcpy(end, "get");
        for (int i = 0; i < KEYS_PER_GET; i++) {
            long item = nrand48(seed) % items;
            end = put_padded(stpcpy(end, " "), item, KEY_BYTES);
            reply = stpcpy(put_padded(stpcpy(reply, "VALUE "), item, KEY_BYTES), " 0 100\r\n");
            reply = stpcpy(put_padded(reply, item, VALUE_BYTES), "\r\n");
        }
        end = stpcpy(end, "\r\n");
        reply = stpcpy(reply, "END\r\n");
        c->keys_got += KEYS_PER_GET;
    }
    c->expected_bytes = (size_t)(reply - c->expected);
    c->received_bytes = 0;
    c->sent_at = now();
    send_all(c->fd, request, end);
}

/* Whether the reply is now whole. */
static bool receive(struct connection *c)
{
    char bytes[BUFFER_BYTES];
    ssize_t got = recv(c->fd, bytes, c->expected_bytes - c->received_bytes, 0);
    if (got <= 0 || memcmp(bytes, c->expected + c->received_bytes, (size_t)got) != 0)
        errx(1, "a reply is wrong, or an item is missing");
    c->received_bytes += (size_t)got;
    return c->received_bytes == c->expected_bytes;
}

static long percentile(long requests, long percent)
{
    long us = 0;
    for (long seen = histogram[0]; seen * 100 < requests * percent;)
        seen += histogram[++us];
    return us;
}

static void run(long port, double seconds)
{
    static struct connection connections[CONNECTIONS];
    int epoll = epoll_create1(0);
    for (struct connection *c = connections; c < connections + CONNECTIONS; c++) {
        c->fd = connect_to(port);
        epoll_ctl(epoll, EPOLL_CTL_ADD, c->fd, &(struct epoll_event){EPOLLIN, {.ptr = c}});
    }
    double start = now();
    for (int i = 0; i < CONNECTIONS; i++)
        send_request(&connections[i]);
    long requests = 0, keys = 0, longest_us = 0;
    for (int busy = CONNECTIONS; busy;) {
        struct epoll_event events[CONNECTIONS];
        int count = epoll_wait(epoll, events, CONNECTIONS, 30000);
        if (count == 0)
            errx(1, "the server does not answer");
        for (int i = 0; i < count; i++) {
            struct connection *c = events[i].data.ptr;
            if (!receive(c))
                continue;
            double time = now();
            long us = (long)((time - c->sent_at) * 1e6);
            histogram[us < HISTOGRAM_US ? us : HISTOGRAM_US - 1]++;
            longest_us = us > longest_us ? us : longest_us;
            requests++;
            if (time < start + seconds) {
                send_request(c);
            } else {
                keys += c->keys_got + c->keys_set;
                busy--;
            }
        }
    }
    printf("%.0f %ld %ld %ld\n", (double)keys / (now() - start), percentile(requests, 50),
           percentile(requests, 99), longest_us);
}

int main(int argc, char **argv)
{
    items = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    if (items < 1)
        errx(2, "usage: load PORT ITEMS SECONDS");
    long port = strtol(argv[1], NULL, 10);
    double seconds = strtod(argv[3], NULL);
    if (seconds > 0)
        run(port, seconds);
    else
        fill(connect_to(port));
    return 0;
}
