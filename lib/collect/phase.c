#include "collect/phase.h"

#include <errno.h>
#include <inttypes.h>

#include "world/timeline.h"

#ifdef HAVE_SYS_SDT_H
#include <sys/sdt.h>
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

static void announce(struct wisp__collector *collector, wisp_phase phase)
{
    const wisp_config *config = collector->config;
    collector->progress.phase = phase;
    if (!config->on_phase)
        return;
    int saved = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const char *outer = wisp__hook_begin("the phase callback");
    config->on_phase(&collector->progress, config->phase_arg);
    wisp__hook_end(outer);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved;
}

/* Gives the length of the phase that ends now. `span` names it if it ran on this thread. */
static uint64_t end_phase(struct wisp__collector *collector, const char *span)
{
    const wisp_phase_event *event = &collector->progress;
    uint64_t start = event->start_ns + event->stop_ns + event->mark_ns;
    uint64_t now = wisp__now();
    if (span && collector->world->timeline)
        wisp__timeline_record(collector->world->timeline, span, start, now);
    return now - start;
}

void wisp__phase_stop(struct wisp__collector *collector, enum wisp__cause cause)
{
    wisp_phase_event *event = &collector->progress;
    *event = (wisp_phase_event){.cause = cause_names[cause],
                                .collection = atomic_load(&collector->started) + 1,
                                .start_ns = wisp__now()};
    PROBE(stop, collector->world->heap, event->collection, event->cause);
    announce(collector, WISP_PHASE_STOP);
}

void wisp__phase_postponed(struct wisp__collector *collector)
{
    wisp_phase_event *event = &collector->progress;
    const char *late_thread = collector->late_thread;
    event->stop_ns = end_phase(collector, "postponed");
    PROBE(postponed, collector->world->heap, event->collection, late_thread);
    (void)late_thread;
    announce(collector, WISP_PHASE_POSTPONED);
    wisp__timeline_flush(collector->world->timeline);
}

void wisp__phase_mark(struct wisp__collector *collector)
{
    wisp_phase_event *event = &collector->progress;
    event->stop_ns = end_phase(collector, "stop");
    PROBE(mark, collector->world->heap, event->collection, event->stop_ns);
    announce(collector, WISP_PHASE_MARK);
}

void wisp__phase_sweep(struct wisp__collector *collector)
{
    wisp_phase_event *event = &collector->progress;
    event->mark_ns = end_phase(collector, "mark");
    PROBE(sweep, collector->world->heap, event->collection, event->mark_ns);
    announce(collector, WISP_PHASE_SWEEP);
}

void wisp__phase_done(struct wisp__collector *collector, const struct wisp__sweep_tally *tally)
{
    wisp_phase_event *event = &collector->progress;
    event->sweep_ns = end_phase(collector, NULL);
    event->bytes_after = tally->live_bytes + tally->doomed_bytes;
    event->bytes_before = event->bytes_after + tally->freed_bytes;
    PROBE(done, collector->world->heap, event->collection, event->bytes_after);
    announce(collector, WISP_PHASE_DONE);
    if (collector->config->log)
        wisp__log(collector->world->log,
                  "collection %" PRIu64 " (%s): stop " MS_FORMAT ", mark " MS_FORMAT
                  ", sweep " MS_FORMAT ", %" PRIu64 " -> %" PRIu64 " bytes",
                  event->collection, event->cause, MS_ARGS(event->stop_ns), MS_ARGS(event->mark_ns),
                  MS_ARGS(event->sweep_ns), event->bytes_before, event->bytes_after);
    wisp__timeline_flush(collector->world->timeline);
}
