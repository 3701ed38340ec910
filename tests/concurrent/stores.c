/* Stores and bulk copies that meet the marker. */
#include <limits.h>

#include "fixture.h"

enum {
    LONG_ROW = 4096 /* eight pieces */
};

static Prize prizes[LONG_ROW];

static Row *new_row_of_prizes(wisp_thread *t, size_t count)
{
    Row *row = new_row(t, count);
    for (size_t i = 0; i < count; i++) {
        prizes[i] = new_prize(t);
        WISP_STORE(t, row->items[i], take(t, prizes[i]));
    }
    return row;
}

static size_t survivors(wisp_thread *t, size_t count)
{
    size_t alive = 0;
    for (size_t i = 0; i < count; i++)
        alive += has_survived(t, prizes[i]);
    return alive;
}

static void an_array_is_replaced_by_a_longer_copy(void)
{
    wisp_thread *t = open_concurrent_heap();
    wisp_enter(t);
    Cell *owner = keep(t, NEW(t, Cell));
    WISP_STORE(t, owner->item, new_row_of_prizes(t, LONG_ROW));
    wisp_leave(t);
    hold_a_collection_at(t, "mark.handles_read");
    wisp_enter(t);
    Row *old = owner->item, *longer = new_row(t, 2 * (size_t)LONG_ROW);
    WISP_COPY(t, longer->items, old->items, LONG_ROW);
    WISP_STORE(t, owner->item, longer);
    CHECK(!is_marked(t, old));
    wisp_leave(t);
    finish_mark(t);
    CHECK_EQ(survivors(t, LONG_ROW), LONG_ROW);
    close_heap(t);
}

static void rotate_down(wisp_thread *t, Row *row)
{
    void *first = row->items[0];
    WISP_COPY(t, row->items, row->items + 1, row->length - 1);
    WISP_STORE(t, row->items[row->length - 1], first);
}

static void rotate_up(wisp_thread *t, Row *row)
{
    void *last = row->items[row->length - 1];
    WISP_COPY(t, row->items + 1, row->items, row->length - 1);
    WISP_STORE(t, row->items[0], last);
}

static void reverse(wisp_thread *t, Row *row)
{
    for (size_t low = 0, high = row->length - 1; low < high; low++, high--)
        WISP_STORE(t, row->items[low], WISP_EXCHANGE(t, row->items[high], row->items[low]));
}

static void elements_shift_past_the_piece_being_scanned(void)
{
    void (*const shifts[])(wisp_thread *, Row *) = {rotate_down, rotate_up, reverse};
    for (size_t i = 0; i < COUNT_OF(shifts); i++) {
        for (int pieces = 1; pieces < 8; pieces += 3) {
            wisp_thread *t = open_concurrent_heap();
            wisp_enter(t);
            Row *row = keep(t, new_row_of_prizes(t, LONG_ROW));
            wisp_leave(t);
            hold_after_pieces(t, pieces);
            wisp_enter(t);
            size_t marked = 0;
            for (size_t at = 0; at < LONG_ROW; at++)
                marked += is_marked(t, row->items[at]);
            CHECK(marked > 0 && marked < LONG_ROW);
            shifts[i](t, row);
            wisp_leave(t);
            finish_mark(t);
            CHECK_EQ(survivors(t, LONG_ROW), LONG_ROW);
            close_heap(t);
        }
    }
}

static void grow_array(wisp_thread *t, wisp_array *array)
{
    CHECK_EQ(wisp_array_reserve(t, array, 4 * (size_t)LONG_ROW), 0);
}

static void copy_array(wisp_thread *t, wisp_array *array)
{
    keep(t, need(wisp_array_copy(t, array)));
    wisp_array_clear(t, array);
}

static void insert_in_array(wisp_thread *t, wisp_array *array)
{
    void *last;
    CHECK_EQ(wisp_array_pop(t, array, WISP_OF_REFS_ANY, (void *)&last), 0);
    CHECK_EQ(wisp_array_insert(t, array, 0, WISP_OF_REFS_ANY, (void *)&last), 0);
}

static void remove_from_array(wisp_thread *t, wisp_array *array)
{
    void *first;
    CHECK_EQ(wisp_array_remove(t, array, 0, WISP_OF_REFS_ANY, (void *)&first), 0);
    CHECK_EQ(wisp_array_push_ref(t, array, first), 0);
}

static void a_wisp_array_changes_under_the_marker(void)
{
    void (*const changes[])(wisp_thread *, wisp_array *) = {grow_array, copy_array, insert_in_array,
                                                            remove_from_array};
    for (size_t i = 0; i < 2 * COUNT_OF(changes); i++) {
        wisp_thread *t = open_concurrent_heap();
        wisp_enter(t);
        Row *row = new_row_of_prizes(t, LONG_ROW);
        wisp_array *array = keep(t, need(wisp_array_new(t, WISP_OF_REFS_ANY)));
        for (size_t at = 0; at < LONG_ROW; at++)
            CHECK_EQ(wisp_array_push_ref(t, array, row->items[at]), 0);
        wisp_leave(t);
        if (i % 2)
            hold_after_pieces(t, 3);
        else
            hold_a_collection_at(t, "cycle.released");
        wisp_enter(t);
        CHECK(!is_marked(t, row->items[LONG_ROW - 1]));
        changes[i / 2](t, array);
        wisp_leave(t);
        finish_mark(t);
        CHECK_EQ(survivors(t, LONG_ROW), LONG_ROW);
        close_heap(t);
    }
}

static Row *source_row;

static void copy_the_source(wisp_thread *t, Errand *errand)
{
    WISP_COPY(t, ((Row *)errand->obj)->items, source_row->items, 2);
}

static void the_source_of_a_copy_changes_meanwhile(void)
{
    wisp_thread *t = open_concurrent_heap();
    Errand errand = {.call = copy_the_source};
    wisp_enter(t);
    Row *row = errand.obj = keep(t, new_row(t, 2));
    source_row = new_row_of_prizes(t, 3);
    wisp_leave(t);
    prepare_errand(t, &errand);
    hold_when_scanned(t);
    hold_errand_at(&errand, "barrier.stored");
    /* Without the barrier, which would hide a fault. Nothing reaches the source any more. */
    void **source = (void **)(uintptr_t)source_row->items;
    source[0] = NULL;
    source[1] = source[2];
    finish_errand(&errand);
    finish_mark(t);
    CHECK(has_survived(t, prizes[0]) && has_survived(t, prizes[2]));
    CHECK(!is_alive(t, prizes[1].self));
    wisp_enter(t);
    CHECK(row->items[0] == wisp_weak_get(t, prizes[0].self));
    CHECK(row->items[1] == wisp_weak_get(t, prizes[2].self));
    wisp_leave(t);
    close_heap(t);
}

/* The words that a memcpy has half written could be any, so these stand for them. */
static void the_marker_never_reads_an_unguarded_object_beside_the_program(void)
{
    wisp_thread *t = open_concurrent_heap();
    Prize bait = new_prize(t);
    wisp_enter(t);
    Vector *vector = keep(t, new_vector(t, LONG_ROW));
    Plain *plain = keep(t, NEW(t, Plain));
    wisp_leave(t);
    hold_a_collection_at(t, "cycle.released");
    wisp_enter(t);
    plain->item = take(t, bait);
    for (size_t i = 0; i < LONG_ROW; i++)
        vector->items[i] = plain->item;
    run_to("mark.ran_out");
    CHECK(is_marked(t, vector) && is_marked(t, plain) && !is_marked(t, plain->item));
    memset(vector->items, 0, LONG_ROW * sizeof(void *));
    plain->item = NULL;
    wisp_leave(t);
    finish_mark(t);
    CHECK(!is_alive(t, bait.self));
    close_heap(t);
}

static void copy_and_clear(wisp_thread *t, Errand *errand)
{
    Row *row = errand->obj;
    for (int round = 0; round < 200; round++) {
        WISP_COPY(t, row->items, source_row->items, LONG_ROW);
        WISP_COPY(t, row->items + 1, row->items, LONG_ROW - 1);
        WISP_COPY(t, row->items, NULL, LONG_ROW);
    }
}

static void a_copy_writes_whole_pointers(void)
{
    wisp_thread *t = open_concurrent_heap();
    Errand errand = {.call = copy_and_clear, .may_start = true};
    wisp_enter(t);
    Row *row = errand.obj = new_row(t, LONG_ROW);
    source_row = new_row(t, LONG_ROW);
    for (size_t i = 0; i < LONG_ROW; i++)
        WISP_STORE(t, source_row->items[i], row);
    prepare_errand(t, &errand);
    for (size_t i = 0; !atomic_load(&errand.done); i++) {
        void *seen = WISP_LOAD(row->items[i % LONG_ROW]);
        CHECK(!seen || seen == row);
        if (i % LONG_ROW == 0)
            sched_yield();
    }
    wisp_leave(t);
    finish_errand(&errand);
    close_heap(t);
}

typedef struct Inner {
    char tag;
    void *items[2];
} Inner;
WISP_STATIC_TYPE(Inner, WISP_FIELDS(WISP_REFS_ANY(Inner, items)));

typedef struct Middle {
    double weight;
    Inner inners[2];
} Middle;
WISP_STATIC_TYPE(Middle, WISP_FIELDS(WISP_STRUCTS(Middle, inners, Inner)));

typedef struct Outer {
    int count;
    WISP_GUARDED(Middle) middle;
} Outer;
WISP_STATIC_TYPE(Outer, WISP_FIELDS(WISP_STRUCT(Outer, middle, Middle)), .guarded = true);

static void a_struct_is_stored_whole(void)
{
    wisp_thread *t = open_concurrent_heap();
    wisp_enter(t);
    Outer *outer = keep(t, NEW(t, Outer));
    new_row_of_prizes(t, 4);
    wisp_leave(t);
    hold_when_scanned(t);
    wisp_enter(t);
    Middle middle = {0};
    for (size_t i = 0; i < 4; i++)
        middle.inners[i / 2].items[i % 2] = take_unmarked(t, prizes[i]);
    WISP_COPY(t, &outer->middle, &middle, 1);
    wisp_leave(t);
    finish_mark(t);
    CHECK_EQ(survivors(t, 4), 4);
    close_heap(t);
}

static void store_the_prize(wisp_thread *t, Errand *errand)
{
    WISP_STORE(t, ((Cell *)errand->obj)->item, need(wisp_weak_get(t, errand->weak)));
}

/* Under verify the barrier is on before the mark too. */
static void try_to_pause_in_a_barrier(const char *step, bool is_first_pause)
{
    wisp_config config = concurrent_config();
    config.verify = is_first_pause;
    wisp_thread *t = open_heap(&config);
    Prize prize = new_prize(t);
    wisp_enter(t);
    Errand errand = {.call = store_the_prize, .obj = keep(t, NEW(t, Cell)), .weak = prize.self};
    wisp_leave(t);
    prepare_errand(t, &errand);
    if (!is_first_pause)
        hold_when_scanned(t);
    hold_errand_at(&errand, step);
    count_step("stop.stopped");
    if (is_first_pause)
        wisp_request_collect(wisp_thread_heap(t));
    open_gate(&gates[0]);
    WAIT_UNTIL(stats_of(t).postponed > 0);
    CHECK_EQ(watch.arrivals, 0);
    finish_errand(&errand);
    finish_the_collection(t);
    CHECK(has_survived(t, prize));
    close_heap(t);
}

static void no_pause_comes_between_a_store_and_its_barrier(void)
{
    try_to_pause_in_a_barrier("barrier.stored", true);
    try_to_pause_in_a_barrier("barrier.stored", false);
    try_to_pause_in_a_barrier("barrier.marked", false);
}

static int init_across_a_mark(wisp_thread *t, void *self)
{
    wisp_blocking_begin(t);
    hold_when_scanned(t);
    run_to("cycle.released");
    wisp_blocking_end(t);
    CHECK(is_marked(t, self) && state_of(t) == WISP__TRACING);
    return 0;
}

typedef struct SlowCell {
    Cell cell;
} SlowCell;
WISP_STATIC_TYPE(SlowCell, WISP_BASE(SlowCell, cell, Cell), .init = init_across_a_mark,
                 .guarded = true);

typedef struct SlowPlain {
    Plain plain;
} SlowPlain;
WISP_STATIC_TYPE(SlowPlain, WISP_BASE(SlowPlain, plain, Plain), .init = init_across_a_mark);

static void an_object_is_scanned_while_it_is_being_built(void)
{
    for (int is_guarded = 0; is_guarded < 2; is_guarded++) {
        wisp_thread *t = open_concurrent_heap();
        Prize prize = new_prize(t);
        /* The open scope may hold a stale pointer to one or two of them. */
        for (int i = 0; i < 8; i++)
            add_ballast(t);
        wisp_enter(t);
        void *obj = keep(t, is_guarded ? (void *)NEW(t, SlowCell) : NEW(t, SlowPlain));
        if (is_guarded)
            WISP_STORE(t, ((Cell *)obj)->item, take(t, prize));
        else
            ((Plain *)obj)->item = take(t, prize);
        wisp_leave(t);
        finish_mark(t);
        CHECK(has_survived(t, prize));
        close_heap(t);
    }
}

static void only_guarded_objects_are_born_marked(void)
{
    wisp_thread *t = open_concurrent_heap();
    Prize prizes_of_size[2] = {new_prize(t), new_prize(t)};
    hold_when_scanned(t);
    wisp_enter(t);
    for (size_t i = 0; i < 2; i++) {
        size_t length = i ? 100000 : 1;
        CHECK(is_marked(t, new_row(t, length)));
        CHECK(!is_marked(t, new_vector(t, length)) && !is_marked(t, new_bytes(t, length)));
        Vector *vector = keep(t, new_vector(t, length));
        vector->items[length - 1] = take_unmarked(t, prizes_of_size[i]);
    }
    wisp_leave(t);
    finish_mark(t);
    CHECK(has_survived(t, prizes_of_size[0]) && has_survived(t, prizes_of_size[1]));
    CHECK_EQ(stats_of(t).live_objects, 2 * 4);
    close_heap(t);
}

static void the_heap_grows_under_the_marker(void)
{
    wisp_thread *t = open_concurrent_heap();
    wisp_enter(t);
    Row *row = keep(t, new_row(t, 2));
    new_row_of_prizes(t, 2);
    wisp_leave(t);
    hold_a_collection_at(t, "mark.handles_read");
    wisp_enter(t);
    size_t old_granules = wisp__granule_count(t->space);
    new_bytes(t, old_granules * WISP__GRANULE_BYTES + 16 * MIB);
    Vector *vector = new_vector(t, old_granules * 2);
    Row *guarded = new_row(t, old_granules * 2);
    CHECK(wisp__granule_of(t->space, vector) >= old_granules);
    CHECK(wisp__granule_of(t->space, guarded) >= old_granules);
    vector->items[0] = take_unmarked(t, prizes[0]);
    WISP_STORE(t, guarded->items[0], take_unmarked(t, prizes[1]));
    WISP_STORE(t, row->items[0], vector);
    WISP_STORE(t, row->items[1], guarded);
    wisp_leave(t);
    finish_mark(t);
    CHECK_EQ(survivors(t, 2), 2);
    close_heap(t);
}

typedef struct Watcher {
    WISP_GUARDED(Cell *) target;
} Watcher;
WISP_STATIC_TYPE(Watcher, WISP_FIELDS(WISP_REF_UNTIL_KILLED(Watcher, target, Cell)),
                 .guarded = true);

static void a_store_meets_the_clearing_of_a_killed_target(void)
{
    for (int stores = 0; stores < 2; stores++) {
        wisp_thread *t = open_concurrent_heap();
        Prize prize = new_prize(t);
        wisp_enter(t);
        Watcher *watcher = keep(t, NEW(t, Watcher));
        WISP_STORE(t, watcher->target, NEW(t, Cell));
        CHECK(wisp_kill(t, watcher->target));
        wisp_leave(t);
        hold_a_collection_at(t, "mark.clearing_killed");
        wisp_enter(t);
        Cell *value = stores ? take_unmarked(t, prize) : NULL;
        if (stores)
            WISP_STORE(t, watcher->target, value);
        wisp_leave(t);
        finish_mark(t);
        CHECK(WISP_LOAD(watcher->target) == value);
        CHECK_EQ(has_survived(t, prize), stores);
        close_heap(t);
    }
}

static atomic_int allowed_mallocs;

static bool fail_malloc(const char *resource)
{
    return strcmp(resource, "malloc") == 0 && atomic_fetch_sub(&allowed_mallocs, 1) <= 0;
}

static void a_buffer_fills_and_there_is_no_memory_for_the_next(void)
{
    for (int buffers = 0; buffers < 3; buffers++) {
        wisp_thread *t = open_concurrent_heap();
        wisp_enter(t);
        Row *row = keep(t, new_row(t, LONG_ROW));
        Row *hidden = new_row_of_prizes(t, LONG_ROW);
        wisp_leave(t);
        hold_when_scanned(t);
        allowed_mallocs = buffers;
        wisp__test_should_fail = fail_malloc;
        wisp_enter(t);
        errno = EDOM;
        WISP_COPY(t, row->items, hidden->items, LONG_ROW);
        CHECK(errno == EDOM && allowed_mallocs < 0);
        wisp_leave(t);
        /* The marker gets no memory either, except in the last round. */
        if (buffers == 2)
            allowed_mallocs = INT_MAX;
        finish_mark(t);
        allowed_mallocs = INT_MAX;
        CHECK_EQ(survivors(t, LONG_ROW), LONG_ROW);
        close_heap(t);
    }
}

static void the_barrier_takes_any_bits(void)
{
    wisp_thread *t = open_concurrent_heap();
    uint64_t random = tap_seed();
    wisp_enter(t);
    keep(t, new_row_of_prizes(t, 500));
    Bytes *bytes = keep(t, new_bytes(t, 8));
    wisp_leave(t);
    hold_a_collection_at(t, "cycle.released");
    wisp_enter(t);
    /* Each leaves a run of slots that never hold an object. */
    Table table = {0};
    new_hooked(t, &table), new_plain(t, NULL), new_cell(t, NULL, NULL);
    size_t span = wisp__granule_count(t->space) * WISP__GRANULE_BYTES;
    for (size_t i = 0; i < 200000; i++) {
        uintptr_t bits = tap_random(&random);
        if (i % 8 != 0)
            bits = (uintptr_t)t->space->base + bits % (i % 2 ? 2 * span : span / 8);
        WISP_COPY(t, (uintptr_t *)(void *)bytes->data, &bits, 1);
    }
    memset(bytes->data, 0, 8);
    wisp_leave(t);
    finish_mark(t);
    CHECK_EQ(survivors(t, 500), 500);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 2 * 500 + 2);
    close_heap(t);
}

static void a_copy_does_what_memmove_does(void)
{
    wisp_thread *t = open_concurrent_heap();
    uint64_t random = tap_seed();
    _Alignas(8) unsigned char got[160], want[sizeof got];
    for (int is_marking = 0; is_marking < 2; is_marking++) {
        if (is_marking)
            hold_when_scanned(t);
        wisp_enter(t);
        for (int round = 0; round < 20000; round++) {
            for (size_t i = 0; i < sizeof got; i++)
                got[i] = want[i] = (unsigned char)(i + (size_t)round);
            size_t count = tap_random(&random) % 80;
            size_t to = tap_random(&random) % 80;
            size_t from = tap_random(&random) % 80;
            bool clears = round % 8 == 0;
            WISP_COPY(t, got + to, clears ? NULL : got + from, count);
            if (clears)
                memset(want + to, 0, count);
            else
                memmove(want + to, want + from, count);
            CHECK(memcmp(got, want, sizeof got) == 0);
        }
        wisp_leave(t);
    }
    finish_mark(t);
    close_heap(t);
}

int main(void)
{
    begin_tests();
    TAP_RUN(an_array_is_replaced_by_a_longer_copy);
    TAP_RUN(elements_shift_past_the_piece_being_scanned);
    TAP_RUN(a_wisp_array_changes_under_the_marker);
    TAP_RUN(the_source_of_a_copy_changes_meanwhile);
    TAP_RUN(the_marker_never_reads_an_unguarded_object_beside_the_program);
    TAP_RUN(a_copy_writes_whole_pointers);
    TAP_RUN(a_struct_is_stored_whole);
    TAP_RUN(no_pause_comes_between_a_store_and_its_barrier);
    TAP_RUN(an_object_is_scanned_while_it_is_being_built);
    TAP_RUN(only_guarded_objects_are_born_marked);
    TAP_RUN(the_heap_grows_under_the_marker);
    TAP_RUN(a_store_meets_the_clearing_of_a_killed_target);
    TAP_RUN(a_buffer_fills_and_there_is_no_memory_for_the_next);
    TAP_RUN(the_barrier_takes_any_bits);
    TAP_RUN(a_copy_does_what_memmove_does);
    return tap_done();
}
