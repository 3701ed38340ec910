/* wisp-cached: a cache that speaks memcached's text protocol. This file sets up its memory. */
#include <err.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "evict.h"
#include "server.h"

/* Runs on a thread of the heap's own, in a scope, while the workers go on serving. */
static void on_pressure(wisp_thread *t, size_t bytes, void *arg)
{
    const Server *server = arg;
    evict_bytes(t, wisp_root_get(server->cache), bytes);
}

static wisp_heap *create_heap(Server *server, size_t limit_bytes)
{
    wisp_config config = WISP_CONFIG_INIT;
    /* on_pressure keeps live data to three quarters of the soft limit. */
    config.soft_limit_bytes = limit_bytes / 3 * 4;
    config.on_pressure = on_pressure;
    config.pressure_arg = server;
    /* If writers outrun it, or pages are sparse, allocation fails here and they evict too. */
    config.max_bytes = 2 * limit_bytes;
    /* Items are cheap to mark, and a cache has better uses for memory than garbage. */
    config.growth_percent = 25;
    /* Every type here is guarded, so a pause does not grow with the items or the connections. */
    config.concurrent = 1;
    return wisp_heap_create(&config);
}

static void allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int main(int argc, char **argv)
{
    Server server = {.options = options_parse(argc, argv)};
    size_t limit_bytes = server.options.megabytes << 20;
    allow_all_descriptors();
    server.heap = create_heap(&server, limit_bytes);
    wisp_thread *t = server.heap ? wisp_attach(server.heap, "main") : NULL;
    if (!t)
        errx(EXIT_FAILURE, "%s", wisp_last_error());

    wisp_enter(t);
    Cache *cache = cache_new(t, limit_bytes);
    server.cache = cache ? wisp_root_new(t, cache) : NULL;
    wisp_leave(t);
    if (!server.cache)
        errx(EXIT_FAILURE, "%s", wisp_last_error());

    server_run(&server, t);

    /* This disposes of the connections that are still open, so nothing has to list them. */
    wisp_detach(t);
    if (wisp_heap_destroy(server.heap) != 0)
        errx(EXIT_FAILURE, "%s", wisp_last_error());
    server_free_workers(&server);
    libevent_global_shutdown();
    return EXIT_SUCCESS;
}
