/* Soft pointers whose targets die and come back, and loads that are shared, cancelled and cyclic.
 * Both use a heap of their own: its path table and pool last until it is destroyed. */
#include "stress/stress.h"

#include <inttypes.h>

enum {
    PATHS = 24,
    RING = 4,    /* each path depends on the next of its ring */
    STEADY = 4,  /* the first ring is held by a request throughout, and never killed */
    FAILING = 20 /* from here on, loads fail now and then */
};

typedef struct Asset {
    unsigned index;
    uint64_t version;
} Asset;
WISP_STATIC_TYPE(Asset);

typedef struct Links {
    wisp_soft whole[PATHS];
    wisp_soft part[PATHS];
} Links;
WISP_STATIC_TYPE(Links, WISP_FIELDS(WISP_SOFT(Links, whole, Asset), WISP_SOFT(Links, part, Asset)));

static wisp_heap *heap;
static Links *links;

static wisp_request *steady;
static wisp_completions *completions;
static atomic_bool is_loading[PATHS];
static _Atomic uint64_t versions, asked, completed;

static int load_asset(wisp_thread *t, wisp_load *load, void *arg)
{
    (void)arg;
    unsigned index = (unsigned)strtoul(wisp_load_relative_path(load), NULL, 10);
    STRESS_CHECK(!atomic_exchange(&is_loading[index], true), "path %u has two loads", index);
    uint64_t version = atomic_fetch_add(&versions, 1);
    wisp_enter(t);
    Asset *asset = STRESS_NEED(WISP_NEW(t, Asset));
    Asset *part = STRESS_NEED(WISP_NEW(t, Asset));
    *asset = *part = (Asset){index, version};
    wisp_soft next = links->whole[index - index % RING + (index + 1) % RING];
    STRESS_CHECK(!wisp_load_set_result(t, load, asset) && !wisp_load_depend(t, load, next) &&
                     !wisp_load_add_part(t, load, "part", part),
                 "%s", wisp_last_error());
    wisp_leave(t);
    atomic_store(&is_loading[index], false);
    if (wisp_load_is_cancelled(load))
        return ECANCELED;
    return index >= FAILING && version % 8 == 0 ? EIO : 0;
}

static void setup(stress_worker *w)
{
    (void)w;
    heap = STRESS_NEED(wisp_heap_create(NULL));
    wisp_thread *t = STRESS_NEED(wisp_current(heap));
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_asset;
    STRESS_CHECK(wisp_mount(t, "assets", &loader) == 0, "%s", wisp_last_error());
    completions = STRESS_NEED(wisp_completions_new(t));
    wisp_enter(t);
    links = STRESS_NEED(WISP_NEW(t, Links));
    STRESS_NEED(wisp_root_new(t, links));
    for (unsigned i = 0; i < 2 * PATHS; i++) {
        char path[32];
        (void)snprintf(path, sizeof path, "assets/%u%s", i / 2, i % 2 ? "#part" : "");
        STRESS_CHECK(!wisp_soft_from_path(t, path, &(i % 2 ? links->part : links->whole)[i / 2]),
                     "%s", wisp_last_error());
    }
    steady = STRESS_NEED(wisp_request_load(t, links->whole, 1, NULL));
    wisp_leave(t);
    STRESS_CHECK(!wisp_request_wait(t, steady, WISP_WAIT_FOREVER), "%s", wisp_last_error());
}

static Asset *check(Asset *asset, unsigned index)
{
    STRESS_CHECK(!asset || asset->index == index, "path %u gave another's object", index);
    STRESS_CHECK(asset || index >= STEADY, "path %u is held, but gave nothing", index);
    return asset;
}

static void soft_step(stress_worker *w)
{
    wisp_thread *t = STRESS_NEED(wisp_current(heap));
    unsigned index = stress_below(w, FAILING);
    wisp_enter(t);
    Asset *asset = check(WISP_SOFT_GET(t, Asset, links->whole[index]), index);
    if (!asset)
        asset = check(STRESS_NEED(WISP_SOFT_LOAD(t, Asset, links->whole[index])), index);
    else if (stress_one_in(w, 16))
        asset = check(STRESS_NEED(wisp_soft_reload(t, links->whole[index])), index);
    const Asset *part = check(WISP_SOFT_GET(t, Asset, links->part[index]), index);
    STRESS_CHECK(!part || part->version >= asset->version, "a part is older than its asset");
    if (index >= STEADY && stress_one_in(w, 16)) {
        wisp_kill(t, asset);
        STRESS_CHECK(wisp_soft_get(t, links->whole[index], NULL) != asset, "a kill left its path");
    }
    wisp_leave(t);
}

static void on_done(wisp_thread *t, wisp_request *request, void *owner, void *arg)
{
    (void)t, (void)owner, (void)arg;
    STRESS_CHECK(wisp_request_state_of(request) != WISP_REQUEST_PENDING, "an early completion");
    atomic_fetch_add(&completed, 1);
}

static void loader_step(stress_worker *w)
{
    wisp_thread *t = STRESS_NEED(wisp_current(heap));
    unsigned first = stress_below(w, PATHS - 2);
    unsigned count = 1 + stress_below(w, 3);
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    options.priority = (wisp_priority)(WISP_PRIORITY_LOW + (int)stress_below(w, 4));
    options.reload = stress_one_in(w, 3);
    options.on_done = on_done;
    options.completions = completions;
    wisp_enter(t);
    const wisp_soft *softs = stress_one_in(w, 2) ? links->whole : links->part;
    wisp_request *request = STRESS_NEED(wisp_request_load(t, softs + first, count, &options));
    wisp_leave(t);
    atomic_fetch_add(&asked, 1);
    bool cancelled = stress_one_in(w, 2) && wisp_request_cancel(t, request);
    STRESS_CHECK(!wisp_request_wait(t, request, WISP_WAIT_FOREVER), "%s", wisp_last_error());
    wisp_request_state state = wisp_request_state_of(request);
    STRESS_CHECK(cancelled == (state == WISP_REQUEST_CANCELLED), "a cancel and the state differ");
    STRESS_CHECK(state != WISP_REQUEST_FAILED || first + count > FAILING, "a sound load failed");
    for (unsigned i = 0; i < count && state == WISP_REQUEST_LOADED; i++)
        check(STRESS_NEED(WISP_REQUEST_RESULT(t, Asset, request, i)), first + i);
    wisp_request_release(request);
    wisp_completions_drain(t, completions);
}

static void tick(stress_worker *w)
{
    (void)w;
    wisp_request_collect(heap);
}

static void finish(stress_worker *w)
{
    (void)w;
    wisp_completions_drain(wisp_current(heap), completions);
    STRESS_CHECK(asked == completed, "%" PRIu64 " requests had %" PRIu64 " completions", asked,
                 completed);
    wisp_request_release(steady);
    STRESS_CHECK(wisp_heap_destroy(heap) == 0, "%s", wisp_last_error());
}

STRESS_SCENARIO(.name = "soft", .summary = "soft pointers whose targets die and are reloaded",
                .setup = setup, .step = soft_step, .tick = tick, .finish = finish);
STRESS_SCENARIO(.name = "loader", .summary = "shared, cancelled, failing and cyclic loads",
                .setup = setup, .step = loader_step, .tick = tick, .finish = finish);
