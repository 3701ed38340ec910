/* Misuse prints one line that names the call and the thread, and aborts (rule 8). */
#include "fixture.h"

/* Warms the inline paths first: they must refuse too. */
static wisp_thread *open_as_culprit(void)
{
    wisp_heap *heap = wisp_heap_create(NULL);
    REQUIRE(heap);
    wisp_thread *t = wisp_attach(heap, "culprit");
    REQUIRE(t);
    churn(t, 3);
    return t;
}

static void allocate_outside_a_scope(void)
{
    wisp_thread *t = open_as_culprit();
    WISP_KEEP(WISP_NEW(t, Node));
}

static void allocate_flex_outside_a_scope(void)
{
    WISP_KEEP(WISP_NEW_FLEX(open_as_culprit(), Bytes, 10));
}

static void allocate_in_a_blocking_region(void)
{
    wisp_thread *t = open_as_culprit();
    wisp_enter(t);
    wisp_blocking_begin(t);
    WISP_KEEP(WISP_NEW(t, Node));
}

static void leave_unmatched(void)
{
    wisp_leave(open_as_culprit());
}

static void leave_across_a_blocking_region(void)
{
    wisp_thread *t = open_as_culprit();
    wisp_enter(t);
    wisp_blocking_begin(t);
    wisp_leave(t);
}

static void end_unmatched(void)
{
    wisp_blocking_end(open_as_culprit());
}

static void end_across_a_scope(void)
{
    wisp_thread *t = open_as_culprit();
    wisp_blocking_begin(t);
    wisp_enter(t);
    wisp_blocking_end(t);
}

static void detach_in_a_scope(void)
{
    wisp_thread *t = open_as_culprit();
    wisp_enter(t);
    wisp_detach(t);
}

static void enter_on_an_unknown_stack(void)
{
    static char elsewhere[64 * KIB];
    wisp_thread *t = open_as_culprit();
    wisp_set_stack(t, elsewhere, sizeof elsewhere);
    wisp_enter(t);
}

static void *enter_with(void *t)
{
    wisp_enter(t);
    return NULL;
}

static void enter_with_another_threads_handle(void)
{
    join_thread(start_thread(enter_with, open_as_culprit()));
}

static void switch_stacks_in_a_scope(void)
{
    wisp_thread *t = open_as_culprit();
    wisp_enter(t);
    wisp_set_stack(t, NULL, 0);
}

static void restore_a_deeper_nesting(void)
{
    wisp_thread *t = open_as_culprit();
    wisp_enter(t);
    wisp_nesting deeper = wisp_nesting_save(t);
    wisp_leave(t);
    wisp_nesting_restore(t, deeper);
}

static void root_another_heaps_object(void)
{
    wisp_thread *t = open_as_culprit();
    wisp_thread *other = open_as_culprit();
    wisp_enter(t);
    wisp_enter(other);
    wisp_root_set(t, new_root(t, NULL), new_node(other, 1));
}

static void pass_uninitialized_stats(void)
{
    wisp_stats stats = {0};
    wisp_heap_stats(wisp_thread_heap(open_as_culprit()), &stats);
}

static void attach_while_tracing(wisp_tracer *tracer, void *heap)
{
    (void)tracer;
    wisp_attach(heap, "tracer");
}

static void call_the_api_from_a_root_callback(void)
{
    wisp_thread *t = open_as_culprit();
    wisp_heap *heap = wisp_thread_heap(t);
    wisp_root_source_callback(heap, "bad", attach_while_tracing, heap);
    wisp_collect(t);
}

static void leave_with_a_hostile_name(void)
{
    wisp_leave(wisp_attach(wisp_heap_create(NULL), "culprit\n%s%n\033[2J"));
}

static void open_a_scope(wisp_thread *t, Resource *self)
{
    (void)self;
    wisp_enter(t);
}

static void leave_a_scope_open_in_a_finalizer(void)
{
    wisp_thread *t = open_as_culprit();
    Fate fate = {0};
    wisp_enter(t);
    new_resource(t, &fate, open_a_scope);
    wisp_leave(t);
    collect_fully(t);
}

static void look_up_outside_a_scope(void)
{
    wisp_map_get(open_as_culprit(), NULL, wisp_key_int(1));
}

static void emit_another_heaps_event(void)
{
    wisp_thread *t = open_as_culprit();
    wisp_thread *other = open_heap(NULL);
    wisp_enter(t);
    wisp_enter(other);
    wisp_event_emit(t, wisp_event_new(other), NULL);
}

static void set_a_null_root(void)
{
    wisp_root_set(open_as_culprit(), NULL, NULL);
}

static void ask_a_null_heap_to_collect(void)
{
    wisp_request_collect(NULL);
}

#define CASE(misuse, call, thread)                                                                 \
    {                                                                                              \
#misuse, misuse, call, thread                                                              \
    }
static const struct Case {
    const char *name;
    void (*misuse)(void);
    const char *call;
    const char *thread;
} cases[] = {
    CASE(allocate_outside_a_scope, "wisp_new", "culprit"),
    CASE(allocate_flex_outside_a_scope, "wisp_new", "culprit"),
    CASE(allocate_in_a_blocking_region, "wisp_new", "culprit"),
    CASE(leave_unmatched, "wisp_leave", "culprit"),
    CASE(leave_across_a_blocking_region, "wisp_leave", "culprit"),
    CASE(end_unmatched, "wisp_blocking_end", "culprit"),
    CASE(end_across_a_scope, "wisp_blocking_end", "culprit"),
    CASE(detach_in_a_scope, "wisp_detach", "culprit"),
    CASE(enter_on_an_unknown_stack, "wisp_enter", "culprit"),
    CASE(enter_with_another_threads_handle, "wisp_enter", "culprit"),
    CASE(switch_stacks_in_a_scope, "wisp_set_stack", "culprit"),
    CASE(restore_a_deeper_nesting, "wisp_nesting_restore", "culprit"),
    CASE(root_another_heaps_object, "wisp_root_set", "culprit"),
    CASE(set_a_null_root, "wisp_root_set", "culprit"),
    CASE(ask_a_null_heap_to_collect, "wisp_request_collect", NULL),
    CASE(leave_a_scope_open_in_a_finalizer, "Resource", NULL),
    CASE(look_up_outside_a_scope, "wisp_map_get", "culprit"),
    CASE(emit_another_heaps_event, "wisp_event_emit", "culprit"),
    CASE(pass_uninitialized_stats, "wisp_heap_stats", NULL),
    CASE(call_the_api_from_a_root_callback, "wisp_attach", NULL),
    CASE(leave_with_a_hostile_name, "wisp_leave", "%s%n"),
};

static const struct Case *current;

static void run_current(void)
{
    CHECK(aborts_saying(current->misuse, current->call));
    if (current->thread)
        CHECK(aborts_saying(current->misuse, current->thread));
}

int main(void)
{
    for (current = cases; current < cases + COUNT_OF(cases); current++)
        tap_run(run_current, current->name);
    return tap_done();
}
