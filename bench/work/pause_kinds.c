/* The longest pause with many things of one kind that the collector treats specially: while they
 * live, and when they have just died. */
#include "bench/work/marking.h"

/* clang-format off */
#define KIND_ROW(kind, title) \
    {"concurrent/kind/" kind, "Longest pause with 1M " title, "kinds", kind, BOTH_MODES, \
     .size = {1000000, 200000, 500}, .slow = true, \
     .targets = {{"live", "wisp:concurrent", 1}, {"dead", "wisp:concurrent", 1}}}
/* clang-format on */

static const bench_row kinds_rows[] = {
    KIND_ROW("roots", "root handles"),    KIND_ROW("finalizers", "finalizable objects"),
    KIND_ROW("map", "map entries"),       KIND_ROW("weak-map", "weak map entries"),
    KIND_ROW("ephemerons", "ephemerons"), KIND_ROW("chain", "ephemerons, each the key of the next"),
    KIND_ROW("paths", "paths"),           KIND_ROW("bindings", "event bindings"),
};
BENCH_ROWS(kinds_rows);

enum {
    COLLECTIONS = 2 /* a finalizable object is freed by the second after its death */
};

typedef struct Cell {
    WISP_GUARDED(struct Cell *) next;
    uint64_t value;
} Cell, Finalizable;

static void finalize_cell(wisp_thread *t, void *self)
{
    (void)t;
    (void)self;
}

WISP_STATIC_TYPE(Cell, WISP_FIELDS(WISP_REF_ANY(Cell, next)), .guarded = true);
WISP_STATIC_TYPE(Finalizable, WISP_FIELDS(WISP_REF_ANY(Cell, next)), .guarded = true,
                 .finalize = finalize_cell);

typedef struct Keeper {
    size_t count;
    WISP_GUARDED(void *) kept[];
} Keeper;
WISP_STATIC_TYPE(Keeper, WISP_FIELDS(WISP_FLEX_REFS_ANY(Keeper, kept)), .guarded = true);

/* The things die when the keeper is dropped and the handles are freed. `container` outlives them,
 * so that its dead entries have to be cleared. */
typedef struct Things {
    Keeper *keeper;
    wisp_root **handles;
    wisp_root *container;
    size_t count;
} Things;

static void check(int status)
{
    if (status < 0)
        bench_fail("%s", wisp_last_error());
}

static void *keep(wisp_thread *t, Things *things, void *obj)
{
    WISP_STORE(t, things->keeper->kept[things->keeper->count++], obj);
    return obj;
}

static Cell *kept_cell(wisp_thread *t, Things *things)
{
    return keep(t, things, MM_NEW(t, Cell));
}

static void *outliving(wisp_thread *t, Things *things, void *container)
{
    wisp_root_set(t, things->container, bench_need(container));
    return container;
}

static wisp_map *new_map(wisp_thread *t, wisp_map_values values)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = WISP_MAP_INT_KEYS;
    options.values = values;
    return bench_need(wisp_map_new(t, &options));
}

static void make_roots(wisp_thread *t, Things *things)
{
    for (size_t i = 0; i < things->count; i++)
        things->handles[i] = bench_need(wisp_root_new(t, MM_NEW(t, Cell)));
}

static void make_finalizers(wisp_thread *t, Things *things)
{
    for (size_t i = 0; i < things->count; i++)
        keep(t, things, MM_NEW(t, Finalizable));
}

static void make_map(wisp_thread *t, Things *things)
{
    wisp_map *map = keep(t, things, new_map(t, WISP_MAP_STRONG));
    for (size_t i = 0; i < things->count; i++)
        check(wisp_map_put(t, map, wisp_key_int(i), MM_NEW(t, Cell), NULL));
}

static void make_weak_map(wisp_thread *t, Things *things)
{
    wisp_map *map = outliving(t, things, new_map(t, WISP_MAP_WEAK));
    for (size_t i = 0; i < things->count; i++)
        check(wisp_map_put(t, map, wisp_key_int(i), kept_cell(t, things), NULL));
}

static void make_ephemerons(wisp_thread *t, Things *things)
{
    wisp_ephemeron_map *map = outliving(t, things, wisp_ephemeron_map_new(t, NULL));
    for (size_t i = 0; i < things->count; i++)
        check(wisp_ephemeron_map_put(t, map, kept_cell(t, things), MM_NEW(t, Cell)));
}

static void make_chain(wisp_thread *t, Things *things)
{
    wisp_ephemeron_map *map = outliving(t, things, wisp_ephemeron_map_new(t, NULL));
    Cell *key = kept_cell(t, things);
    for (size_t i = 0; i < things->count; i++) {
        Cell *value = MM_NEW(t, Cell);
        check(wisp_ephemeron_map_put(t, map, key, value));
        key = value;
    }
}

static void make_paths(wisp_thread *t, Things *things)
{
    for (size_t i = 0; i < things->count; i++) {
        char path[32];
        snprintf(path, sizeof path, "a/%zu", i);
        check(wisp_path_publish(t, path, kept_cell(t, things), 0));
    }
}

static void ignore_event(wisp_thread *t, void *target, void *payload)
{
    (void)t;
    (void)target;
    (void)payload;
}

static void make_bindings(wisp_thread *t, Things *things)
{
    wisp_event *event = outliving(t, things, wisp_event_new(t));
    for (size_t i = 0; i < things->count; i++)
        check(wisp_event_bind(t, event, kept_cell(t, things), ignore_event, NULL));
}

static void make_things(wisp_thread *t, const char *kind, Things *things)
{
    static const struct {
        const char *kind;
        void (*make)(wisp_thread *, Things *);
    } makers[] = {
        {"roots", make_roots},       {"finalizers", make_finalizers}, {"map", make_map},
        {"weak-map", make_weak_map}, {"ephemerons", make_ephemerons}, {"paths", make_paths},
        {"bindings", make_bindings}, {"chain", make_chain},
    };
    wisp_enter(t);
    things->container = bench_need(wisp_root_new(t, NULL));
    things->keeper = MM_NEW_REFS(t, Keeper, kept, things->count);
    mm_keep(t, things->keeper);
    for (size_t i = 0; i < COUNT_OF(makers); i++)
        if (strcmp(makers[i].kind, kind) == 0)
            makers[i].make(t, things);
    wisp_leave(t);
}

static void measure(wisp_thread *t, const char *metric)
{
    watch_from_now();
    for (int i = 0; i < COLLECTIONS; i++) {
        mm_collect(t);
        check(wisp_await_finalizers(t));
    }
    report_longest_pause(metric);
}

static void run_kinds(const bench_job *job)
{
    start_watched_heap(job);
    wisp_thread *t = mm_attach();
    Things things = {.count = job->size, .handles = bench_table(job->size, sizeof(wisp_root *))};
    make_things(t, job->variant, &things);
    mm_collect(t);
    measure(t, "live");
    uint64_t alive = mm_stats().live_objects;

    mm_keep(t, NULL);
    for (size_t i = 0; i < things.count && things.handles[i]; i++)
        wisp_root_free(things.handles[i]);
    measure(t, "dead");
    if (mm_stats().live_objects + things.count > alive)
        bench_fail("the %s did not all live and then die", job->variant);
    bench_checksum(things.count);
    wisp_detach(t);
}
BENCH_WORK("kinds", "wisp", run_kinds);
