/* What a pause may do in a concurrent mark, and what the heap reports of it. */
#include "fixture.h"

/* Each adds one element to a heap. `owner` is rooted, and its item is theirs to use. */
typedef void filler(wisp_thread *t, Cell *owner, size_t index);

static void add_guarded(wisp_thread *t, Cell *owner, size_t index)
{
    (void)index;
    WISP_STORE(t, owner->next, new_cell(t, owner->next, new_bytes(t, 8)));
}

static void add_handle(wisp_thread *t, Cell *owner, size_t index)
{
    (void)owner, (void)index;
    keep(t, NEW(t, Cell));
}

static void add_finalizable(wisp_thread *t, Cell *owner, size_t index)
{
    (void)index;
    WISP_STORE(t, owner->item, new_mortal(t, owner->item));
}

static void add_entry(wisp_thread *t, Cell *owner, size_t index)
{
    if (index == 0)
        WISP_STORE(t, owner->item, need(wisp_map_new(t, NULL)));
    CHECK_EQ(wisp_map_put(t, owner->item, wisp_key_bytes(&index, sizeof index), NEW(t, Cell), NULL),
             0);
}

static void add_element(wisp_thread *t, Cell *owner, size_t index)
{
    if (index == 0)
        WISP_STORE(t, owner->item, need(wisp_array_new(t, WISP_OF_REFS_ANY)));
    CHECK_EQ(wisp_array_push_ref(t, owner->item, NEW(t, Cell)), 0);
}

static void add_ephemeron(wisp_thread *t, Cell *owner, size_t index)
{
    if (index == 0)
        WISP_STORE(t, owner->item, need(wisp_ephemeron_map_new(t, NULL)));
    add_guarded(t, owner, index);
    CHECK_EQ(wisp_ephemeron_map_put(t, owner->item, owner->next, NEW(t, Cell)), 0);
}

static void add_path(wisp_thread *t, Cell *owner, size_t index)
{
    char path[32];
    snprintf(path, sizeof path, "/cells/%zu", index);
    add_guarded(t, owner, index);
    CHECK_EQ(wisp_path_publish(t, path, owner->next, 0), 0);
}

static void ignore_event(wisp_thread *t, void *target, void *payload)
{
    (void)t, (void)target, (void)payload;
}

static void add_binding(wisp_thread *t, Cell *owner, size_t index)
{
    if (index == 0)
        WISP_STORE(t, owner->item, need(wisp_event_new(t)));
    add_guarded(t, owner, index);
    CHECK_EQ(wisp_event_bind(t, owner->item, owner->next, ignore_event, NULL), 0);
}

/* The marker may have begun 32 pieces of a table, of 512 pointers each, when its budget ends. */
enum {
    WIDE_PAUSE_WORK = SHORT_PAUSE_WORK + 32 * 512
};

/* With one unguarded object above them all. Then the chain dies, and then the rest. */
static void check_pauses(filler *add, size_t count)
{
    wisp_thread *t = open_concurrent_heap();
    wisp_enter(t);
    Cell *owner = NEW(t, Cell);
    keep(t, new_plain(t, owner));
    for (size_t i = 0; i < count; i++)
        add(t, owner, i);
    wisp_leave(t);
    watch_pauses(t);
    count_step("mark.handles_read");
    for (int round = 0; round < 3; round++) {
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(round > 0 || stats_of(t).live_objects > count);
        CHECK_EQ(stats_of(t).unguarded_objects, 1);
        CHECK_EQ(wisp_await_finalizers(t), 0);
        wisp_enter(t);
        WISP_STORE(t, owner->next, NULL);
        WISP_STORE(t, owner->item, round == 0 ? owner->item : NULL);
        wisp_leave(t);
    }
    CHECK_EQ(stats_of(t).concurrent_collections, 3);
    CHECK(watch.arrivals == 3 && watch.arrivals_in_pauses == 0);
    if (!CHECK(watch.most_work <= WIDE_PAUSE_WORK && watch.pauses <= 3 * 4))
        printf("# %ld pauses, and one marked %ld\n", watch.pauses, watch.most_work);
    close_watched_heap(t);
}

#define PAUSES_DO_NOT_GROW_WITH(name, add)                                                         \
    static void pauses_do_not_grow_with_##name(void)                                               \
    {                                                                                              \
        check_pauses(add, 5000);                                                                   \
        check_pauses(add, 60000);                                                                  \
    }

PAUSES_DO_NOT_GROW_WITH(guarded_objects, add_guarded)
PAUSES_DO_NOT_GROW_WITH(root_handles, add_handle)
PAUSES_DO_NOT_GROW_WITH(finalizable_objects, add_finalizable)
PAUSES_DO_NOT_GROW_WITH(map_entries, add_entry)
PAUSES_DO_NOT_GROW_WITH(array_elements, add_element)
PAUSES_DO_NOT_GROW_WITH(ephemerons, add_ephemeron)
PAUSES_DO_NOT_GROW_WITH(paths, add_path)
PAUSES_DO_NOT_GROW_WITH(bindings, add_binding)

static void pauses_do_not_grow_with_dead_or_doomed_unguarded_objects(void)
{
    wisp_thread *t = open_concurrent_heap();
    wisp_enter(t);
    new_list(t, 50000);
    new_mortal(t, new_list(t, 50000));
    wisp_leave(t);
    watch_pauses(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).freed_objects, 50000);
    CHECK(watch.pauses == 2 && watch.most_work == 0);
    close_watched_heap(t);
}

static void new_handles_to_a_marked_object_leave_a_pause_nothing_to_read(void)
{
    wisp_thread *t = open_concurrent_heap();
    wisp_enter(t);
    Plain *plain = keep(t, NEW(t, Plain));
    wisp_leave(t);
    hold_when_scanned(t);
    for (int i = 0; i < 5000; i++)
        keep(t, plain);
    CHECK(!atomic_load(&t->world->roots.changed));
    finish_mark(t);
    close_heap(t);
}

static void pauses_do_not_grow_with_changed_handles(void)
{
    enum {
        STRIDE = WISP__ROOT_BLOCK_BYTES / sizeof(wisp_root),
        CHANGED = 2 * WISP__MOST_CHANGED_ROOT_BLOCKS
    };
    static wisp_root *roots[CHANGED];
    static Prize prizes[CHANGED];
    wisp_thread *t = open_concurrent_heap();
    wisp_enter(t);
    for (size_t i = 0; i < (size_t)CHANGED * STRIDE; i++)
        roots[i / STRIDE] = new_root(t, NULL);
    for (size_t i = 0; i < CHANGED; i++) {
        Cell *child = NEW(t, Cell);
        prizes[i] = (Prize){wisp_weak_of(t, new_plain(t, child)), wisp_weak_of(t, child)};
    }
    wisp_leave(t);
    hold_when_scanned(t);
    wisp_enter(t);
    for (size_t i = 0; i < CHANGED; i++)
        wisp_root_set(t, roots[i], take_unmarked(t, prizes[i]));
    wisp_leave(t);
    CHECK_EQ(t->world->roots.changed_count, WISP__MOST_CHANGED_ROOT_BLOCKS);
    finish_mark(t);
    for (size_t i = 0; i < CHANGED; i++)
        CHECK(has_survived(t, prizes[i]));
    CHECK_EQ(t->world->roots.changed_count, 0);
    close_heap(t);
}

static int times_logged(const char *words)
{
    int count = 0;
    pthread_mutex_lock(&test_log.lock);
    for (const char *at = test_log.text; (at = strstr(at, words)); at++)
        count++;
    pthread_mutex_unlock(&test_log.lock);
    return count;
}

static void too_many_unguarded_objects_stop_the_world_and_are_named_once(void)
{
    wisp_thread *t = open_concurrent_heap();
    wisp_enter(t);
    wisp_root *root = new_root(t, new_list(t, 1000));
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(stats_of(t).concurrent_collections == 1 && stats_of(t).unguarded_objects == 1000);
    CHECK_EQ(times_logged("world stopped"), 0);

    wisp_enter(t);
    wisp_root_set(t, root, new_list(t, 50000));
    wisp_leave(t);
    for (int round = 0; round < 3; round++) {
        CHECK_EQ(wisp_collect(t), 0);
        CHECK_EQ(stats_of(t).live_objects, 50000);
    }
    CHECK_EQ(stats_of(t).concurrent_collections, 1);
    CHECK_EQ(times_logged("world stopped"), 1);
    CHECK(log_has("guard these types: Node (100%)"));

    wisp_root_free(root);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(stats_of(t).concurrent_collections > 1);
    close_heap(t);
}

typedef struct GuardedHooked {
    Hooked hooked;
    WISP_GUARDED(void *) item;
} GuardedHooked;
WISP_STATIC_TYPE(GuardedHooked, WISP_BASE(GuardedHooked, hooked, Hooked),
                 WISP_FIELDS(WISP_REF_ANY(GuardedHooked, item)), .guarded = true);

/* trace_table checks that the world is stopped. */
static void hooks_and_callbacks_run_only_in_pauses(void)
{
    enum {
        LIVE,
        DECLARED_GUARDED,
        SOURCE,
        DOOMED,
        DOOMED_BY_HOOK,
        TABLES
    };
    static Table tables[TABLES];
    wisp_config config = concurrent_config();
    config.markers = 8;
    wisp_thread *t = open_heap(&config);
    wisp_heap *heap = tables[SOURCE].heap = tables[DECLARED_GUARDED].heap = wisp_thread_heap(t);
    need(wisp_root_source_callback(heap, "table", trace_table, &tables[SOURCE]));
    wisp_enter(t);
    keep(t, new_chain(t, 50000, new_cell(t, NULL, new_hooked(t, &tables[LIVE]))));
    ((Hooked *)keep(t, NEW(t, GuardedHooked)))->table = &tables[DECLARED_GUARDED];
    new_mortal(t, new_chain(t, 50000, new_cell(t, NULL, new_hooked(t, &tables[DOOMED]))));
    for (int i = 0; i < TABLES; i++)
        tables[i].item = new_chain(
            t, 20000, i == DOOMED ? new_cell(t, NULL, new_hooked(t, &tables[i + 1])) : NULL);
    wisp_leave(t);
    watch_pauses(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(stats_of(t).freed_objects == 0 && watch.most_work <= SHORT_PAUSE_WORK);
    for (int i = 0; i < TABLES; i++)
        CHECK(tables[i].reads > 0);
    close_watched_heap(t);
}

typedef enum Key {
    DEAD_KEY,
    DOOMED_KEY,
    KEY_MARKED_BY_BARRIER,
    KEY_FOUND_IN_A_LATER_PAUSE,
    KEYS
} Key;

static void report_an_ephemeron(Key kind, bool from_source)
{
    static Table table;
    wisp_thread *t = open_concurrent_heap();
    table = (Table){.heap = wisp_thread_heap(t)};
    Prize key = new_prize(t), value = new_long_prize(t, 5000);
    add_ballast(t);
    wisp_enter(t);
    Cell *cell = keep(t, NEW(t, Cell));
    Plain *plain = keep(t, NEW(t, Plain));
    table.key = take(t, key);
    table.value = take(t, value);
    if (from_source)
        need(wisp_root_source_callback(table.heap, "table", trace_table, &table));
    else
        keep(t, new_hooked(t, &table));
    if (kind == DOOMED_KEY)
        new_mortal(t, new_chain(t, 5000, table.key));
    wisp_leave(t);
    hold_when_scanned(t);
    run_to("cycle.released");
    run_to("mark.ran_out");
    wisp_enter(t);
    CHECK(table.reads > 0 && !is_marked(t, table.key) && !is_marked(t, table.value));
    if (kind == KEY_MARKED_BY_BARRIER)
        WISP_STORE(t, cell->item, table.key);
    if (kind == KEY_FOUND_IN_A_LATER_PAUSE)
        plain->item = table.key;
    wisp_leave(t);
    run_to("mark.traced");
    run_to("cycle.released");
    /* The program runs again, so the table must be right already. */
    CHECK_EQ(table.key == NULL, kind == DEAD_KEY);
    CHECK_EQ(table.value == NULL, kind == DEAD_KEY);
    finish_mark(t);
    CHECK_EQ(has_survived(t, value), kind > DOOMED_KEY);
    CHECK_EQ(stats_of(t).freed_objects, kind == DEAD_KEY ? 2 + 5001 : 0);
    close_heap(t);
}

static void reported_ephemerons_follow_their_keys(void)
{
    for (Key kind = 0; kind < KEYS; kind++) {
        report_an_ephemeron(kind, false);
        report_an_ephemeron(kind, true);
    }
}

static void a_pair_that_has_left_its_table_is_not_written(void)
{
    static Table table;
    wisp_thread *t = open_concurrent_heap();
    add_ballast(t);
    wisp_enter(t);
    keep(t, new_hooked(t, &table));
    table.key = NEW(t, Cell);
    void *live = keep(t, NEW(t, Cell));
    wisp_leave(t);
    hold_when_scanned(t);
    run_to("cycle.released");
    wisp_enter(t);
    table.key = table.value = live;
    wisp_leave(t);
    finish_mark(t);
    CHECK(table.key == live && table.value == live && stats_of(t).freed_objects == 1);
    close_heap(t);
}

static void the_barrier_is_on_only_while_the_mark_traces(void)
{
    ignore_verify_and_torture();
    wisp_thread *t = open_concurrent_heap();
    CHECK(!t->fast.barrier);
    hold_when_scanned(t);
    CHECK(t->fast.barrier && t->fast.weak_bound == 0);
    /* A weak get marks nothing, and goes back to its inline path. */
    wisp_enter(t);
    Plain *plain = NEW(t, Plain);
    CHECK(wisp_weak_get(t, wisp_weak_of(t, plain)) == plain && !is_marked(t, plain));
    CHECK(t->fast.weak_bound != 0);
    wisp_leave(t);
    run_to("cycle.released");
    CHECK(!t->fast.barrier && state_of(t) == WISP__DOOMING);
    finish_mark(t);
    close_heap(t);
}

static char phases[64];
static wisp_phase_event last_event;

static void note_phase(const wisp_phase_event *event, void *arg)
{
    (void)arg;
    size_t used = strlen(phases);
    REQUIRE(used + 1 < sizeof phases);
    phases[used] = "SMWDPR"[event->phase];
    CHECK(event->collection == 1 && strcmp(event->cause, "request") == 0);
    last_event = *event;
}

static int times_in_file(FILE *file, const char *words)
{
    static char text[1 << 16];
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    int count = 0;
    for (const char *at = text; (at = strstr(at, words)); at++)
        count++;
    return count;
}

static void every_report_shows_each_pause_and_the_costly_type(void)
{
    char path[64];
    snprintf(path, sizeof path, "concurrent-%d.timeline", (int)getpid());
    wisp_config config = concurrent_config();
    config.on_phase = note_phase;
    config.log = 1;
    config.timeline = path;
    wisp_thread *t = open_heap(&config);
    wisp_heap *heap = wisp_thread_heap(t);
    add_ballast(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(strcmp(phases, "SMRSMRSMRWD") == 0);

    wisp_stats stats = stats_of(t);
    uint64_t pauses = 0;
    for (size_t i = 0; i < WISP_PAUSE_BUCKETS; i++)
        pauses += stats.pause_histogram[i];
    CHECK(pauses == 3 && last_event.pauses == 3);
    CHECK(stats.collections == 1 && stats.concurrent_collections == 1);
    CHECK(stats.concurrent_mark_ns > 0 && stats.concurrent_mark_ns == last_event.concurrent_ns);
    CHECK(last_event.longest_pause_ns > 0 && stats.max_pause_ns < stats.total_pause_ns);
    CHECK(stats.unguarded_objects == 1 && strcmp(stats.unguarded_type, "Plain") == 0);
    CHECK(last_event.unguarded_objects == 1 && strcmp(last_event.unguarded_type, "Plain") == 0);
    CHECK(log_has("; 3 pauses, the longest ") && log_has("1 unguarded objects, chiefly Plain"));

    FILE *metrics = need(tmpfile());
    CHECK_EQ(wisp_metrics_print(&heap, (const char *[]){"main"}, 1, metrics), 0);
    CHECK_EQ(times_in_file(metrics, "concurrent_collections_total{heap=\"main\"} 1\n"), 1);
    CHECK_EQ(times_in_file(metrics, "concurrent_mark_seconds_total{heap="), 1);
    CHECK_EQ(times_in_file(metrics, "_count{heap=\"main\"} 3\n"), 1);
    CHECK_EQ(times_in_file(metrics, "\"Plain\""), 1);
    fclose(metrics);
    close_heap(t);

    FILE *timeline = need(fopen(path, "r"));
    CHECK_EQ(times_in_file(timeline, "\"stop\""), 3);
    CHECK_EQ(times_in_file(timeline, "\"mark\""), 3);
    CHECK(times_in_file(timeline, "\"concurrent mark\"") >= 3);
    CHECK(times_in_file(timeline, "Plain") > 0);
    fclose(timeline);
    CHECK_EQ(unlink(path), 0);
}

static void a_program_built_before_this_mode_sees_one_pause(void)
{
    wisp_config config = concurrent_config();
    config.size = offsetof(wisp_config, concurrent);
    config.concurrent = 0;
    config.on_phase = note_phase;
    memset(phases, 0, sizeof phases);
    setenv("WISP_OPTIONS", "concurrent=1", 1);
    wisp_thread *t = open_heap(&config);
    unsetenv("WISP_OPTIONS");
    add_ballast(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(strcmp(phases, "SMWD") == 0 && stats_of(t).concurrent_collections == 1);
    close_heap(t);
}

int main(void)
{
    begin_tests();
    TAP_RUN(pauses_do_not_grow_with_guarded_objects);
    TAP_RUN(pauses_do_not_grow_with_root_handles);
    TAP_RUN(pauses_do_not_grow_with_changed_handles);
    TAP_RUN(pauses_do_not_grow_with_finalizable_objects);
    TAP_RUN(pauses_do_not_grow_with_map_entries);
    TAP_RUN(pauses_do_not_grow_with_array_elements);
    TAP_RUN(pauses_do_not_grow_with_ephemerons);
    TAP_RUN(pauses_do_not_grow_with_paths);
    TAP_RUN(pauses_do_not_grow_with_bindings);
    TAP_RUN(pauses_do_not_grow_with_dead_or_doomed_unguarded_objects);
    TAP_RUN(new_handles_to_a_marked_object_leave_a_pause_nothing_to_read);
    TAP_RUN(too_many_unguarded_objects_stop_the_world_and_are_named_once);
    TAP_RUN(hooks_and_callbacks_run_only_in_pauses);
    TAP_RUN(reported_ephemerons_follow_their_keys);
    TAP_RUN(a_pair_that_has_left_its_table_is_not_written);
    TAP_RUN(every_report_shows_each_pause_and_the_costly_type);
    TAP_RUN(the_barrier_is_on_only_while_the_mark_traces);
    TAP_RUN(a_program_built_before_this_mode_sees_one_pause);
    return tap_done();
}
