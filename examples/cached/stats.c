#include "stats.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

static void figure(Replies *replies, const char *name, uint64_t value)
{
    reply_format(replies, "STAT %s %" PRIu64, name, value);
}

static uint64_t total(const Server *server, Counter counter)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < server->options.threads; i++)
        sum += atomic_load_explicit(&server->workers[i].counters[counter], memory_order_relaxed);
    return sum;
}

static void reply_collector_stats(Replies *replies, wisp_heap *heap)
{
    wisp_stats stats = WISP_STATS_INIT;
    wisp_heap_stats(heap, &stats);
    figure(replies, "bytes", stats.live_bytes);
#define FIGURE(field) figure(replies, "wisp_" #field, stats.field)
    FIGURE(collections);
    FIGURE(concurrent_collections);
    FIGURE(unguarded_objects);
    FIGURE(postponed);
    FIGURE(live_objects);
    FIGURE(live_bytes);
    FIGURE(fragmented_bytes);
    FIGURE(free_page_bytes);
    FIGURE(used_bytes);
    FIGURE(committed_bytes);
    FIGURE(external_bytes);
    FIGURE(soft_limit_bytes);
    FIGURE(allocated_bytes);
    FIGURE(last_pause_ns);
    FIGURE(max_pause_ns);
    FIGURE(total_pause_ns);
#undef FIGURE
}

void reply_stats(wisp_thread *t, Replies *replies, const Server *server)
{
    const Cache *cache = wisp_root_get(server->cache);
    uint64_t hits = total(server, GET_HITS);
    uint64_t misses = total(server, GET_MISSES);
    figure(replies, "pid", (uint64_t)getpid());
    figure(replies, "uptime", time_now() - server->started_at);
    figure(replies, "time", (uint64_t)time(NULL));
    reply_line(replies, "STAT version " PROTOCOL_VERSION);
    figure(replies, "threads", server->options.threads);
    figure(replies, "max_connections", server->options.max_connections);
    figure(replies, "curr_connections", server->open_connections);
    figure(replies, "total_connections", server->total_connections);
    figure(replies, "rejected_connections", server->rejected_connections);
    figure(replies, "stalled_connections", total(server, STALLED_CONNECTIONS));
    figure(replies, "cmd_get", hits + misses);
    figure(replies, "cmd_set", total(server, CMD_SET));
    figure(replies, "get_hits", hits);
    figure(replies, "get_misses", misses);
    figure(replies, "bytes_read", total(server, BYTES_READ));
    figure(replies, "bytes_written", total(server, BYTES_WRITTEN));
    figure(replies, "limit_maxbytes", cache->limit_bytes);
    figure(replies, "curr_items", wisp_map_count(t, cache->items));
    figure(replies, "total_items", total(server, TOTAL_ITEMS));
    figure(replies, "evictions", cache->evictions);
    figure(replies, "reclaimed", cache->reclaimed);
    reply_collector_stats(replies, server->heap);
    reply_line(replies, "END");
}
