#include "collect/mark.h"

#include "heap/marks.h"
#include "heap/pages.h"
#include "heap/serial.h"
#include "world/scan.h"

static void mark_granule(size_t granule, void *marker)
{
    wisp__marker_visit_granule(marker, granule);
}

static void mark_root(const wisp_root *root, void *obj, void *marker)
{
    (void)root;
    wisp__marker_visit(marker, obj);
}

void wisp__each_pending_finalizer(const struct wisp__space *space, void (*visit)(size_t, void *),
                                  void *arg)
{
    for (size_t index = wisp__next_finalizable_page(space, 0); index != WISP__NO_PAGE;
         index = wisp__next_finalizable_page(space, index + 1)) {
        const struct wisp__page *page = &space->pages[index];
        for (size_t slot = 0; atomic_load(&page->pending_finalizers) && slot < page->slot_count;
             slot++)
            if (wisp__mark(space, wisp__slot_granule(space, page, slot)) & WISP__MARK_PENDING)
                visit(wisp__slot_granule(space, page, slot), arg);
    }
}

static void mark_roots(struct wisp__world *world, struct wisp__marker *lead)
{
    for (wisp_thread *t = world->threads; t; t = t->next) {
        wisp__scan_locals(t, mark_granule, lead);
        t->root_cursor = (struct wisp__root_cursor){0};
    }
    wisp__roots_visit_and_tidy(&world->roots, mark_root, lead);
    pthread_mutex_lock(&world->sources.lock);
    for (const wisp_root_source *source = world->sources.first; source; source = source->next)
        wisp__source_trace(source, &lead->tracer);
    pthread_mutex_unlock(&world->sources.lock);
    wisp__each_pending_finalizer(world->space, mark_granule, lead);
}

/* Scans every marked object on the pages where a full stack dropped some. */
static void rescan(struct wisp__team *team)
{
    struct wisp__space *space = team->space;
    for (struct wisp__page *page = space->pages; page < space->pages + wisp__page_count(space);
         page++) {
        /* Acquire pairs with the release in spill(): helpers may be marking meanwhile. */
        if (!atomic_exchange_explicit(&page->needs_rescan, false, memory_order_acquire))
            continue;
        for (size_t slot = 0; slot < page->slot_count; slot++) {
            size_t granule = wisp__slot_granule(space, page, slot);
            if (wisp__mark(space, granule) & space->colour) {
                /* What was dropped may have been the wake-up of its ephemerons. */
                wisp__marker_push(team->lead, wisp__task(granule, WISP__TASK_WAKE_EPHEMERONS));
                wisp__marker_drain(team->lead);
            }
        }
    }
}

static void mark_to_fixpoint(struct wisp__team *team)
{
    for (;;) {
        wisp__team_drain(team);
        if (atomic_exchange_explicit(&team->overflowed, false, memory_order_relaxed))
            rescan(team);
        else if (!wisp__ephemerons_index(&team->ephemerons, team->lead))
            return;
    }
}

static void doom_finalizable(struct wisp__space *space, struct wisp__marker *lead)
{
    uint8_t unreached = space->colour ^ WISP__MARK_COLOURS;
    for (size_t index = wisp__next_finalizable_page(space, 0); index != WISP__NO_PAGE;
         index = wisp__next_finalizable_page(space, index + 1)) {
        const struct wisp__page *page = &space->pages[index];
        bool has_finalize = page->pool->layout->has_finalize;
        for (size_t slot = 0; slot < page->slot_count; slot++) {
            size_t granule = wisp__slot_granule(space, page, slot);
            /* A killed object has been disposed, and may need nothing more. */
            if ((wisp__mark(space, granule) & (unreached | WISP__MARK_FINALIZED)) == unreached &&
                (has_finalize || !wisp__is_killed(space, granule)))
                wisp__marker_visit_granule(lead, granule);
        }
    }
}

void wisp__mark_heap(struct wisp__collector *collector)
{
    struct wisp__space *space = collector->space;
    struct wisp__team *team = &collector->team;
    space->colour ^= WISP__MARK_COLOURS;
    wisp__team_begin(team);

    team->paint = space->colour;
    wisp__marker_begin(team->lead, team->paint);
    mark_roots(collector->world, team->lead);
    mark_to_fixpoint(team);

    team->paint = space->colour | WISP__MARK_DOOMED;
    wisp__marker_begin(team->lead, team->paint);
    doom_finalizable(space, team->lead);
    mark_to_fixpoint(team);

    wisp__team_end(team);
}
