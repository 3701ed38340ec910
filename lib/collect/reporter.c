#include "collect/reporter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/offheap.h"
#include "world/timeline.h"

#ifdef HAVE_SYS_SDT_H
#include <sys/sdt.h>
#ifdef __clang__
/* That header's macros draw it. */
#pragma clang diagnostic ignored "-Wgnu-zero-variadic-macro-arguments"
#endif
#define PROBE(name, a, b, c) DTRACE_PROBE3(wisp, name, a, b, c)
#else
#define PROBE(name, a, b, c) (void)0
#endif

/* Without floating point, whose decimal point follows the locale. */
#define MS_FORMAT "%" PRIu64 ".%03" PRIu64 " ms"
#define MS_ARGS(ns) (ns) / WISP__MS, (ns) / WISP__US % 1000

static const char *const cause_names[] = {
    [WISP__CAUSE_GROWTH] = "growth",         [WISP__CAUSE_LIMIT] = "limit",
    [WISP__CAUSE_REQUEST] = "request",       [WISP__CAUSE_IDLE] = "idle",
    [WISP__CAUSE_INSPECTION] = "inspection", [WISP__CAUSE_TORTURE] = "torture"};

#define LOG_SLOWING_AGAIN_AFTER_NS (10 * WISP__SECOND)

static const char *const slowing_texts[] = {
    [WISP__SLOWED_BY_LATE_THREAD] = "a collection is due, but a thread in a scope postpones it",
    [WISP__SLOWED_BY_LIMIT] = "the heap is so near its limit that collections cannot keep up; "
                              "raise max_bytes or soft_limit_bytes, or keep less data",
    [WISP__SLOWED_BY_FINALIZERS] =
        "the finalizers are behind; kill objects when done with them, or make finalizers quicker",
    [WISP__SLOWED_BY_MARKING] = "the concurrent mark is behind, so threads help it; raising "
                                "growth_percent gives it more time"};

void wisp__reporter_init(struct wisp__reporter *reporter, struct wisp__world *world,
                         struct wisp__cycle *cycle, const wisp_config *config)
{
    reporter->world = world;
    reporter->cycle = cycle;
    reporter->config = config;
    pthread_mutex_init(&reporter->lock, NULL);
}

void wisp__reporter_destroy(struct wisp__reporter *reporter)
{
    wisp__free(reporter->held_lines.items);
    pthread_mutex_destroy(&reporter->lock);
}

/* A program that was built before concurrent marking knows one pause to a collection. */
static bool is_known_to_program(const struct wisp__reporter *reporter, wisp_phase phase)
{
    return reporter->config->size > offsetof(wisp_config, concurrent) ||
           reporter->event.pauses == 0 || phase == WISP_PHASE_SWEEP || phase == WISP_PHASE_DONE;
}

static void call_on_phase(struct wisp__reporter *reporter, wisp_phase phase)
{
    const wisp_config *config = reporter->config;
    if (!config->on_phase || !is_known_to_program(reporter, phase))
        return;
    wisp_phase_event event = reporter->event;
    event.phase = phase;
    int saved = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const char *outer = wisp__hook_begin("the phase callback");
    config->on_phase(&event, config->phase_arg);
    wisp__hook_end(outer);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved;
}

static void announce(struct wisp__reporter *reporter, wisp_phase phase)
{
    if (!reporter->config->on_phase)
        return;
    wisp__role_lend(&reporter->cycle->role);
    call_on_phase(reporter, phase);
    wisp__role_take_back(&reporter->cycle->role);
}

/* Gives the length of the phase that ends now. `span` names it if it ran on this thread. */
static uint64_t end_phase(struct wisp__reporter *reporter, const char *span)
{
    uint64_t start = reporter->phase_began_at;
    uint64_t now = reporter->phase_began_at = wisp__now();
    if (span && reporter->world->timeline)
        wisp__timeline_record(reporter->world->timeline, span, start, now,
                              strcmp(span, "mark") == 0 ? reporter->event.unguarded_type : NULL);
    return now - start;
}

void wisp__report_stop(struct wisp__reporter *reporter, enum wisp__cause cause)
{
    wisp_phase_event *event = &reporter->event;
    if (cause != WISP__CAUSE_NONE)
        *event = (wisp_phase_event){.cause = cause_names[cause],
                                    .collection = wisp__collections_finished(reporter->cycle) + 1};
    event->start_ns = reporter->phase_began_at = wisp__now();
    event->stop_ns = event->mark_ns = 0;
    PROBE(stop, reporter->world->heap, event->collection, event->cause);
    announce(reporter, WISP_PHASE_STOP);
}

void wisp__report_postponed(struct wisp__reporter *reporter,
                            const struct wisp__postponement *postponement)
{
    const char *late_thread = postponement->late_thread;
    pthread_mutex_lock(&reporter->lock);
    reporter->stats.postponed++;
    memcpy(reporter->late_thread, late_thread, sizeof reporter->late_thread);
    pthread_mutex_unlock(&reporter->lock);
    reporter->event.stop_ns = end_phase(reporter, "postponed");
    PROBE(postponed, reporter->world->heap, reporter->event.collection, late_thread);

    wisp__role_lend(&reporter->cycle->role);
    if (*postponement->complaint)
        wisp__log(reporter->world->log, "%s", postponement->complaint);
    call_on_phase(reporter, WISP_PHASE_POSTPONED);
    wisp__timeline_flush(reporter->world->timeline);
    wisp__role_take_back(&reporter->cycle->role);
}

void wisp__report_mark(struct wisp__reporter *reporter)
{
    wisp_phase_event *event = &reporter->event;
    event->stop_ns = end_phase(reporter, "stop");
    PROBE(mark, reporter->world->heap, event->collection, event->stop_ns);
    announce(reporter, WISP_PHASE_MARK);
}

static void prepare_advice(struct wisp__reporter *reporter, const struct wisp__blame *blame)
{
    enum {
        NAMED_TYPES = 3
    };
    size_t used = 0;
    for (size_t i = 0; i < NAMED_TYPES && blame->types[i].type; i++)
        used += (size_t)snprintf(reporter->advice + used, sizeof reporter->advice - used,
                                 "%s%.60s (%zu%%)", i ? ", " : "", blame->types[i].type->name,
                                 blame->types[i].weight * 100 / blame->weight);
    reporter->has_advised = true;
}

void wisp__report_traced(struct wisp__reporter *reporter, const struct wisp__marking *marking)
{
    const struct wisp__blame *blame = &marking->blame;
    wisp_phase_event *event = &reporter->event;
    event->unguarded_objects = blame->objects;
    event->unguarded_type = blame->types[0].type ? blame->types[0].type->name : NULL;
    if (marking->has_too_many_unguarded && !reporter->has_advised)
        prepare_advice(reporter, blame);
    pthread_mutex_lock(&reporter->lock);
    reporter->stats.concurrent_collections += !marking->is_whole;
    reporter->stats.unguarded_objects = event->unguarded_objects;
    reporter->stats.unguarded_type = event->unguarded_type;
    pthread_mutex_unlock(&reporter->lock);
}

void wisp__report_marked(struct wisp__reporter *reporter)
{
    wisp_phase_event *event = &reporter->event;
    event->mark_ns = end_phase(reporter, "mark");
    event->pauses++;
    event->longest_pause_ns = wisp__max(event->longest_pause_ns, event->stop_ns + event->mark_ns);
}

void wisp__report_resume(struct wisp__reporter *reporter)
{
    PROBE(resume, reporter->world->heap, reporter->event.collection, reporter->event.mark_ns);
    announce(reporter, WISP_PHASE_RESUME);
}

void wisp__report_concurrent(struct wisp__reporter *reporter, uint64_t start, uint64_t end)
{
    reporter->event.concurrent_ns += end - start;
    reporter->phase_began_at = end;
    if (reporter->world->timeline)
        wisp__timeline_record(reporter->world->timeline, "concurrent mark", start, end, NULL);
    pthread_mutex_lock(&reporter->lock);
    reporter->stats.concurrent_mark_ns += end - start;
    pthread_mutex_unlock(&reporter->lock);
}

void wisp__report_sweep(struct wisp__reporter *reporter)
{
    wisp_phase_event *event = &reporter->event;
    (void)event;
    PROBE(sweep, reporter->world->heap, event->collection, event->mark_ns);
    announce(reporter, WISP_PHASE_SWEEP);
}

void wisp__report_pause(struct wisp__reporter *reporter, uint64_t pause_ns)
{
    size_t bucket = 0;
    while (bucket < WISP_PAUSE_BUCKETS - 1 && pause_ns > WISP__US << bucket)
        bucket++;
    wisp_stats *stats = &reporter->stats;
    pthread_mutex_lock(&reporter->lock);
    stats->last_pause_ns = pause_ns;
    stats->max_pause_ns = wisp__max(stats->max_pause_ns, pause_ns);
    stats->total_pause_ns += pause_ns;
    stats->pause_histogram[bucket]++;
    pthread_mutex_unlock(&reporter->lock);
}

void wisp__report_tally(struct wisp__reporter *reporter, const struct wisp__sweep_tally *tally)
{
    wisp_phase_event *event = &reporter->event;
    event->sweep_ns = end_phase(reporter, NULL);
    event->bytes_after = tally->live_bytes + tally->doomed_bytes;
    event->bytes_before = event->bytes_after + tally->freed_bytes;
    pthread_mutex_lock(&reporter->lock);
    reporter->stats.collections++;
    reporter->stats.live_objects = tally->live_objects;
    reporter->stats.live_bytes = tally->live_bytes;
    reporter->stats.fragmented_bytes = tally->fragmented_bytes;
    reporter->stats.freed_objects += tally->freed_objects;
    pthread_mutex_unlock(&reporter->lock);
}

static void log_collection(const struct wisp__reporter *reporter)
{
    const wisp_phase_event *event = &reporter->event;
    char concurrent[WISP__LINE_BYTES / 2] = "";
    if (event->pauses > 1)
        (void)snprintf(concurrent, sizeof concurrent,
                       "; %" PRIu64 " pauses, the longest " MS_FORMAT ", concurrent " MS_FORMAT
                       ", %" PRIu64 " unguarded objects%s%.60s",
                       event->pauses, MS_ARGS(event->longest_pause_ns),
                       MS_ARGS(event->concurrent_ns), event->unguarded_objects,
                       event->unguarded_type ? ", chiefly " : "",
                       event->unguarded_type ? event->unguarded_type : "");
    wisp__log(reporter->world->log,
              "collection %" PRIu64 " (%s): stop " MS_FORMAT ", mark " MS_FORMAT
              ", sweep " MS_FORMAT ", %" PRIu64 " -> %" PRIu64 " bytes%s",
              event->collection, event->cause, MS_ARGS(event->stop_ns), MS_ARGS(event->mark_ns),
              MS_ARGS(event->sweep_ns), event->bytes_before, event->bytes_after, concurrent);
}

bool wisp__report_line(struct wisp__reporter *reporter, const char *line)
{
    if (!reporter->world->log->write) {
        wisp__log(NULL, "%s", line);
        return true;
    }
    char *held = wisp__vector_push(&reporter->held_lines, WISP__LINE_BYTES);
    if (held)
        (void)snprintf(held, WISP__LINE_BYTES, "%s", line);
    return held != NULL;
}

static void log_held_lines(struct wisp__reporter *reporter)
{
    const char *lines = reporter->held_lines.items;
    for (size_t i = 0; i < reporter->held_lines.count; i++)
        wisp__log(reporter->world->log, "%s", lines + i * WISP__LINE_BYTES);
    reporter->held_lines.count = 0;
}

void wisp__report_done(struct wisp__reporter *reporter)
{
    PROBE(done, reporter->world->heap, reporter->event.collection, reporter->event.bytes_after);
    log_held_lines(reporter);
    call_on_phase(reporter, WISP_PHASE_DONE);
    if (reporter->config->log)
        log_collection(reporter);
    if (*reporter->advice)
        wisp__log(
            reporter->world->log,
            "marking with the world stopped, since too many live objects are unguarded or have "
            "a trace hook; guard these types: %s",
            reporter->advice);
    *reporter->advice = '\0';
    wisp__timeline_flush(reporter->world->timeline);
}

bool wisp__report_slowed(struct wisp__reporter *reporter, enum wisp__slowing why, uint64_t ns)
{
    atomic_fetch_add_explicit(&reporter->slowed_ns[why], ns, memory_order_relaxed);
    uint64_t now = wisp__now();
    uint64_t noted_at =
        atomic_load_explicit(&reporter->slowing_noted_at[why], memory_order_relaxed);
    if (noted_at != 0 && now < noted_at + LOG_SLOWING_AGAIN_AFTER_NS)
        return false;
    atomic_store_explicit(&reporter->slowing_noted_at[why], now, memory_order_relaxed);
    atomic_fetch_or_explicit(&reporter->slowings_to_log, 1U << why, memory_order_relaxed);
    return true;
}

void wisp__report_slowings(struct wisp__reporter *reporter)
{
    unsigned bits = atomic_exchange_explicit(&reporter->slowings_to_log, 0, memory_order_relaxed);
    for (unsigned why = 0; why < WISP__SLOWINGS; why++)
        if (bits >> why & 1)
            wisp__log(reporter->world->log, "slowing allocation: %s", slowing_texts[why]);
}

wisp_stats wisp__reporter_stats(struct wisp__reporter *reporter)
{
    pthread_mutex_lock(&reporter->lock);
    wisp_stats stats = reporter->stats;
    pthread_mutex_unlock(&reporter->lock);
    stats.slowed_by_late_thread_ns = atomic_load(&reporter->slowed_ns[WISP__SLOWED_BY_LATE_THREAD]);
    stats.slowed_by_limit_ns = atomic_load(&reporter->slowed_ns[WISP__SLOWED_BY_LIMIT]);
    stats.slowed_by_finalizers_ns = atomic_load(&reporter->slowed_ns[WISP__SLOWED_BY_FINALIZERS]);
    stats.slowed_by_marking_ns = atomic_load(&reporter->slowed_ns[WISP__SLOWED_BY_MARKING]);
    return stats;
}

int wisp__fail_postponed(struct wisp__reporter *reporter)
{
    pthread_mutex_lock(&reporter->lock);
    wisp__fail(EAGAIN, "thread \"%s\" is postponing collection", reporter->late_thread);
    pthread_mutex_unlock(&reporter->lock);
    return EAGAIN;
}
