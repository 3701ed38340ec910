/* Events on one thread: order, re-entry, dead targets, and a seeded model. */
#include "../support.h"
#include "base/testing.h"

typedef struct Listener {
    int id;
    wisp_binding binding;
    wisp_event *event;
    struct Listener *other;
} Listener;
WISP_STATIC_TYPE(Listener, WISP_FIELDS(WISP_REF(Listener, event, wisp_event),
                                       WISP_REF(Listener, other, Listener)));

/* The payload: the ids of the listeners called, in order. */
struct calls {
    size_t count;
    int ids[512];
};

static wisp_thread *t;

static void record(wisp_thread *caller, void *target, void *payload)
{
    struct calls *calls = payload;
    CHECK(caller == t);
    REQUIRE(calls->count < COUNT_OF(calls->ids));
    calls->ids[calls->count++] = ((Listener *)target)->id;
}

static Listener *listen_with(wisp_event *event, int id, wisp_event_fn *handler)
{
    Listener *listener = WISP_NEW(t, Listener);
    REQUIRE(listener);
    listener->id = id;
    listener->event = event;
    CHECK_EQ(wisp_event_bind(t, event, listener, handler, &listener->binding), 0);
    return listener;
}

/* Whether an emit calls the listeners whose ids are these letters. */
static bool emits(wisp_event *event, const char *expected)
{
    struct calls calls = {0};
    char got[COUNT_OF(calls.ids) + 1] = "";
    wisp_event_emit(t, event, &calls);
    for (size_t i = 0; i < calls.count; i++)
        got[i] = (char)calls.ids[i];
    if (strcmp(got, expected) != 0)
        printf("# called \"%s\"\n", got);
    return strcmp(got, expected) == 0;
}

/* Binds a, then b with `handler`, then c and d, and checks two emits. b's other is c. */
static void check_middle_handler(wisp_event_fn *handler, const char *first, const char *second)
{
    wisp_enter(t);
    wisp_event *event = wisp_event_new(t);
    Listener *a = listen_with(event, 'a', record);
    Listener *b = listen_with(event, 'b', handler);
    b->other = listen_with(event, 'c', record);
    a->other = listen_with(event, 'd', record);
    CHECK(emits(event, first));
    CHECK(emits(event, second));
    WISP_KEEP(a);
    WISP_KEEP(b);
    wisp_leave(t);
}

static void unbind_self(wisp_thread *caller, void *target, void *payload)
{
    record(caller, target, payload);
    CHECK(wisp_event_unbind(caller, ((Listener *)target)->binding));
    CHECK(!wisp_event_unbind(caller, ((Listener *)target)->binding));
}

static void unbind_next(wisp_thread *caller, void *target, void *payload)
{
    record(caller, target, payload);
    wisp_event_unbind(caller, ((Listener *)target)->other->binding);
}

static void kill_next(wisp_thread *caller, void *target, void *payload)
{
    record(caller, target, payload);
    wisp_kill(caller, ((Listener *)target)->other);
}

/* The inner emit unlinks the binding that the outer one stands on, and the next. */
static void unbind_both_emit_and_collect(wisp_thread *caller, void *target, void *payload)
{
    Listener *self = target;
    unbind_self(caller, target, payload);
    wisp_event_unbind(caller, self->other->binding);
    CHECK_EQ(wisp_event_emit(caller, self->event, payload), 2);
    CHECK_EQ(wisp_collect(caller), 0);
}

static void bind_another(wisp_thread *caller, void *target, void *payload)
{
    Listener *self = target;
    record(caller, target, payload);
    CHECK_EQ(wisp_event_bind(caller, self->event, self->other, record, NULL), 0);
}

static void clear_event(wisp_thread *caller, void *target, void *payload)
{
    record(caller, target, payload);
    wisp_event_clear(caller, ((Listener *)target)->event);
}

static void handlers_may_change_the_event(void)
{
    check_middle_handler(record, "abcd", "abcd");
    check_middle_handler(unbind_self, "abcd", "acd");
    check_middle_handler(unbind_next, "abd", "abd");
    check_middle_handler(kill_next, "abd", "abd");
    check_middle_handler(unbind_both_emit_and_collect, "abadd", "ad");
    check_middle_handler(bind_another, "abcd", "abcdc");
    check_middle_handler(clear_event, "ab", "");
}

static wisp_binding doomed[200];

/* The emit stands on an unlinked binding whose successors have been collected. */
static void lose_the_successors(wisp_thread *caller, void *target, void *payload)
{
    unbind_self(caller, target, payload);
    for (size_t i = 0; i < COUNT_OF(doomed); i++)
        CHECK(wisp_event_unbind(caller, doomed[i]));
    CHECK_EQ(wisp_event_emit(caller, ((Listener *)target)->event, payload), 2);
    CHECK_EQ(wisp_collect(caller), 0);
}

static void *bind_the_doomed(void *event)
{
    wisp_thread *binder = wisp_attach(wisp_thread_heap(t), "binder");
    wisp_enter(binder);
    for (size_t i = 0; i < COUNT_OF(doomed); i++)
        CHECK_EQ(wisp_event_bind(binder, event, event, record, &doomed[i]), 0);
    wisp_leave(binder);
    wisp_detach(binder);
    return NULL;
}

static void an_emit_that_loses_its_place_calls_nobody_twice(void)
{
    wisp_enter(t);
    wisp_event *event = wisp_event_new(t);
    Listener *a = listen_with(event, 'a', record);
    a->other = listen_with(event, 'b', lose_the_successors);
    /* On another thread, so that this one's stack has no word that names them. */
    wisp_blocking_begin(t);
    join_thread(start_thread(bind_the_doomed, event));
    wisp_blocking_end(t);
    a->other->other = listen_with(event, 'c', record);
    CHECK(emits(event, "abacc"));
    WISP_KEEP(a);
    wisp_leave(t);
}

static size_t steps_taken;

static void count_step(const char *step)
{
    steps_taken += strncmp(step, "event.", strlen("event.")) == 0;
}

static void clearing_takes_one_step_and_ends_every_binding(void)
{
    wisp_enter(t);
    wisp_event *event = wisp_event_new(t);
    Listener *a = listen_with(event, 'a', record);
    for (int i = 0; i < 5000; i++)
        CHECK_EQ(wisp_event_bind(t, event, a, record, NULL), 0);
    wisp__test_on_step = count_step;
    wisp_event_clear(t, event);
    wisp__test_on_step = (void (*)(const char *))0;
    CHECK_EQ(steps_taken, 1);
    CHECK(!wisp_event_unbind(t, a->binding));
    CHECK_EQ(wisp_event_count(t, event), 0);
    a->other = listen_with(event, 'b', record);
    CHECK(emits(event, "b"));
    CHECK(wisp_event_unbind(t, a->other->binding));
    wisp_leave(t);
}

static void drop_emitter(wisp_thread *caller, void *target, void *payload)
{
    Listener *self = target;
    record(caller, target, payload);
    wisp_kill(caller, self->other->event);
    CHECK(wisp_kill(caller, self->other));
    self->other->event = NULL;
    self->other = NULL;
    CHECK_EQ(wisp_collect(caller), 0);
    for (int i = 0; i < 2000; i++)
        CHECK_EQ(wisp_event_bind(caller, wisp_event_new(caller), self, clear_event, NULL), 0);
}

static void a_handler_may_kill_and_drop_the_emitter(void)
{
    wisp_enter(t);
    Listener *emitter = WISP_NEW(t, Listener);
    emitter->event = wisp_event_new(t);
    Listener *a = listen_with(emitter->event, 'a', drop_emitter);
    Listener *b = listen_with(emitter->event, 'b', record);
    a->event = b->event = NULL;
    a->other = emitter;
    CHECK(emits(emitter->event, "ab"));
    WISP_KEEP(a);
    WISP_KEEP(b);
    wisp_leave(t);
}

struct fading {
    wisp_root *root;
    wisp_weak weak;
};

static void drop_target_and_collect(wisp_thread *caller, void *target, void *payload)
{
    (void)target;
    struct fading *fading = payload;
    wisp_root_set(caller, fading->root, NULL);
    CHECK_EQ(wisp_collect(caller), 0);
    CHECK(wisp_weak_get(caller, fading->weak));
}

static NOINLINE void bind_rooted(wisp_event *event, struct fading *fading)
{
    Listener *listener = listen_with(event, 'a', drop_target_and_collect);
    *fading = (struct fading){wisp_root_new(t, listener), wisp_weak_of(t, listener)};
}

static void a_target_lives_for_its_call_and_no_longer(void)
{
    for (int single = 0; single < 2; single++) {
        struct fading fading;
        wisp_enter(t);
        wisp_root *event = wisp_root_new(t, single ? wisp_event_new_single(t) : wisp_event_new(t));
        bind_rooted(wisp_root_get(event), &fading);
        CHECK_EQ(wisp_event_emit(t, wisp_root_get(event), &fading), 1);
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(!is_alive(t, fading.weak));
        wisp_enter(t);
        CHECK_EQ(wisp_event_count(t, wisp_root_get(event)), 0);
        CHECK_EQ(wisp_event_emit(t, wisp_root_get(event), &fading), 0);
        wisp_leave(t);
        wisp_root_free(event);
        wisp_root_free(fading.root);
    }
}

static void ignore(wisp_thread *caller, void *target, void *payload)
{
    (void)caller;
    (void)target;
    (void)payload;
}

static uint64_t live_objects(void)
{
    collect_fully(t);
    return stats_of(t).live_objects;
}

static void dead_bindings_do_not_pile_up(void)
{
    uint64_t baseline = live_objects();
    wisp_enter(t);
    wisp_event *event = wisp_event_new(t);
    wisp_root *root = wisp_root_new(t, event);
    for (int i = 0; i < 100; i++)
        CHECK_EQ(wisp_event_bind(t, event, event, ignore, NULL), 0);
    for (int i = 0; i < 50000; i++) {
        Listener *listener = listen_with(event, i, ignore);
        CHECK(i % 2 ? wisp_kill(t, listener) : wisp_event_unbind(t, listener->binding));
    }
    wisp_leave(t);
    CHECK(live_objects() - baseline < 250); /* by binds alone */

    wisp_enter(t);
    for (int i = 0; i < 5000; i++)
        listen_with(event, i, ignore);
    wisp_leave(t);
    collect_fully(t);
    uint64_t allocated = stats_of(t).allocated_bytes;
    wisp_enter(t);
    CHECK_EQ(wisp_event_emit(t, event, NULL), 100);
    wisp_leave(t);
    CHECK_EQ(stats_of(t).allocated_bytes, allocated);
    CHECK_EQ(live_objects() - baseline, 101); /* by one emit */
    wisp_root_free(root);
}

static Listener *replacement;

static void rebind_at_visit(const char *step)
{
    if (strcmp(step, "event.visit") == 0) {
        wisp__test_on_step = (void (*)(const char *))0;
        CHECK_EQ(wisp_event_bind(t, replacement->event, replacement, record, NULL), 0);
    }
}

static void single_cast_keeps_the_latest_binding(void)
{
    wisp_enter(t);
    wisp_event *event = wisp_event_new_single(t);
    CHECK(emits(event, ""));
    Listener *a = listen_with(event, 'a', record);
    Listener *b = listen_with(event, 'b', record);
    CHECK(!wisp_event_unbind(t, a->binding));
    CHECK(emits(event, "b"));
    CHECK_EQ(wisp_event_count(t, event), 1);

    replacement = a;
    wisp__test_on_step = rebind_at_visit;
    CHECK(emits(event, "a"));
    wisp_event_clear(t, event);
    CHECK(emits(event, ""));
    WISP_KEEP(a);
    WISP_KEEP(b);
    wisp_leave(t);
}

static void bad_input_is_refused(void)
{
    wisp_enter(t);
    int outside = 0;
    wisp_event *event = wisp_event_new(t);
    Listener *a = listen_with(event, 'a', record);
    CHECK_EQ(wisp_event_bind(t, NULL, a, record, NULL), EINVAL);
    CHECK_EQ(wisp_event_bind(t, event, a, NULL, NULL), EINVAL);
    CHECK_EQ(wisp_event_bind(t, event, NULL, record, NULL), EINVAL);
    CHECK_EQ(wisp_event_bind(t, event, &outside, record, NULL), EINVAL);
    CHECK(!wisp_event_unbind(t, (wisp_binding){0}));
    CHECK(!wisp_event_unbind(t, (wisp_binding){UINT64_MAX}));
    CHECK(!wisp_event_unbind(t, (wisp_binding){wisp_weak_of(t, a).bits}));
    CHECK_EQ(wisp_event_emit(t, NULL, NULL), 0);

    Listener *killed = WISP_NEW(t, Listener);
    wisp_kill(t, killed);
    CHECK_EQ(wisp_event_bind(t, event, killed, record, NULL), 0);
    CHECK(emits(event, "a"));
    WISP_KEEP(a);
    wisp_leave(t);
}

static void matches_a_model(void)
{
    uint64_t seed = tap_seed();
    Listener *model[200];
    size_t count = 0;
    wisp_enter(t);
    wisp_event *event = wisp_event_new(t);
    for (int step = 0; step < 40000; step++) {
        uint64_t action = tap_random(&seed) % 1000;
        if (action < 470 && count < COUNT_OF(model)) {
            model[count++] = listen_with(event, step, record);
        } else if (action < 900 && count) {
            size_t at = tap_random(&seed) % count;
            CHECK(action % 2 ? wisp_kill(t, model[at]) : wisp_event_unbind(t, model[at]->binding));
            for (count--; at < count; at++)
                model[at] = model[at + 1];
        } else if (action == 998 && step % 4 == 0) {
            wisp_event_clear(t, event);
            count = 0;
        } else if (action == 999) {
            CHECK_EQ(wisp_collect(t), 0);
        } else {
            struct calls calls = {0};
            CHECK_EQ(wisp_event_count(t, event), count);
            REQUIRE(wisp_event_emit(t, event, &calls) == count);
            for (size_t i = 0; i < count; i++)
                CHECK_EQ(calls.ids[i], model[i]->id);
        }
    }
    wisp_leave(t);
}

typedef Listener Farewell;

static atomic_int farewells;

static void hear_farewell(wisp_thread *caller, void *target, void *payload)
{
    ignore(caller, target, payload);
    farewells++;
}

static void say_farewell(wisp_thread *caller, void *self)
{
    CHECK_EQ(wisp_event_emit(caller, ((Farewell *)self)->event, NULL), 1);
}

WISP_STATIC_TYPE(Farewell, WISP_FIELDS(WISP_REF(Farewell, event, wisp_event)),
                 .finalize = say_farewell);

static void a_finalizer_may_emit_its_own_event(void)
{
    wisp_enter(t);
    Farewell *dying = WISP_NEW(t, Farewell);
    dying->event = wisp_event_new(t);
    wisp_root *hearer = wisp_root_new(t, WISP_NEW(t, Listener));
    CHECK_EQ(wisp_event_bind(t, dying->event, wisp_root_get(hearer), hear_farewell, NULL), 0);
    wisp_leave(t);
    collect_fully(t);
    CHECK_EQ(farewells, 1);
    wisp_root_free(hearer);
}

static void emit_outside_a_scope(void)
{
    wisp_event_emit(open_heap(NULL), NULL, NULL);
}

static void emit_needs_a_scope(void)
{
    CHECK(aborts_saying(emit_outside_a_scope, "wisp_event_emit"));
}

int main(void)
{
    TAP_RUN(emit_needs_a_scope);
    t = open_heap(NULL);
    TAP_RUN(handlers_may_change_the_event);
    TAP_RUN(an_emit_that_loses_its_place_calls_nobody_twice);
    TAP_RUN(clearing_takes_one_step_and_ends_every_binding);
    TAP_RUN(a_handler_may_kill_and_drop_the_emitter);
    TAP_RUN(a_target_lives_for_its_call_and_no_longer);
    TAP_RUN(dead_bindings_do_not_pile_up);
    TAP_RUN(single_cast_keeps_the_latest_binding);
    TAP_RUN(bad_input_is_refused);
    TAP_RUN(matches_a_model);
    TAP_RUN(a_finalizer_may_emit_its_own_event);
    close_heap(t);
    return tap_done();
}
