/* Threads trade weak pointers while their targets die. The type in use changes every few
 * collections, so that pages, and not only slots, go to other objects. */
#include "stress/stress.h"

enum {
    OPERATIONS_PER_STEP = 64,
    COLLECTIONS_PER_PHASE = 3,
    LARGE_WORDS = 10000
};
enum {
    SMALL,
    MEDIUM,
    FLEXIBLE,
    KINDS
};

typedef struct Small {
    stress_canary canary;
    uint64_t kind;
} Small;
WISP_STATIC_TYPE(Small);

typedef struct Medium {
    Small head;
    uint64_t words[6];
} Medium;
WISP_STATIC_TYPE(Medium);

typedef struct Flexible {
    Small head;
    uint64_t words[];
} Flexible;
WISP_STATIC_TYPE(Flexible, WISP_FIELDS(WISP_FLEX_VALUES(Flexible, words)));

static atomic_uint kind_in_use;
static atomic_bool saw_death;

static Small *make(stress_worker *w)
{
    unsigned kind = atomic_load_explicit(&kind_in_use, memory_order_relaxed);
    Small *head;
    if (kind == SMALL) {
        head = STRESS_NEW(w, Small);
    } else if (kind == MEDIUM) {
        head = &STRESS_NEW(w, Medium)->head;
    } else {
        size_t words = stress_below(w, stress_one_in(w, 256) ? LARGE_WORDS : 32);
        Flexible *flexible = stress_hatch(w, STRESS_NEED(WISP_NEW_FLEX(w->t, Flexible, words)));
        memset(flexible->words, 0xff, words * sizeof(uint64_t));
        head = &flexible->head;
    }
    head->kind = kind;
    return head;
}

static void publish(stress_worker *w)
{
    Small *obj = make(w);
    uint32_t slot = stress_below(w, STRESS_SHARED_SLOTS);
    WISP_STORE(w->t, w->shared->weak[slot], obj->canary.self);
    if (stress_one_in(w, 8))
        WISP_STORE(w->t, w->shared->strong[slot], obj);
    stress_remember(w, obj);
}

static void read_published(stress_worker *w)
{
    uint32_t slot = stress_below(w, STRESS_SHARED_SLOTS);
    void *held = WISP_LOAD(w->shared->strong[slot]);
    if (held)
        stress_check_alive(w->t, held);

    wisp_weak weak = WISP_LOAD(w->shared->weak[slot]);
    Small *obj = stress_resolve(w->t, weak);
    if (!obj) {
        if (weak.bits)
            atomic_store_explicit(&saw_death, true, memory_order_relaxed);
        return;
    }
    stress_remember(w, obj);
    /* From here on only this local keeps it alive. */
    uint64_t id = obj->canary.id;
    publish(w);
    wisp_poll(w->t);
    STRESS_CHECK(stress_check_alive(w->t, obj) == id, "a local's object was replaced");
    STRESS_CHECK(wisp_weak_of(w->t, obj).bits == weak.bits, "an object's weak pointer changed");
    STRESS_CHECK(WISP_WEAK_GET(w->t, Small, weak) == (obj->kind == SMALL ? obj : NULL),
                 "a typed get disagrees with the object's type");
}

static void step(stress_worker *w)
{
    wisp_enter(w->t);
    for (int i = 0; i < OPERATIONS_PER_STEP; i++) {
        publish(w);
        read_published(w);
        stress_recall(w);
    }
    wisp_leave(w->t);
}

static void change_phase(stress_worker *w)
{
    uint64_t phase = stress_stats(w->heap).collections / COLLECTIONS_PER_PHASE;
    atomic_store_explicit(&kind_in_use, (unsigned)(phase % KINDS), memory_order_relaxed);
}

static bool has_seen_a_death(void)
{
    return atomic_load(&saw_death);
}

STRESS_SCENARIO(.name = "weak", .summary = "shared weak pointers, while slots and pages are reused",
                .step = step, .tick = change_phase, .has_shown_enough = has_seen_a_death);
