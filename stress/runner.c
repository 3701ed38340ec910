/* One run of one scenario. */
#include "stress/runner.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    MIN_COLLECTIONS = 4,
    REST_AFTER_OVERTIME_MS = 300,
    REST_US_PER_WORKER = 1000,
    MAX_TICK_GAP_US = 10000,
    MAX_CLEANUP_COLLECTIONS = 16
};

WISP_STATIC_TYPE(StressShared,
                 WISP_FIELDS(WISP_REFS_ANY(StressShared, strong), WISP_WEAKS(StressShared, weak)));

static const stress_scenario *scenario;
static atomic_bool stopping, resting;
static pthread_barrier_t all_attached;

/* Relaxed here and for the step counts: the runner must not lend an ordering that wisp lacks. */
bool stress_is_stopping(void)
{
    return atomic_load_explicit(&stopping, memory_order_relaxed);
}

void stress_collect(wisp_thread *t)
{
    int error;
    do
        error = wisp_collect(t);
    while (error == EAGAIN);
    STRESS_CHECK(error == 0, "wisp_collect failed: %s", wisp_last_error());
}

static void *work(void *arg)
{
    stress_worker *w = arg;
    char name[32];
    snprintf(name, sizeof name, "worker %u", w->index);
    w->t = STRESS_NEED(wisp_attach(w->heap, name));
    pthread_barrier_wait(&all_attached);
    for (uint64_t steps = 1; !stress_is_stopping(); steps++) {
        scenario->step(w);
        atomic_store_explicit(&w->steps, steps, memory_order_relaxed);
        if (atomic_load_explicit(&resting, memory_order_relaxed))
            sleep_ns(stress_below(w, w->threads * REST_US_PER_WORKER) * NS_PER_US);
    }
    wisp_detach(w->t);
    return NULL;
}

/* Whether every worker has taken a step since `seen` was last brought up to date. */
static bool all_advanced(const stress_worker *workers, uint64_t *seen)
{
    for (unsigned i = 0; i < workers->threads; i++)
        if (atomic_load_explicit(&workers[i].steps, memory_order_relaxed) == seen[i])
            return false;
    for (unsigned i = 0; i < workers->threads; i++)
        seen[i] = atomic_load_explicit(&workers[i].steps, memory_order_relaxed);
    return true;
}

static void supervise(stress_worker *self, const stress_worker *workers)
{
    uint64_t seen[STRESS_MAX_THREADS] = {0};
    uint64_t deadline = now_ns() + (uint64_t)(self->seconds * NS_PER_S);
    uint64_t first_collection = stress_stats(self->heap).collections;
    bool all_ran = false;
    for (;;) {
        sleep_ns(stress_below(self, MAX_TICK_GAP_US) * NS_PER_US);
        if (scenario->tick)
            scenario->tick(self);
        bool overtime = now_ns() >= deadline;
        if (all_advanced(workers, seen)) {
            all_ran = true;
            if (!overtime)
                stress_note_progress();
        }
        if (overtime && all_ran &&
            stress_stats(self->heap).collections >= first_collection + MIN_COLLECTIONS &&
            (!scenario->has_shown_enough || scenario->has_shown_enough()))
            break;
        /* On a slow machine, busy workers would starve the collections that the run waits for. */
        if (!scenario->never_rests && now_ns() >= deadline + REST_AFTER_OVERTIME_MS * NS_PER_MS)
            atomic_store_explicit(&resting, true, memory_order_relaxed);
        if (overtime || !scenario->paces_itself)
            wisp_request_collect(self->heap);
    }
}

static void run_workers(stress_worker *self, stress_worker *workers)
{
    pthread_t threads[STRESS_MAX_THREADS] = {0};
    pthread_barrier_init(&all_attached, NULL, self->threads + 1);
    for (unsigned i = 0; i < self->threads; i++) {
        workers[i].shared = self->shared;
        int error = pthread_create(&threads[i], NULL, work, &workers[i]);
        STRESS_CHECK(error == 0, "cannot start worker %u: %s", i, strerror(error));
    }
    pthread_barrier_wait(&all_attached);
    supervise(self, workers);
    stress_note_progress();
    atomic_store_explicit(&stopping, true, memory_order_relaxed);
    for (unsigned i = 0; i < self->threads; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&all_attached);
}

/* Takes several collections: finalizers keep their objects for one, and may make more. */
static void require_empty_heap(stress_worker *self)
{
    wisp_stats stats;
    int collections = 0;
    do {
        STRESS_CHECK(wisp_await_finalizers(self->t) == 0, "%s", wisp_last_error());
        stress_collect(self->t);
        stats = stress_stats(self->heap);
    } while (stats.live_objects > 0 && ++collections < MAX_CLEANUP_COLLECTIONS);
    STRESS_CHECK(stats.live_objects == 0, "%" PRIu64 " objects outlived every root",
                 stats.live_objects);
    STRESS_CHECK(stats.threads == 1, "%" PRIu64 " threads are still attached", stats.threads);
}

void stress_run(const stress_plan *plan)
{
    scenario = plan->scenario;
    wisp_config config = WISP_CONFIG_INIT;
    if (scenario->configure)
        scenario->configure(&config);
    wisp_heap *heap = STRESS_NEED(wisp_heap_create(&config));

    stress_worker *workers =
        STRESS_NEED(aligned_alloc(_Alignof(stress_worker), (plan->threads + 1) * sizeof *workers));
    for (unsigned i = 0; i <= plan->threads; i++)
        workers[i] = (stress_worker){.heap = heap,
                                     .index = i,
                                     .threads = plan->threads,
                                     .seconds = plan->seconds,
                                     .random = mix64(mix64(plan->seed) + i)};
    stress_worker *self = &workers[plan->threads];
    self->t = STRESS_NEED(wisp_attach(heap, "main"));
    wisp_enter(self->t);
    self->shared = STRESS_NEED(WISP_NEW(self->t, StressShared));
    wisp_root *root = STRESS_NEED(wisp_root_new(self->t, self->shared));
    wisp_leave(self->t);

    if (scenario->setup)
        scenario->setup(self);
    run_workers(self, workers);
    wisp_stats stats = stress_stats(heap);
    if (scenario->finish)
        scenario->finish(self);
    wisp_root_free(root);
    require_empty_heap(self);
    wisp_detach(self->t);
    STRESS_CHECK(wisp_heap_destroy(heap) == 0, "%s", wisp_last_error());
    if (scenario->audit)
        scenario->audit();

    uint64_t steps = 0, canaries = 0;
    for (unsigned i = 0; i <= plan->threads; i++) {
        steps += atomic_load(&workers[i].steps);
        canaries += workers[i].canaries;
        free(workers[i].sightings);
    }
    free(workers);
    printf("ok: %" PRIu64 " steps, %" PRIu64 " canaries, %" PRIu64 " collections, %" PRIu64
           " postponed, longest pause %.2f ms\n",
           steps, canaries, stats.collections, stats.postponed,
           (double)stats.max_pause_ns / NS_PER_MS);
}
