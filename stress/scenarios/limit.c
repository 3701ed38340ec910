/* Threads hoard objects until the heap refuses. All that they hold must then be intact, and the
 * heap must recover when they let go. */
#include "stress/stress.h"

#include <inttypes.h>

#define MAX_BYTES (16 * MIB)
enum {
    ALLOCATIONS_PER_STEP = 64,
    LARGE_WORDS = 20000,
    RECOVERY_WORDS = 100
};

typedef struct Hoard {
    stress_canary canary;
    WISP_GUARDED(struct Hoard *) next;
    uint64_t next_id;
    size_t count;
    uint64_t words[];
} Hoard;
WISP_STATIC_TYPE(Hoard, WISP_FIELDS(WISP_REF(Hoard, next, Hoard), WISP_FLEX_VALUES(Hoard, words)),
                 .guarded = true);

static atomic_bool was_refused;

static void configure(wisp_config *config)
{
    config->max_bytes = MAX_BYTES;
    config->alloc_wait_ms = 10;
}

/* Adds to the list in `slot`; false if the heap is full. */
static bool hoard(stress_worker *w, void **slot, size_t count)
{
    errno = 0;
    Hoard *added = WISP_NEW_FLEX(w->t, Hoard, count);
    if (!added) {
        STRESS_CHECK(errno == ENOMEM, "a full heap gave errno %d", errno);
        return false;
    }
    stress_hatch(w, added);
    WISP_STORE(w->t, added->next, *slot);
    added->next_id = added->next ? added->next->canary.id : 0;
    added->count = count;
    for (size_t i = 0; i < count; i++) {
        STRESS_CHECK(added->words[i] == 0, "new object %p is not zero", (void *)added);
        added->words[i] = added->canary.id;
    }
    *slot = added;
    return true;
}

static void check_and_drop(wisp_thread *t, void **slot)
{
    for (const Hoard *item = *slot; item; item = item->next) {
        uint64_t id = stress_check_alive(t, item);
        for (size_t i = 0; i < item->count; i++)
            STRESS_CHECK(item->words[i] == id, "a live object was overwritten");
        STRESS_CHECK(!item->next || item->next->canary.id == item->next_id,
                     "a live object was replaced");
        wisp_poll(t);
    }
    *slot = NULL;
}

_Static_assert(STRESS_MAX_THREADS <= (int)STRESS_SHARED_SLOTS, "each worker takes a slot");

static void step(stress_worker *w)
{
    void **slot = &w->shared->strong[w->index];
    wisp_enter(w->t);
    for (int i = 0; i < ALLOCATIONS_PER_STEP; i++) {
        if (!hoard(w, slot, stress_below(w, stress_one_in(w, 128) ? LARGE_WORDS : 64))) {
            check_and_drop(w->t, slot);
            atomic_store_explicit(&was_refused, true, memory_order_relaxed);
            break;
        }
    }
    wisp_leave(w->t);
}

static void check_limit(stress_worker *w)
{
    uint64_t used = stress_stats(w->heap).used_bytes;
    STRESS_CHECK(used <= MAX_BYTES, "%" PRIu64 " bytes are in use, over the limit", used);
}

static bool has_been_refused(void)
{
    return atomic_load(&was_refused);
}

static void recover(stress_worker *w)
{
    wisp_enter(w->t);
    for (unsigned i = 0; i < w->threads; i++)
        check_and_drop(w->t, &w->shared->strong[i]);
    wisp_leave(w->t);
    stress_collect(w->t);

    wisp_enter(w->t);
    for (size_t bytes = 0; bytes < MAX_BYTES / 2; bytes += RECOVERY_WORDS * sizeof(uint64_t))
        STRESS_CHECK(hoard(w, &w->shared->strong[0], RECOVERY_WORDS),
                     "an emptied heap refused after %zu bytes", bytes);
    check_and_drop(w->t, &w->shared->strong[0]);
    wisp_leave(w->t);
}

STRESS_SCENARIO(.name = "limit", .summary = "allocation at max_bytes, and recovery from it",
                .configure = configure, .step = step, .tick = check_limit,
                .has_shown_enough = has_been_refused, .finish = recover);
