/* Everything that keeps a collection from freeing memory, at once: a sleeper, long computations, a
 * convoy on a plain mutex and a finalizer that blocks, while the others make garbage of all kinds.
 * The footprint must stay bounded, no allocation may fail, and every thread must get on. */
#include "stress/stress.h"

#include <inttypes.h>
#include <pthread.h>

#define KIB ((size_t)1024)
#define SOFT_LIMIT (12 * MIB)
/* A thread is slowed but never stopped, so each may add a little to a heap that is at its bound. */
#define BYTES_PER_THREAD (512 * KIB)
#define LARGEST_BYTES (64 * KIB)
enum {
    STEPS_AFTER_SLOWING = 4,
    STEPS_BETWEEN_SLEEPS = 2000
};

typedef struct Load {
    stress_canary canary;
    char bytes[];
} Load;
WISP_STATIC_TYPE(Load, WISP_FIELDS(WISP_FLEX_VALUES(Load, bytes)));

static pthread_mutex_t convoy = PTHREAD_MUTEX_INITIALIZER;
static unsigned threads;
static atomic_bool has_blocker, finalizers_have_slowed, sleeper_has_slowed;
static _Atomic unsigned steps_after_slowing[STRESS_MAX_THREADS];

typedef struct Blocker {
    char unused;
} Blocker;

static void block_until_threads_are_slowed(wisp_thread *t, void *self)
{
    (void)self;
    wisp_heap *heap = wisp_thread_heap(t);
    uint64_t before = stress_stats(heap).slowed_by_finalizers_ns;
    wisp_blocking_begin(t);
    while (stress_stats(heap).slowed_by_finalizers_ns < before + 20 * NS_PER_MS * threads &&
           !stress_is_stopping())
        sleep_ns(NS_PER_MS);
    wisp_blocking_end(t);
    atomic_store(&finalizers_have_slowed, true);
    atomic_store(&has_blocker, false);
}

WISP_STATIC_TYPE(Blocker, .finalize = block_until_threads_are_slowed);

static void ignore_line(const char *line, void *arg)
{
    (void)line;
    (void)arg;
}

static void configure(wisp_config *config)
{
    config->soft_limit_bytes = SOFT_LIMIT;
    config->on_log = ignore_line;
}

static void setup(stress_worker *w)
{
    threads = w->threads;
    atomic_store(&sleeper_has_slowed, threads == 1);
}

static void sleep_until_others_are_slowed(stress_worker *w)
{
    uint64_t enough = stress_stats(w->heap).slowed_by_late_thread_ns + 20 * NS_PER_MS * threads;
    while (stress_stats(w->heap).slowed_by_late_thread_ns < enough && !stress_is_stopping())
        sleep_ns(NS_PER_MS);
    atomic_store(&sleeper_has_slowed, true);
}

static void compute(stress_worker *w)
{
    for (uint64_t end = now_ns() + stress_below(w, 5000) * NS_PER_US; now_ns() < end;)
        continue;
}

static Load *new_load(stress_worker *w, size_t bytes)
{
    return stress_hatch(w, STRESS_NEED(WISP_NEW_FLEX(w->t, Load, bytes)));
}

static void drop_buffer(stress_worker *w)
{
    static const char text[LARGEST_BYTES];
    wisp_buffer *buffer = STRESS_NEED(wisp_buffer_new(w->t));
    STRESS_CHECK(wisp_buffer_append(w->t, buffer, text, stress_below(w, sizeof text)) == 0, "%s",
                 wisp_last_error());
}

static void add_to_the_overload(stress_worker *w)
{
    if (stress_one_in(w, 200)) {
        compute(w);
    } else if (stress_one_in(w, 200) && !atomic_exchange(&has_blocker, true)) {
        STRESS_NEED(WISP_NEW(w->t, Blocker));
    } else if (stress_one_in(w, 8)) {
        pthread_mutex_lock(&convoy);
        new_load(w, KIB);
        pthread_mutex_unlock(&convoy);
    } else if (stress_one_in(w, 2)) {
        drop_buffer(w);
    } else {
        new_load(w, stress_one_in(w, 2) ? LARGEST_BYTES : 4 * KIB);
    }
}

static void step(stress_worker *w)
{
    bool all_have_slowed = atomic_load(&sleeper_has_slowed) && atomic_load(&finalizers_have_slowed);
    wisp_enter(w->t);
    Load *mine = new_load(w, stress_below(w, 256));
    if (w->index == 0 && threads > 1 && atomic_load(&w->steps) % STEPS_BETWEEN_SLEEPS == 0)
        sleep_until_others_are_slowed(w);
    else
        add_to_the_overload(w);
    stress_check_alive(w->t, mine);
    void *old = WISP_EXCHANGE(w->t, w->shared->strong[stress_below(w, STRESS_SHARED_SLOTS)], mine);
    if (old)
        stress_check_alive(w->t, old);
    wisp_leave(w->t);
    if (stress_one_in(w, 500))
        wisp_collect_if_due(w->t, 80);
    if (all_have_slowed)
        atomic_fetch_add_explicit(&steps_after_slowing[w->index], 1, memory_order_relaxed);
}

static void tick(stress_worker *w)
{
    wisp_stats stats = stress_stats(w->heap);
    STRESS_CHECK(stats.footprint_bytes <= 2 * SOFT_LIMIT + threads * BYTES_PER_THREAD,
                 "the footprint is %" PRIu64 " bytes: %" PRIu64 " used, %" PRIu64 " free, %" PRIu64
                 " external",
                 stats.footprint_bytes, stats.used_bytes, stats.free_page_bytes,
                 stats.external_bytes);
    wisp_config changes = WISP_CONFIG_INIT;
    changes.growth_percent = 1 + stress_below(w, 1000);
    STRESS_CHECK(wisp_heap_configure(w->heap, &changes) == 0, "%s", wisp_last_error());
}

static bool all_got_on_after_slowing(void)
{
    for (unsigned i = 0; i < threads; i++)
        if (atomic_load_explicit(&steps_after_slowing[i], memory_order_relaxed) <
            STEPS_AFTER_SLOWING)
            return false;
    return true;
}

STRESS_SCENARIO(.name = "overload",
                .summary =
                    "late threads and blocked finalizers, which must not let memory run away",
                .paces_itself = true, .never_rests = true, .configure = configure, .setup = setup,
                .step = step, .tick = tick, .has_shown_enough = all_got_on_after_slowing);
