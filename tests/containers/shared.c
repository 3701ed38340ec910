/* Arrays, buffers and events under several threads and constant collection, and across fork. */
#include <sched.h>

#include "../support.h"
#include "base/testing.h"

enum {
    THREADS = 4,
    ROUNDS = 6000
};

typedef struct {
    uint64_t id;
    atomic_uint calls;
} Item;
WISP_STATIC_TYPE(Item);

typedef struct {
    uint64_t id;
    Item *item;
    uint64_t check;
} Entry;
WISP_STATIC_TYPE(Entry, WISP_FIELDS(WISP_REF(Entry, item, Item)));

typedef struct {
    wisp_array *array;
    wisp_buffer *buffer;
    wisp_event *event;
    wisp_event *single;
} Shared;
WISP_STATIC_TYPE(Shared, WISP_FIELDS(WISP_ARRAY(Shared, array, WISP_OF_STRUCTS(Entry)),
                                     WISP_REF(Shared, buffer, wisp_buffer),
                                     WISP_REF(Shared, event, wisp_event),
                                     WISP_REF(Shared, single, wisp_event)));

static wisp_thread *main_thread;
static wisp_root *root;
static Shared *shared;
static uint64_t seed;
static atomic_uint next_worker;
static void (*round_to_run)(wisp_thread *t, unsigned worker, unsigned round, uint64_t random);

static void share_afresh(wisp_thread *t)
{
    wisp_enter(t);
    shared = WISP_NEW(t, Shared);
    wisp_root_set(t, root, shared);
    shared->array = wisp_array_new(t, WISP_OF_STRUCTS(Entry));
    shared->buffer = wisp_buffer_new(t);
    shared->event = wisp_event_new(t);
    shared->single = wisp_event_new_single(t);
    wisp_leave(t);
}

static void yield_sometimes(const char *step)
{
    static _Thread_local unsigned steps;
    if (step && ++steps % 499 == 0)
        sched_yield();
}

static void *work(void *heap)
{
    wisp_thread *t = wisp_attach(heap, "worker");
    unsigned worker = next_worker++;
    uint64_t state = seed + worker;
    for (unsigned round = 0; round < ROUNDS; round++) {
        wisp_enter(t);
        round_to_run(t, worker, round, tap_random(&state));
        wisp_leave(t);
        if (round % 256 == 0)
            wisp_request_collect(heap);
    }
    wisp_detach(t);
    return NULL;
}

static void run_workers(void (*round)(wisp_thread *, unsigned, unsigned, uint64_t))
{
    pthread_t threads[THREADS];
    round_to_run = round;
    next_worker = 0;
    wisp__test_on_step = yield_sometimes;
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(work, wisp_thread_heap(main_thread));
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    wisp__test_on_step = (void (*)(const char *))0;
}

static Entry new_entry(wisp_thread *t, uint64_t id)
{
    Entry entry = {id, WISP_NEW(t, Item), ~id};
    entry.item->id = id;
    return entry;
}

static bool is_whole(const Entry *entry)
{
    return entry->check == ~entry->id && entry->item->id == entry->id;
}

static atomic_int removals[THREADS * ROUNDS];

static void array_round(wisp_thread *t, unsigned worker, unsigned round, uint64_t random)
{
    const wisp_field *as = WISP_OF_STRUCTS(Entry);
    wisp_array *array = shared->array;
    Entry entry = new_entry(t, worker * ROUNDS + round);
    size_t index = (random >> 8) % 16;
    if (random % 2 || wisp_array_insert(t, array, index, as, &entry) == ERANGE)
        CHECK_EQ(wisp_array_push(t, array, as, &entry), 0);
    for (size_t i = 0; i < 8; i++)
        CHECK(wisp_array_get(t, array, index + i, as, &entry) == ERANGE || is_whole(&entry));
    if (round % 16 != 0 && (random & 2 ? wisp_array_pop(t, array, as, &entry)
                                       : wisp_array_remove(t, array, index, as, &entry)) == 0)
        removals[entry.id] += is_whole(&entry);
}

static void no_element_is_lost_doubled_or_torn(void)
{
    share_afresh(main_thread);
    run_workers(array_round);
    Entry entry;
    wisp_enter(main_thread);
    while (wisp_array_pop(main_thread, shared->array, WISP_OF_STRUCTS(Entry), &entry) == 0)
        removals[entry.id] += is_whole(&entry);
    wisp_leave(main_thread);
    for (size_t id = 0; id < COUNT_OF(removals); id++)
        CHECK_EQ(removals[id], 1);
}

struct record {
    unsigned worker;
    unsigned round;
};
static unsigned records_read[THREADS];

static void drain(wisp_thread *t)
{
    size_t length;
    const char *view = wisp_buffer_peek(t, shared->buffer, &length);
    for (size_t at = 0; at < length; at += sizeof(struct record)) {
        struct record record;
        memcpy(&record, view + at, sizeof record);
        REQUIRE(record.worker < THREADS);
        CHECK_EQ(record.round, records_read[record.worker]++);
        yield_sometimes("");
    }
    CHECK_EQ(wisp_buffer_consume(t, shared->buffer, length), 0);
}

static void buffer_round(wisp_thread *t, unsigned worker, unsigned round, uint64_t random)
{
    struct record record = {worker, round};
    CHECK_EQ(wisp_buffer_append(t, shared->buffer, &record, sizeof record), 0);
    if (worker == 0 && random % 8 == 0)
        drain(t);
}

static void appends_reach_a_peeking_reader_in_order(void)
{
    share_afresh(main_thread);
    run_workers(buffer_round);
    drain(main_thread);
    for (int worker = 0; worker < THREADS; worker++)
        CHECK_EQ(records_read[worker], ROUNDS);
}

/* What one emit saw of its own thread's binding. */
struct emission {
    Item *own;
    int own_calls;
};

static void on_event(wisp_thread *t, void *target, void *payload)
{
    struct emission *emission = payload;
    emission->own_calls += target == emission->own;
    WISP_CAST(t, Item, target)->calls++;
}

static int calls_to(wisp_thread *t, Item *own)
{
    struct emission emission = {.own = own};
    wisp_event_emit(t, shared->event, &emission);
    return emission.own_calls;
}

static void event_round(wisp_thread *t, unsigned worker, unsigned round, uint64_t random)
{
    Item *own = new_entry(t, worker + round).item;
    wisp_binding binding;
    CHECK_EQ(wisp_event_bind(t, shared->event, own, on_event, &binding), 0);
    CHECK_EQ(calls_to(t, own), 1);
    if (random % 32 != 0) /* the rest are left to the collector */
        CHECK(random & 32 ? wisp_kill(t, own) : wisp_event_unbind(t, binding));
    CHECK_EQ(calls_to(t, own), random % 32 == 0);
}

static void bind_unbind_emit_and_kill_race(void)
{
    share_afresh(main_thread);
    collect_fully(main_thread);
    uint64_t baseline = stats_of(main_thread).live_objects;
    run_workers(event_round);
    collect_fully(main_thread);
    CHECK(stats_of(main_thread).live_objects - baseline < THREADS * ROUNDS / 16);
    wisp_enter(main_thread);
    CHECK_EQ(wisp_event_emit(main_thread, shared->event, NULL), 0);
    wisp_leave(main_thread);
    collect_fully(main_thread);
    CHECK_EQ(stats_of(main_thread).live_objects, baseline);
}

static void count_call(wisp_thread *t, void *target, void *payload)
{
    CHECK(wisp_is_a(t, target, WISP_TYPEOF(Shared)) && !payload);
}

static void single_round(wisp_thread *t, unsigned worker, unsigned round, uint64_t random)
{
    if (round == 0 || (worker + random) % 2)
        CHECK_EQ(wisp_event_bind(t, shared->single, shared, count_call, NULL), 0);
    CHECK_EQ(wisp_event_emit(t, shared->single, NULL), 1);
}

static void a_single_cast_emit_always_finds_one_binding(void)
{
    share_afresh(main_thread);
    run_workers(single_round);
}

static const char *step_to_hold;
static atomic_bool held, released;

static void hold_at_step(const char *step)
{
    if (strcmp(step, step_to_hold) == 0 && !atomic_exchange(&held, true))
        WAIT_UNTIL(released);
}

static void write_everything(wisp_thread *t)
{
    static const char zeros[200];
    wisp_enter(t);
    for (uint64_t id = 0; id < 6; id++) {
        Entry entry = new_entry(t, id);
        wisp_binding binding;
        CHECK_EQ(wisp_array_insert(t, shared->array, 0, WISP_OF_STRUCTS(Entry), &entry), 0);
        CHECK_EQ(wisp_buffer_append(t, shared->buffer, zeros, sizeof zeros), 0);
        CHECK_EQ(wisp_buffer_consume(t, shared->buffer, id ? sizeof zeros : 190), 0);
        CHECK_EQ(wisp_event_bind(t, shared->event, shared, count_call, &binding), 0);
        CHECK(id % 2 || wisp_event_unbind(t, binding));
    }
    wisp_leave(t);
}

static void *write_until_held(void *heap)
{
    wisp_thread *t = wisp_attach(heap, "writer");
    write_everything(t);
    wisp_enter(t);
    wisp_event_clear(t, shared->event);
    wisp_leave(t);
    wisp_detach(t);
    return NULL;
}

static void read_everything(wisp_thread *t)
{
    wisp_enter(t);
    Entry entry;
    for (size_t i = 0; i < wisp_array_length(shared->array); i++)
        CHECK(!wisp_array_get(t, shared->array, i, WISP_OF_STRUCTS(Entry), &entry) &&
              is_whole(&entry));
    size_t length;
    const char *bytes = wisp_buffer_peek(t, shared->buffer, &length);
    REQUIRE(length % 10 == 0 && length < 1000);
    while (length)
        CHECK_EQ(bytes[--length], 0);
    CHECK_EQ(wisp_buffer_consume(t, shared->buffer, 0), 0);
    CHECK_EQ(wisp_event_emit(t, shared->event, NULL), wisp_event_count(t, shared->event));
    wisp_leave(t);
}

static _Noreturn void use_in_child(wisp_thread *t)
{
    alarm(120);
    read_everything(t);
    wisp_enter(t);
    size_t elements = wisp_array_length(shared->array);
    size_t bindings = wisp_event_count(t, shared->event);
    write_everything(t);
    CHECK_EQ(wisp_array_length(shared->array), elements + 6);
    CHECK_EQ(wisp_event_count(t, shared->event), bindings + 3);
    wisp_leave(t);
    read_everything(t);
    _exit(atomic_load(&tap.failed_checks) != 0);
}

static void a_child_can_use_what_a_lost_thread_was_writing(void)
{
    static const char *const steps[] = {"array.copied",     "array.pushed",    "array.change",
                                        "array.shifted",    "array.changed",   "buffer.copied",
                                        "buffer.compacted", "buffer.appended", "event.linked",
                                        "event.unlink",     "event.cleared"};
    if (children_cannot_start_threads())
        return;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        share_afresh(main_thread);
        collect_fully(main_thread);
        step_to_hold = steps[i];
        held = released = false;
        wisp__test_on_step = hold_at_step;
        pthread_t writer = start_thread(write_until_held, wisp_thread_heap(main_thread));
        WAIT_UNTIL(held);
        pid_t child = fork();
        REQUIRE(child >= 0);
        if (child == 0)
            use_in_child(main_thread);
        released = true;
        int status = 0;
        if (!CHECK(waitpid(child, &status, 0) == child && status == 0))
            printf("# at %s\n", steps[i]);
        join_thread(writer);
        collect_fully(main_thread);
        wisp__test_on_step = (void (*)(const char *))0;
    }
}

int main(void)
{
    seed = tap_seed();
    main_thread = open_heap(NULL);
    root = wisp_root_new(main_thread, NULL);
    TAP_RUN(no_element_is_lost_doubled_or_torn);
    TAP_RUN(appends_reach_a_peeking_reader_in_order);
    TAP_RUN(bind_unbind_emit_and_kill_race);
    TAP_RUN(a_single_cast_emit_always_finds_one_binding);
    TAP_RUN(a_child_can_use_what_a_lost_thread_was_writing);
    close_heap(main_thread);
    return tap_done();
}
