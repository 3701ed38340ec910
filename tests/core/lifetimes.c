/* How long handles, root sources and finalized objects stay in use. */
#include "gates.h"

typedef struct Table {
    void *key;
    void *value;
} Table;

static void report_table(wisp_tracer *tracer, void *arg)
{
    Table *table = arg;
    wisp_trace_ephemeron(tracer, &table->key, &table->value);
}

static Table table;
static atomic_bool source_is_freed;

static void *free_source_and_reuse_its_table(void *source)
{
    wisp_root_source_free(source);
    table = (Table){&table, &table};
    atomic_store(&source_is_freed, true);
    return NULL;
}

static void a_freed_sources_ephemerons_are_not_written(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    table = (Table){new_node(t, 1), new_node(t, 2)};
    wisp_leave(t);
    wisp_root_source *source =
        wisp_root_source_callback(wisp_thread_heap(t), "table", report_table, &table);
    hold_a_collection_at(t, "mark.roots_read");
    pthread_t owner = start_thread(free_source_and_reuse_its_table, source);
    /* Long enough for a removal that does not wait to return. */
    for (int i = 0; i < 100 && !atomic_load(&source_is_freed); i++)
        sleep_us(500);
    finish_the_collection(t);
    join_thread(owner);
    CHECK(table.key == &table && table.value == &table);
    close_heap(t);
}

/* Each letter of `calls` is an attach, a wisp_current or a detach. */
static void *use_current_after(void *calls)
{
    wisp_heap *heap = wisp_heap_create(NULL);
    wisp_thread *t = NULL;
    for (const char *call = calls; *call; call++) {
        if (*call == 'd')
            wisp_detach(t);
        else
            t = *call == 'a' ? wisp_attach(heap, "mixed") : wisp_current(heap);
    }
    wisp_stats stats = WISP_STATS_INIT;
    wisp_heap_stats(heap, &stats);
    if (CHECK_EQ(stats.threads, 1))
        churn(t, 1000);
    CHECK_EQ(wisp_heap_destroy(heap), 0);
    return NULL;
}

static void the_current_handle_outlasts_every_detach(void)
{
    static char orders[][8] = {"acd", "cad", "aacdd", "acdad", "cd", "acdd"};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        join_thread(start_thread(use_current_after, orders[i]));
}

static pthread_key_t key;
static int exit_round;
static int round_to_detach;

static void use_and_detach(void *t)
{
    if (++exit_round == 1) {
        CHECK_EQ(stats_of(t).threads, 2);
        churn(t, 1000);
    }
    if (exit_round == round_to_detach)
        wisp_detach(t);
    else
        pthread_setspecific(key, t);
}

static void *leave_the_handle_to_a_destructor(void *heap)
{
    wisp_thread *t = wisp_attach(heap, "worker");
    pthread_setspecific(key, t);
    if (round_to_detach == 2) {
        wisp_enter(t);
        wisp_blocking_begin(t);
    }
    return NULL;
}

/* The key is made after wisp's own, so its destructor runs later in each round. */
static void a_key_destructor_may_use_and_detach_the_handle(void)
{
    wisp_thread *t = open_heap(NULL);
    REQUIRE(pthread_key_create(&key, use_and_detach) == 0);
    for (round_to_detach = 1; round_to_detach <= 3; round_to_detach++) {
        exit_round = 0;
        join_thread(start_thread(leave_the_handle_to_a_destructor, wisp_thread_heap(t)));
        CHECK_EQ(exit_round, round_to_detach);
        CHECK_EQ(stats_of(t).threads, 1);
    }
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
    pthread_key_delete(key);
    close_heap(t);
}

static void attach_and_vanish(void *heap)
{
    churn(wisp_attach(heap, "late"), 10);
}

static void *leave_the_heap_to_a_destructor(void *heap)
{
    pthread_setspecific(key, heap);
    return NULL;
}

static void a_first_attach_in_a_key_destructor_is_undone(void)
{
    wisp_thread *t = open_heap(NULL);
    REQUIRE(pthread_key_create(&key, attach_and_vanish) == 0);
    join_thread(start_thread(leave_the_heap_to_a_destructor, wisp_thread_heap(t)));
    CHECK_EQ(stats_of(t).threads, 1);
    pthread_key_delete(key);
    close_heap(t);
}

/* Keeps its strong pointers off the heap, and leaves an empty table behind, as the manual says. */
typedef struct Owner {
    void **items;
    size_t count;
    wisp_root *resurrection;
} Owner;

static atomic_int traces_after_finalize;

static void trace_owner(wisp_tracer *tracer, void *self)
{
    const Owner *owner = self;
    atomic_fetch_add(&traces_after_finalize, owner->items == NULL);
    for (size_t i = 0; owner->items && i < owner->count; i++)
        wisp_trace(tracer, owner->items[i]);
}

static void finalize_owner(wisp_thread *t, void *self)
{
    Owner *owner = self;
    free((void *)owner->items);
    owner->items = NULL;
    owner->count = 0;
    wisp_root_set(t, owner->resurrection, owner);
}

WISP_STATIC_TYPE(Owner, .trace = trace_owner, .finalize = finalize_owner);

static void a_finalized_object_is_traced_while_it_is_reachable(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Owner *owner = WISP_NEW(t, Owner);
    REQUIRE(owner);
    *owner = (Owner){calloc(1, sizeof(void *)), 1, new_root(t, NULL)};
    wisp_leave(t);
    collect_fully(t);
    CHECK(atomic_load(&traces_after_finalize) > 0);
    close_heap(t);
}

int main(void)
{
    verify_without_torture();
    install_gates();
    TAP_RUN(a_freed_sources_ephemerons_are_not_written);
    TAP_RUN(the_current_handle_outlasts_every_detach);
    TAP_RUN(a_key_destructor_may_use_and_detach_the_handle);
    TAP_RUN(a_first_attach_in_a_key_destructor_is_undone);
    TAP_RUN(a_finalized_object_is_traced_while_it_is_reachable);
    return tap_done();
}
