/* A loader whose assets are described by their paths, and a gate that holds it. */
#ifndef WISP_TESTS_ASSETS_FIXTURE_H
#define WISP_TESTS_ASSETS_FIXTURE_H

#include <poll.h>

#include "../support.h"
#include "base/testing.h"

typedef struct Item {
    int number; /* of the loader's run that made it */
    wisp_soft link;
} Item;
WISP_STATIC_TYPE(Item, WISP_FIELDS(WISP_SOFT(Item, link, Item)));

typedef struct Other {
    int unused;
} Other;
WISP_STATIC_TYPE(Other);

static struct {
    atomic_int runs;
    atomic_int at_gate;
    atomic_bool gate_is_open;
    atomic_bool failing;
    atomic_bool makes_other;
    atomic_int releases;
} assets;

/* Needs a scope. */
static inline wisp_soft soft(wisp_thread *t, const char *path)
{
    wisp_soft made = {0};
    REQUIRE(wisp_soft_from_path(t, path, &made) == 0);
    return made;
}

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* "ringN/I" depends on the next of N, "chain/I" on I - 1, and "needs/P" on the path P.
 * "nestN/I" loads the next of N from within its loader. */
static inline int link_item(wisp_thread *t, wisp_load *load, Item *item)
{
    const char *name = wisp_load_relative_path(load);
    const char *slash = strchr(name, '/');
    if (!slash)
        return 0;
    long index = strtol(slash + 1, NULL, 10);
    char path[64] = "";
    if (starts_with(name, "ring") || starts_with(name, "nest"))
        snprintf(path, sizeof path, "a/%.*s/%ld", (int)(slash - name), name,
                 (index + 1) % strtol(name + 4, NULL, 10));
    else if (starts_with(name, "chain") && index > 0)
        snprintf(path, sizeof path, "a/chain/%ld", index - 1);
    else if (starts_with(name, "needs"))
        snprintf(path, sizeof path, "%s", slash + 1);
    int error = wisp_soft_from_path(t, path, &item->link);
    if (error || !starts_with(name, "nest"))
        return error ? error : wisp_load_depend(t, load, item->link);
    return wisp_soft_load(t, item->link, NULL) ? 0 : errno;
}

static inline int build_item(wisp_thread *t, wisp_load *load, int number)
{
    if (atomic_load(&assets.makes_other))
        return wisp_load_set_result(t, load, WISP_NEW(t, Other));
    Item *item = WISP_NEW(t, Item);
    Item *part = WISP_NEW(t, Item);
    if (!item || !part)
        return ENOMEM;
    item->number = part->number = number;
    int error = wisp_load_add_part(t, load, "part", part);
    if (!error)
        error = wisp_load_set_result(t, load, item);
    return error ? error : link_item(t, load, item);
}

/* A path with "slow" waits for the gate, one with "polite" too unless it is cancelled first. */
static inline int load_item(wisp_thread *t, wisp_load *load, void *arg)
{
    (void)arg;
    int number = atomic_fetch_add(&assets.runs, 1) + 1;
    const char *name = wisp_load_relative_path(load);
    bool polite = starts_with(name, "polite");
    if (polite || strstr(name, "slow")) {
        atomic_fetch_add(&assets.at_gate, 1);
        WAIT_UNTIL(atomic_load(&assets.gate_is_open) || (polite && wisp_load_is_cancelled(load)));
        if (!atomic_load(&assets.gate_is_open))
            return ECANCELED;
    }
    if (atomic_load(&assets.failing) || starts_with(name, "bad"))
        return wisp_load_fail(load, EIO, "the disk\nis on fire");
    wisp_enter(t);
    int error = build_item(t, load, number);
    wisp_leave(t);
    return error;
}

static inline void count_release(void *arg)
{
    (void)arg;
    atomic_fetch_add(&assets.releases, 1);
}

static inline int mount_items(wisp_thread *t)
{
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_item;
    loader.release = count_release;
    return wisp_mount(t, "a/", &loader);
}

static inline wisp_thread *open_assets(unsigned threads)
{
    memset(&assets, 0, sizeof assets);
    wisp_thread *t = open_heap(NULL);
    REQUIRE(mount_items(t) == 0 && wisp_set_loader_threads(t, threads) == 0);
    return t;
}

static inline wisp_request *ask(wisp_thread *t, const char *path,
                                const wisp_request_options *options_or_null)
{
    wisp_enter(t);
    wisp_soft one = soft(t, path);
    wisp_request *request = wisp_request_load(t, &one, 1, options_or_null);
    wisp_leave(t);
    REQUIRE(request);
    return request;
}

static inline wisp_request_state wait_for(wisp_thread *t, wisp_request *request)
{
    REQUIRE(wisp_request_wait(t, request, 120000) == 0);
    return wisp_request_state_of(request);
}

/* The number of the Item at `path`, or zero. */
static inline int number_at(wisp_thread *t, const char *path)
{
    wisp_enter(t);
    const Item *item = WISP_PATH_FIND(t, Item, path);
    int number = item ? item->number : 0;
    wisp_leave(t);
    return number;
}

static inline bool is_readable(const wisp_completions *queue, int timeout_ms)
{
    struct pollfd watched = {.fd = wisp_completions_fd(queue), .events = POLLIN};
    return poll(&watched, 1, timeout_ms) == 1;
}

/* A pool thread may still be in the scope that ended a request, so one collection is not exact. */
static inline bool is_collected(wisp_thread *t, const char *path)
{
    WAIT_UNTIL(wisp_collect(t) == 0 && number_at(t, path) == 0);
    return true;
}

#endif
