/* Threads bind, unbind, emit and kill on a few shared events, also from inside handlers. */
#include "stress/stress.h"

enum {
    EVENTS = 4,
    SINGLE = EVENTS,
    FIRST_LISTENER = SINGLE + 1,
    LISTENERS = 128,
    MOST_DEPTH = 2
};

typedef struct {
    stress_canary canary;
    wisp_binding binding;
    unsigned owner;
    uint64_t step; /* of its owner, which binds one listener in each */
    atomic_bool ended;
} Listener;
WISP_STATIC_TYPE(Listener);

typedef struct {
    stress_worker *worker;
    wisp_event *event;
    unsigned depth;
    unsigned watched; /* the worker whose listeners must be called in the order of their steps */
    uint64_t next_step;
    const Listener *sought;
    unsigned sought_calls;
} Emission;

static unsigned emit(stress_worker *w, wisp_event *event, const Listener *sought, unsigned depth)
{
    Emission emission = {.worker = w,
                         .event = event,
                         .depth = depth,
                         .watched = stress_below(w, w->threads),
                         .sought = sought};
    wisp_event_emit(w->t, event, &emission);
    return emission.sought_calls;
}

static void end_listener(stress_worker *w, Listener *listener)
{
    listener->ended = true;
    if (stress_one_in(w, 2))
        wisp_kill(w->t, listener);
    else
        wisp_event_unbind(w->t, listener->binding);
}

static void on_event(wisp_thread *t, void *target, void *payload)
{
    Emission *emission = payload;
    stress_worker *w = emission->worker;
    Listener *listener = target;
    STRESS_CHECK(t == w->t, "a handler ran on another thread");
    emission->sought_calls += listener == emission->sought;
    if (listener->owner == emission->watched) {
        STRESS_CHECK(listener->step >= emission->next_step, "handlers ran out of bind order");
        emission->next_step = listener->step + 1;
    }
    if (stress_one_in(w, 256))
        end_listener(w, listener);
    if (stress_one_in(w, 64))
        stress_litter(w, 8);
    if (emission->depth < MOST_DEPTH && stress_one_in(w, 512))
        emit(w, emission->event, NULL, emission->depth + 1);
    stress_check_alive(t, listener);
}

static void on_single(wisp_thread *t, void *target, void *payload)
{
    STRESS_CHECK(wisp_is_a(t, target, WISP_TYPEOF(wisp_event)) && !payload, "a wrong argument");
}

static void bind_single(stress_worker *w)
{
    wisp_event *single = w->shared->strong[SINGLE];
    STRESS_CHECK(!wisp_event_bind(w->t, single, single, on_single, NULL), "%s", wisp_last_error());
}

static void setup(stress_worker *w)
{
    wisp_enter(w->t);
    for (size_t i = 0; i < EVENTS; i++)
        w->shared->strong[i] = STRESS_NEED(wisp_event_new(w->t));
    w->shared->strong[SINGLE] = STRESS_NEED(wisp_event_new_single(w->t));
    bind_single(w);
    wisp_leave(w->t);
}

static void step(stress_worker *w)
{
    wisp_thread *t = w->t;
    wisp_enter(t);
    wisp_event *event = w->shared->strong[stress_below(w, EVENTS)];
    Listener *listener = STRESS_NEW(w, Listener);
    listener->owner = w->index;
    listener->step = w->steps;
    STRESS_CHECK(!wisp_event_bind(t, event, listener, on_event, &listener->binding), "%s",
                 wisp_last_error());
    unsigned calls = emit(w, event, listener, 0);
    STRESS_CHECK(calls == 1 || (calls == 0 && listener->ended), "%u calls to one binding", calls);

    /* The one that this displaces may be any thread's. A few are left to the collector. */
    void **slot = &w->shared->strong[FIRST_LISTENER + stress_below(w, LISTENERS)];
    Listener *displaced = WISP_EXCHANGE(t, *slot, listener);
    if (displaced && !stress_one_in(w, 16)) {
        end_listener(w, displaced);
        STRESS_CHECK(emit(w, event, displaced, 0) == 0, "an ended binding was called");
    }

    if (stress_one_in(w, 4))
        bind_single(w);
    STRESS_CHECK(wisp_event_emit(t, w->shared->strong[SINGLE], NULL) == 1,
                 "a single-cast emit fell between two bindings");
    wisp_leave(t);
}

static void finish(stress_worker *w)
{
    wisp_enter(w->t);
    for (size_t i = 0; i < LISTENERS; i++)
        w->shared->strong[FIRST_LISTENER + i] = NULL;
    wisp_leave(w->t);
    stress_collect(w->t);
    wisp_enter(w->t);
    for (size_t i = 0; i < EVENTS; i++)
        STRESS_CHECK(wisp_event_emit(w->t, w->shared->strong[i], NULL) == 0,
                     "the dead were called");
    wisp_leave(w->t);
    stress_collect(w->t);
    /* The shared table, the events, and the single-cast binding. */
    STRESS_CHECK(stress_stats(w->heap).live_objects <= EVENTS + 3, "dead bindings piled up");
}

STRESS_SCENARIO(.name = "events", .summary = "bind, unbind, emit and kill on all threads",
                .setup = setup, .step = step, .finish = finish);
