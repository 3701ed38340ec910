/* verify=1 and torture=N. */
#include "../core/fixture.h"
#include "heap/marks.h"
#include "heap/poison.h"
#include "runtime/heap.h"

typedef struct Pair {
    Node *listed;
    Node *forgotten;
} Pair;
WISP_STATIC_TYPE(Pair, WISP_FIELDS(WISP_REF(Pair, listed, Node)));

typedef struct Table {
    uint64_t unlisted;
    Pair pairs[];
} Table;
WISP_STATIC_TYPE(Table, WISP_FIELDS(WISP_FLEX_STRUCTS(Table, pairs, Pair)));

/* Only the words below `top` count. */
typedef struct Stack {
    size_t top;
    void *items[4];
} Stack;

static void trace_stack(wisp_tracer *tracer, void *self)
{
    const Stack *stack = self;
    for (size_t i = 0; i < stack->top; i++)
        wisp_trace(tracer, stack->items[i]);
}
WISP_STATIC_TYPE(Stack, .trace = trace_stack);

typedef struct Lookalike {
    Stack stack;
    void *raw;
    uint64_t number;
    char bytes[16];
    void *self;
    uint64_t *cursor;
    void *tagged;
    void *immediate;
    Node *after;
} Lookalike;
WISP_STATIC_TYPE(Lookalike, WISP_BASE(Lookalike, stack, Stack),
                 WISP_FIELDS(WISP_RAW(Lookalike, raw), WISP_VALUE(Lookalike, number),
                             WISP_VALUE(Lookalike, bytes), WISP_REF_ANY(Lookalike, tagged),
                             WISP_REF_ANY(Lookalike, immediate)));

static wisp_thread *open_checked_heap(uint32_t torture)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.verify = 1;
    config.torture = torture;
    config.idle_collect_ms = WISP_OFF;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    return t;
}

static void root_and_collect(wisp_thread *t, void *obj)
{
    new_root(t, obj);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
}

static void forget_a_field(void)
{
    wisp_thread *t = open_checked_heap(0);
    Pair *pair = WISP_NEW(t, Pair);
    pair->listed = pair->forgotten = new_node(t, 1);
    root_and_collect(t, pair);
}

static void forget_inside_an_array(void)
{
    wisp_thread *t = open_checked_heap(0);
    Table *table = WISP_NEW_FLEX(t, Table, 100);
    table->pairs[70].forgotten = new_node(t, 1);
    root_and_collect(t, table);
}

static void forget_after_a_hooked_base(void)
{
    wisp_thread *t = open_checked_heap(0);
    Lookalike *object = WISP_NEW(t, Lookalike);
    object->after = new_node(t, 1);
    root_and_collect(t, object);
}

static void forget_an_interior_pointer(void)
{
    wisp_thread *t = open_checked_heap(0);
    Lookalike *object = WISP_NEW(t, Lookalike);
    object->cursor = &new_node(t, 1)->weak.bits;
    root_and_collect(t, object);
}

static void forgotten_fields_are_named(void)
{
    CHECK(aborts_saying(forget_a_field,
                        "Pair has an undeclared pointer at offset 8, to an object of type Node"));
    CHECK(aborts_saying(forget_inside_an_array, "Table has an undeclared pointer at offset 1136"));
    CHECK(aborts_saying(forget_after_a_hooked_base, "at offset 104, to an object of type Node"));
    CHECK(aborts_saying(forget_an_interior_pointer, "at offset 80, to an object of type Node"));
}

static void store_the_wrong_type(void)
{
    wisp_thread *t = open_checked_heap(0);
    Table *table = WISP_NEW_FLEX(t, Table, 4);
    table->pairs[2].listed = (Node *)new_bytes(t, 100);
    root_and_collect(t, table);
}

static Node *freed_node(wisp_thread *t)
{
    Node *node = new_node(t, 1);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    wisp_enter(t);
    return node;
}

static void store_freed_memory(void)
{
    wisp_thread *t = open_checked_heap(0);
    Node *holder = new_node(t, 1);
    new_root(t, holder);
    holder->right = freed_node(t);
    root_and_collect(t, holder);
}

static void root_freed_memory(void)
{
    static void *global;
    wisp_thread *t = open_checked_heap(0);
    global = freed_node(t);
    wisp_root_source_range(wisp_thread_heap(t), "two\nlines", &global, 1);
    root_and_collect(t, NULL);
}

static void store_a_foreign_object(void)
{
    wisp_thread *other = open_checked_heap(0);
    wisp_thread *t = open_checked_heap(0);
    Vector *vector = new_vector(t, 3);
    vector->items[1] = new_bytes(other, 8);
    root_and_collect(t, vector);
}

static void bad_strong_fields_are_named(void)
{
    CHECK(aborts_saying(store_the_wrong_type, "Table.pairs[2].listed, in the object at"));
    CHECK(aborts_saying(store_the_wrong_type, "the wrong type, Bytes instead of Node"));
    CHECK(aborts_saying(store_freed_memory, "Node.right,"));
    CHECK(aborts_saying(store_freed_memory, "freed memory, in a page of type Node"));
    CHECK(aborts_saying(root_freed_memory, "root source two\\x0alines holds"));
    CHECK(aborts_saying(store_a_foreign_object, "another heap's object, of type Bytes"));
}

/* Reports its object to every tracer but the marker, which comes once in each pause, as if the
 * marker had lost it. */
static void trace_late(wisp_tracer *tracer, void *obj)
{
    static int calls;
    if (calls++ >= (marks_concurrently() ? 2 : 1))
        wisp_trace(tracer, obj);
}

static void hide_a_root_from_the_marker(void)
{
    wisp_thread *t = open_checked_heap(0);
    wisp_root_source_callback(wisp_thread_heap(t), "late", trace_late, new_node(t, 1));
    root_and_collect(t, NULL);
}

static void corrupt_a_mark(void)
{
    wisp_thread *t = open_checked_heap(0);
    Node *node = new_node(t, 1);
    wisp__set_mark(t->space, wisp__granule_of(t->space, node) + 1, t->space->marked_colour);
    root_and_collect(t, node);
}

static void faults_of_the_collector_are_found(void)
{
    CHECK(aborts_saying(hide_a_root_from_the_marker, "the marker missed an object of type Node"));
    CHECK(aborts_saying(corrupt_a_mark, "a mark is not at the start of a slot"));
}

static void a_correct_program_passes(void)
{
    wisp_thread *t = open_checked_heap(0);
    Node *dying = new_node(t, 1);
    Node *kept = new_node(t, 2);
    Lookalike *object = WISP_NEW(t, Lookalike);
    object->stack = (Stack){1, {kept, dying}};
    object->raw = dying;
    object->number = (uintptr_t)dying;
    memcpy(object->bytes + 8, &object->raw, sizeof object->raw);
    object->self = object;
    object->cursor = &kept->weak.bits;
    object->tagged = (char *)kept + 3;
    object->immediate = &test_log;
    new_root(t, object);

    Bytes *payload = new_bytes(t, 64);
    memcpy(payload->data + 16, &object->raw, sizeof object->raw);
    new_root(t, payload);
    for (int weak = 0; weak < 2; weak++) {
        wisp_map_options options = WISP_MAP_OPTIONS_INIT;
        options.keys = WISP_MAP_INT_KEYS;
        options.values = weak ? WISP_MAP_WEAK : options.values;
        wisp_map *by_address = wisp_map_new(t, &options);
        CHECK_EQ(wisp_map_put(t, by_address, wisp_key_int((uintptr_t)dying), kept, NULL), 0);
        new_root(t, by_address);
    }
    wisp_weak weak = wisp_weak_of(t, dying);
    wisp_leave(t);
    collect_fully(t);
    CHECK(!is_alive(t, weak));
    close_heap(t);
}

static void torture_collects_every_n_allocations(void)
{
    wisp_thread *t = open_checked_heap(7);
    Node *list = new_list(t, 350);
    for (size_t i = 0; i < 350; i++)
        CHECK(is_filled(new_bytes(t, i * 100)->data, 0, i * 100));
    CHECK(is_list(list, 350));
    /* The background thread can end a concurrent mark sooner, and if it finds this thread late,
     * torture leaves the retries to it. */
    wisp_stats stats = stats_of(t);
    if (marks_concurrently())
        CHECK(stats.collections >= 100 || stats.postponed != 0);
    else
        CHECK_EQ(stats.collections, 100);
    wisp_leave(t);
    close_heap(t);
}

__attribute__((no_sanitize_address)) static bool is_poison(const volatile void *memory, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (((const volatile unsigned char *)memory)[i] != WISP__POISON_BYTE)
            return false;
    return true;
}

static void torture_poisons_freed_slots(void)
{
    if (runs_under("valgrind")) {
        tap_skip("it reads freed slots, which Valgrind rightly reports");
        return;
    }
    wisp_thread *t = open_checked_heap(1000);
    Node *kept = new_node(t, 1);
    const Node *small = new_node(t, 2);
    const Bytes *large = new_bytes(t, 100000);
    root_and_collect(t, kept);
    CHECK(is_poison(small, sizeof *small));
    CHECK(is_poison(large, 100000));
    CHECK_EQ(kept->id, 1);
    close_heap(t);
}

int main(void)
{
    ignore_verify_and_torture();
    TAP_RUN(forgotten_fields_are_named);
    TAP_RUN(bad_strong_fields_are_named);
    TAP_RUN(faults_of_the_collector_are_found);
    TAP_RUN(a_correct_program_passes);
    TAP_RUN(torture_collects_every_n_allocations);
    TAP_RUN(torture_poisons_freed_slots);
    return tap_done();
}
