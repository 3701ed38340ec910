#include "collect/mark.h"

#include "base/check.h"
#include "base/testing.h"
#include "collect/root_set.h"
#include "heap/finalizable.h"
#include "heap/serial.h"
#include "world/stop.h"

static void mark_granule(size_t granule, void *marker)
{
    wisp__marker_visit_granule(marker, granule);
}

static struct wisp__root_costs mark_roots(struct wisp__world *world, struct wisp__marker *lead)
{
    struct wisp__root_set_visitor visitor = {
        .tracer = &lead->tracer, .found = mark_granule, .arg = lead};
    wisp__world_recall_root_blocks(world);
    struct wisp__root_work work = wisp__root_set_visit(world, WISP__ALL_ROOTS, &visitor);
    wisp__step("mark.roots_read");
    return (struct wisp__root_costs){work.threads, work.stack_bytes, work.source_pointers,
                                     wisp__roots_tidy(&world->roots)};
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
            if (wisp__mark(space, granule) & space->marked_colour) {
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
    WISP__EACH_FINALIZABLE_PAGE (space, page) {
        bool has_finalize = page->pool->layout->has_finalize;
        WISP__EACH_MARK_WITH (space, page, wisp__other_colour(space->marked_colour), granule) {
            /* A killed object has been disposed, and may need nothing more. */
            if (!(wisp__mark(space, granule) & WISP__MARK_FINALIZED) &&
                (has_finalize || !wisp__is_killed(space, granule)))
                wisp__marker_visit_granule(lead, granule);
        }
    }
}

struct wisp__root_costs wisp__mark_heap(struct wisp__world *world, struct wisp__team *team)
{
    struct wisp__space *space = world->space;
    wisp__colours_begin_mark(space);
    wisp__team_begin(team);

    team->paint = space->marked_colour;
    wisp__marker_begin(team->lead, team->paint);
    struct wisp__root_costs costs = mark_roots(world, team->lead);
    mark_to_fixpoint(team);
    wisp__colours_end_mark(space);

    team->paint = space->marked_colour | WISP__MARK_DOOMED;
    wisp__marker_begin(team->lead, team->paint);
    doom_finalizable(space, team->lead);
    mark_to_fixpoint(team);

    wisp__team_end(team);
    return costs;
}
