/* A server with a long-lived cache. A request makes a list of short-lived entries with buffers of
 * mixed sizes, reads the cache, and replaces one of its entries. */
#include "bench/memory/memory.h"

/* The peers do not zero a buffer, and nor does wisp_new_bytes. "typed" uses WISP_NEW_FLEX, which
 * does. */
#define PEERS "wisp wisp:typed jemalloc mimalloc bdwgc"

static const bench_row cache_rows[] = {
    {"cache", "Mixed sizes, with a cache of 200,000 entries", "cache", NULL, PEERS,
     .size = {200000, 50000, 500}, .slow = true, .targets = {{"time", "jemalloc", 1.5}}},
    {"cache/double", "The same with buffers twice as large", "cache", "double", PEERS,
     .size = {200000, 50000, 500}, .slow = true, .targets = {{"time", "jemalloc", 2}}},
    {"cache/small", "Mixed sizes, with a cache of 100 entries", "cache", "small", PEERS,
     .size = {200000, 50000, 500}, .targets = {{"time", "jemalloc", 1}}},
    {"latency", "Request latency at 20,000 a second, with a cache of 50,000 entries", "latency",
     NULL, "wisp jemalloc mimalloc bdwgc", .size = {50000, 20000, 500}, .slow = true},
};
BENCH_ROWS(cache_rows);

enum {
    ENTRIES_PER_REQUEST = 16,
    READS_PER_REQUEST = 4,
    SMALL_CACHE_ENTRIES = 100,
    REQUESTS_PER_SECOND = 20000
};

typedef struct Bytes {
    uint32_t length;
    unsigned char data[];
} Bytes;
MM_TYPE(Bytes, WISP_FIELDS(WISP_FLEX_VALUES(Bytes, data)));

typedef struct Entry {
    struct Entry *next;
    Bytes *bytes;
    uint64_t key;
} Entry;
MM_TYPE(Entry, WISP_FIELDS(WISP_REF(Entry, next, Entry), WISP_REF_ANY(Entry, bytes)));

typedef struct Cache {
    size_t count;
    Entry *entries[];
} Cache;
MM_TYPE(Cache, WISP_FIELDS(WISP_FLEX_REFS(Cache, entries, Entry)));

typedef struct Server {
    mm_thread *t;
    Cache *cache;
    uint64_t random;
    uint32_t scale; /* of the buffers' lengths */
    bool is_typed;
} Server;

/* From 16 bytes to 64 KiB. Each doubling is half as common as the one before, but for the first
 * three; the mean is about 250 bytes. */
static uint32_t draw_length(uint64_t bits)
{
    uint32_t low = 16U << (bits & 0xffff) % 3 << __builtin_ctzll(bits >> 16 | 1U << 9);
    return low + ((uint32_t)(bits >> 32) & (low - 1));
}

static Entry *new_entry(Server *server, Entry *next)
{
    uint64_t bits = random_next(&server->random);
    uint32_t length = draw_length(bits) * server->scale;
    Bytes *bytes = server->is_typed ? MM_NEW_VALUES(server->t, Bytes, data, length)
                                    : MM_NEW_BYTES(server->t, Bytes, data, length);
    bytes->length = length;
    memset(bytes->data, (unsigned char)bits, length);
    Entry *entry = MM_NEW(server->t, Entry);
    *entry = (Entry){next, bytes, length};
    return entry;
}

static uint64_t read_entry(const Entry *entry)
{
    return entry->key + entry->bytes->data[entry->bytes->length - 1];
}

static void drop_entry(Entry *entry)
{
    mm_free(entry->bytes);
    mm_free(entry);
}

static Entry **random_slot(Server *server)
{
    return &server->cache->entries[random_below(&server->random, server->cache->count)];
}

BENCH_LOOP static uint64_t serve(Server *server)
{
    uint64_t sum = 0;
    mm_enter(server->t);
    Entry *list = NULL;
    for (int i = 0; i < ENTRIES_PER_REQUEST; i++)
        list = new_entry(server, list);
    for (int i = 0; i < READS_PER_REQUEST; i++)
        sum += read_entry(*random_slot(server));

    Entry **slot = random_slot(server);
    drop_entry(*slot);
    *slot = new_entry(server, NULL);

    while (list) {
        Entry *next = list->next;
        sum += read_entry(list);
        drop_entry(list);
        list = next;
    }
    mm_leave(server->t);
    return sum;
}

static Server start_server(const bench_job *job)
{
    mm_start(job);
    size_t count = strcmp(job->variant, "small") == 0 ? SMALL_CACHE_ENTRIES : job->size;
    Server server = {.t = mm_attach(),
                     .random = 1,
                     .scale = strcmp(job->variant, "double") == 0 ? 2 : 1,
                     .is_typed = bench_has_option(job, "typed")};
    mm_enter(server.t);
    server.cache = MM_NEW_REFS(server.t, Cache, entries, count);
    server.cache->count = count;
    mm_keep(server.t, server.cache);
    for (size_t i = 0; i < count; i++)
        server.cache->entries[i] = new_entry(&server, NULL);
    mm_leave(server.t);
    return server;
}

static double time_requests(Server *server, uint64_t requests)
{
    uint64_t sum = 0, start = now_ns();
    for (uint64_t i = 0; i < requests; i++)
        sum += serve(server);
    bench_checksum(sum);
    return (double)(now_ns() - start) / (double)(requests * NS_PER_US);
}

/* In the first requests a collector's heap grows to its steady size, and takes page faults. */
static void run_cache(const bench_job *job)
{
    Server server = start_server(job);
    bench_metric("time", "us", time_requests(&server, job->size));
    bench_metric("steady", "us", time_requests(&server, job->size));
    bench_peak_memory();
    mm_detach(server.t);
}
BENCH_WORK("cache", MM_PEER, run_cache);

/* Latency counts from when a request was due, not from when it was started, so a pause is charged
 * to every request that arrives during it. */
static void run_latency(const bench_job *job)
{
    Server server = start_server(job);
    size_t requests = job->size * 3 / 5;
    double *latencies = bench_table(requests, sizeof *latencies);
    uint64_t sum = 0;
    /* A warm-up, in which the heap reaches its steady size. */
    for (size_t i = 0; i < requests; i++) {
        latencies[i] = 0;
        sum += serve(&server);
    }
    uint64_t due = now_ns();
    for (size_t i = 0; i < requests; i++, due += NS_PER_S / REQUESTS_PER_SECOND) {
        while (now_ns() < due)
            continue;
        sum += serve(&server);
        latencies[i] = (double)(now_ns() - due) / NS_PER_US;
    }
    bench_metric("p50", "us", sort_for_median(latencies, requests));
    bench_metric("p90", "us", latencies[requests * 9 / 10]);
    bench_metric("p99", "us", latencies[requests * 99 / 100]);
    bench_metric("p99.9", "us", latencies[requests * 999 / 1000]);
    bench_metric("longest", "us", latencies[requests - 1]);
    bench_checksum(sum);
    mm_detach(server.t);
}
BENCH_WORK("latency", MM_PEER, run_latency);
