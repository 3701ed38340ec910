/* Emitting an event to 1,000 targets, beside a loop over an array of function pointers. Both call
 * the same handler on the same objects. */
#include "bench/memory/memory.h"

enum {
    TARGETS = 1000,
    OTHER_EVENTS = 63
};

static const bench_row emit_rows[] = {
    {"emit/together", "Emit to 1,000 targets that were bound together", "emit", NULL, "wisp plain",
     .size = {1000, 1000, 2}, .targets = {{"time", "plain", 3}}},
    {"emit/scattered", "Emit to 1,000 targets that were bound among 63 other events'", "emit",
     "scattered", "wisp plain", .size = {1000, 1000, 2}},
};
BENCH_ROWS(emit_rows);

typedef struct {
    uint64_t heard;
} Target;
WISP_STATIC_TYPE(Target);

struct subscribers {
    wisp_thread *t;
    wisp_event *event;
    struct {
        wisp_event_fn *handler;
        Target *target;
    } plain[TARGETS];
};

BENCH_LOOP static void hear(wisp_thread *t, void *target, void *payload)
{
    (void)t;
    ((Target *)target)->heard += *(const uint64_t *)payload;
}

static uint64_t take_sum(const struct subscribers *all)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < TARGETS; i++) {
        sum += all->plain[i].target->heard;
        all->plain[i].target->heard = 0;
    }
    return sum;
}

BENCH_LOOP static uint64_t emit_event(const bench_job *job, unsigned index, void *arg)
{
    (void)index;
    const struct subscribers *all = arg;
    for (uint64_t left = job->size; left > 0; left--)
        wisp_event_emit(all->t, all->event, &left);
    return take_sum(all);
}

BENCH_LOOP static uint64_t call_pointers(const bench_job *job, unsigned index, void *arg)
{
    (void)index;
    const struct subscribers *all = arg;
    wisp_thread *t = all->t;
    for (uint64_t left = job->size; left > 0; left--)
        for (size_t i = 0; i < TARGETS; i++)
            all->plain[i].handler(t, all->plain[i].target, &left);
    return take_sum(all);
}

static void bind_new_target(wisp_thread *t, wisp_array *kept, wisp_event *event, Target **made)
{
    *made = MM_NEW(t, Target);
    if (wisp_array_push_ref(t, kept, *made) || wisp_array_push_ref(t, kept, event) ||
        wisp_event_bind(t, event, *made, hear, NULL))
        bench_fail("%s", wisp_last_error());
}

static void run_emit(const bench_job *job, bench_thread_fn *body)
{
    static struct subscribers all;
    bool scattered = strcmp(job->variant, "scattered") == 0;
    uint64_t random = 1;
    mm_start(job);
    wisp_thread *t = all.t = mm_attach();
    wisp_enter(t);
    wisp_array *kept = bench_need(wisp_array_new(t, WISP_OF_REFS_ANY));
    mm_keep(t, kept);
    wisp_event *events[1 + OTHER_EVENTS];
    for (size_t i = 0; i < COUNT_OF(events); i++)
        events[i] = bench_need(wisp_event_new(t));
    all.event = events[0];
    for (size_t bound = 0; bound < TARGETS;) {
        size_t which = scattered ? random_below(&random, COUNT_OF(events)) : 0;
        bind_new_target(t, kept, events[which], &all.plain[bound].target);
        if (which == 0)
            all.plain[bound++].handler = hear;
    }
    mm_collect(t);
    bench_metric("time", "ns", bench_repeat(job, body, &all) / (double)job->size / TARGETS);
    wisp_leave(t);
    wisp_detach(t);
}

static void run_emit_event(const bench_job *job)
{
    run_emit(job, emit_event);
}
BENCH_WORK("emit", "wisp", run_emit_event);

static void run_emit_plain(const bench_job *job)
{
    run_emit(job, call_pointers);
}
BENCH_WORK("emit", "plain", run_emit_plain);
