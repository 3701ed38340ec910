#include "collect/mark.h"

#include "base/check.h"
#include "base/offheap.h"
#include "base/testing.h"
#include "collect/ephemeron_pages.h"
#include "collect/root_set.h"
#include "heap/finalizable.h"
#include "heap/serial.h"
#include "world/stop.h"

/* In objects. */
enum {
    SLICE = 8192,
    PAUSE_BUDGET = 512,
    FEW_UNGUARDED = 4096,
    WEIGHT_OF_A_STOP = 1024,
    MOST_PAUSE_WEIGHT = 4 << 20
};

/* Of futile pauses: after the first the budget grows, and after the second the mark is whole. */
enum {
    PATIENT_PAUSES = 3,
    MOST_FUTILE_PAUSES = 8
};

#define ROOTS_OF_EACH_PAUSE (1U << WISP__ROOT_SOURCE | 1U << WISP__ROOT_LOCALS)
#define ROOTS_READ_ONCE (WISP__ALL_ROOTS & ~ROOTS_OF_EACH_PAUSE)

static void mark_granule(size_t granule, void *marker)
{
    wisp__marker_visit_granule(marker, granule);
}

static struct wisp__root_work visit_roots(const struct wisp__marking *marking, unsigned kinds)
{
    struct wisp__marker *lead = marking->team->lead;
    struct wisp__root_set_visitor visitor = {
        .tracer = &lead->tracer, .found = mark_granule, .arg = lead};
    return wisp__root_set_visit(marking->world, kinds, &visitor);
}

static void mark_handle(const wisp_root *root, void *obj, void *marker)
{
    (void)root;
    wisp__marker_visit(marker, obj);
}

static void read_stacks_and_sources(struct wisp__marking *marking)
{
    wisp__roots_visit_changed(&marking->world->roots, mark_handle, marking->team->lead);
    struct wisp__root_work work = visit_roots(marking, ROOTS_OF_EACH_PAUSE);
    /* Every concurrent mark reads them twice. Any further pauses may not recur. */
    size_t readings = wisp__min(marking->pauses, 2);
    marking->costs.threads = readings * work.threads;
    marking->costs.stack_bytes = readings * work.stack_bytes;
    marking->costs.source_pointers = readings * work.source_pointers;
    wisp__step("mark.roots_read");
}

static void read_handles(struct wisp__marking *marking)
{
    visit_roots(marking, ROOTS_READ_ONCE);
    if (!marking->has_read_handles)
        marking->costs.handle_bytes = wisp__roots_tidy(&marking->world->roots);
    marking->has_read_handles = true;
    wisp__step("mark.handles_read");
}

/* Moves one of the threads' buffers to the lead. False if there is none. */
static bool take_grey(struct wisp__marking *marking)
{
    if (!marking->greys && atomic_load(&marking->world->greys))
        marking->greys = atomic_exchange(&marking->world->greys, NULL);
    struct wisp__grey *grey = marking->greys;
    if (!grey)
        return false;
    marking->greys = grey->next;
    /* Stray bits in a barrier can mark a slot that a pause then revokes, before it holds an object.
     */
    const struct wisp__space *space = marking->team->space;
    for (size_t i = 0; i < grey->count; i++)
        if (wisp__mark(space, wisp__item_granule(space, grey->items[i])) != WISP__MARK_FREE)
            wisp__marker_push(marking->team->lead, grey->items[i]);
    wisp__free(grey);
    return true;
}

/* The lead works until it finds nothing more, which gives true, or `*budget` is used up. */
static bool work(struct wisp__marking *marking, size_t *budget)
{
    do {
        if (!wisp__team_work(marking->team, budget))
            return false;
    } while (take_grey(marking));
    return true;
}

/* Scans every marked object on the pages where some were dropped, or on all of them. */
static void rescan(struct wisp__team *team, bool all)
{
    struct wisp__space *space = team->space;
    WISP__CHECK(wisp__is_stopped(space));
    for (struct wisp__page *page = space->pages; page < space->pages + wisp__page_count(space);
         page++) {
        /* Acquire pairs with the release in wisp__leave_for_rescan: helpers may be marking. */
        bool is_flagged =
            atomic_exchange_explicit(&page->needs_rescan, false, memory_order_acquire);
        if (!page->pool || !(is_flagged || all))
            continue;
        WISP__EACH_MARK_WITH (space, page, space->marked_colour, granule) {
            /* What was dropped may have been the wake-up of its ephemerons. */
            wisp__marker_push(team->lead, wisp__task(granule, WISP__TASK_WAKE_EPHEMERONS));
            wisp__marker_drain(team->lead, SIZE_MAX);
        }
    }
}

static size_t unguarded_at(const struct wisp__team *team, size_t index)
{
    return ((const uint32_t *)team->unguarded.items)[index];
}

/* After begin_whole_stage: brings the stage to its end, and closes the team again. */
static void finish_stage(struct wisp__marking *marking)
{
    struct wisp__team *team = marking->team;
    struct wisp__space *space = team->space;
    for (; marking->unguarded_read < team->unguarded.count; marking->unguarded_read++) {
        size_t granule = unguarded_at(team, marking->unguarded_read);
        if (wisp__mark(space, granule) & space->marked_colour)
            wisp__marker_push(team->lead, (uintptr_t)wisp__address_of(space, granule));
    }
    while (take_grey(marking))
        continue;
    if (marking->has_lost_work)
        rescan(team, true);
    marking->has_lost_work = false;
    for (;;) {
        wisp__team_drain(team);
        if (atomic_exchange(&space->needs_rescan, false))
            rescan(team, false);
        else if (!wisp__pairs_take_up(team) &&
                 !wisp__ephemerons_resume(&team->ephemerons, team->lead))
            break;
    }
    wisp__team_close(team);
}

static unsigned paint_of_stage(const struct wisp__marking *marking)
{
    return marking->team->space->marked_colour |
           (marking->stage == WISP__STAGE_TRACING ? 0 : WISP__MARK_DOOMED);
}

static void defer_to_pauses(struct wisp__marking *marking)
{
    wisp__team_set_mode(marking->team, paint_of_stage(marking),
                        marking->stage == WISP__STAGE_TRACING ? WISP__DEFER_UNGUARDED
                                                              : WISP__DEFER_HOOKED);
}

/* From here to finish_stage, every marker reads whatever it finds. */
static void begin_whole_stage(struct wisp__marking *marking)
{
    wisp__team_set_mode(marking->team, paint_of_stage(marking), WISP__DEFER_NOTHING);
    wisp__team_open(marking->team);
}

/* When so much has to be read in each pause, one pause with every marker is no longer. */
static bool has_too_many_unguarded(const struct wisp__marking *marking)
{
    return marking->blame.weight > FEW_UNGUARDED + marking->guarded_weight / 4;
}

/* Reads the unguarded objects, however many, and other objects within a budget. Whether the tracing
 * is then complete. */
static bool trace_briefly(struct wisp__marking *marking)
{
    struct wisp__team *team = marking->team;
    size_t budget = (size_t)PAUSE_BUDGET << 2 * wisp__less(marking->futile_pauses, PATIENT_PAUSES);
    for (;;) {
        while (marking->unguarded_read < team->unguarded.count) {
            if (has_too_many_unguarded(marking)) {
                marking->is_whole = marking->has_too_many_unguarded = true;
                return false;
            }
            wisp__scan_unguarded(team->lead, unguarded_at(team, marking->unguarded_read++),
                                 &marking->blame);
        }
        if (!work(marking, &budget))
            return false;
        if (marking->unguarded_read == team->unguarded.count &&
            !wisp__ephemerons_index(&team->ephemerons, team->lead, false))
            return true;
    }
}

/* Whether the tracing is over. */
static bool trace_in_pause(struct wisp__marking *marking)
{
    struct wisp__team *team = marking->team;
    bool has_news = marking->unguarded_read < team->unguarded.count;
    marking->unguarded_read = 0;
    marking->blame = (struct wisp__blame){0};
    marking->is_whole |= marking->has_lost_work || marking->futile_pauses >= MOST_FUTILE_PAUSES ||
                         marking->pause_weight > MOST_PAUSE_WEIGHT + marking->guarded_weight;
    /* A child pauses with work still queued. Stray bits may have put a slot there that is now
     * revoked, and holds a dead object's bytes. The rescan finds all the real objects. */
    if (marking->has_lost_work)
        wisp__team_drop_work(team);
    wisp__world_take_greys(marking->world);
    wisp__ephemerons_forget_reported(&team->lead->ephemerons);
    if (marking->is_whole) {
        begin_whole_stage(marking);
        read_stacks_and_sources(marking);
    } else {
        defer_to_pauses(marking);
        read_stacks_and_sources(marking);
        bool is_complete = marking->has_read_handles && trace_briefly(marking);
        /* Pages are scanned again only in a whole mark. */
        marking->is_whole |= atomic_load(&team->space->needs_rescan);
        if (!marking->is_whole) {
            marking->futile_pauses += marking->has_read_handles && !has_news;
            marking->pause_weight += WEIGHT_OF_A_STOP + marking->blame.weight;
            return is_complete;
        }
        begin_whole_stage(marking);
    }
    if (!marking->has_read_handles || marking->has_lost_work)
        read_handles(marking);
    finish_stage(marking);
    return true;
}

static void end_tracing(struct wisp__marking *marking)
{
    struct wisp__space *space = marking->team->space;
    wisp__colours_end_mark(space);
    wisp__world_set_barrier(marking->world);
    wisp__world_close_weak_gets(marking->world);
    wisp__pools_empty(space);
    marking->stage = WISP__STAGE_DOOMING;
    marking->team->unguarded.count = marking->unguarded_read = 0;
    wisp__step("mark.traced");
}

static void find_finalizable(struct wisp__marking *marking)
{
    struct wisp__space *space = marking->team->space;
    if (marking->has_found_finalizable)
        return;
    marking->has_found_finalizable = true;
    WISP__EACH_FINALIZABLE_PAGE (space, page) {
        bool has_finalize = page->pool->layout->has_finalize;
        WISP__EACH_MARK_WITH (space, page, wisp__other_colour(space->marked_colour), granule) {
            /* A killed object has been disposed, and may need nothing more. */
            if (!(wisp__mark(space, granule) & WISP__MARK_FINALIZED) &&
                (has_finalize || !wisp__is_killed(space, granule)))
                wisp__marker_visit_granule(marking->team->lead, granule);
        }
    }
}

/* Doomed objects do not change, so each hook runs once, and a pause may stop at any of them. */
static void run_doomed_hooks(struct wisp__marking *marking)
{
    struct wisp__team *team = marking->team;
    struct wisp__blame blame = {0};
    for (size_t budget = PAUSE_BUDGET;
         marking->unguarded_read < team->unguarded.count && blame.weight < FEW_UNGUARDED;) {
        wisp__scan_unguarded(team->lead, unguarded_at(team, marking->unguarded_read++), &blame);
        if (marking->unguarded_read == team->unguarded.count)
            work(marking, &budget);
    }
}

static void end_mark(struct wisp__marking *marking)
{
    wisp__team_end(marking->team);
    marking->stage = WISP__STAGE_DONE;
}

static void doom_in_pause(struct wisp__marking *marking)
{
    struct wisp__team *team = marking->team;
    if (!marking->is_whole) {
        defer_to_pauses(marking);
        run_doomed_hooks(marking);
        /* A hook's own table can be written only now, and the program may read its keys as soon as
         * it resumes. Whether a key is freed depends on the rest of the dooming, so that cannot
         * wait. */
        if (!atomic_load(&team->space->needs_rescan) &&
            !wisp__ephemerons_has_dead_reported(&team->lead->ephemerons, team->space))
            return;
    }
    begin_whole_stage(marking);
    find_finalizable(marking);
    finish_stage(marking);
    wisp__team_clear_reported(team);
    if (marking->is_whole)
        end_mark(marking);
    else
        defer_to_pauses(marking);
}

void wisp__mark_begin(struct wisp__marking *marking, struct wisp__world *world,
                      struct wisp__team *team, bool is_whole)
{
    *marking = (struct wisp__marking){.world = world, .team = team, .is_whole = is_whole};
    wisp__colours_begin_mark(world->space);
    wisp__world_recall_root_blocks(world);
    if (is_whole)
        wisp__pairs_put_off(team);
    else
        wisp__world_set_barrier(world);
    wisp__team_begin(team);
}

void wisp__mark_in_pause(struct wisp__marking *marking)
{
    WISP__CHECK(wisp__is_stopped(marking->team->space) && marking->stage != WISP__STAGE_DONE);
    marking->pauses++;
    if (marking->stage == WISP__STAGE_TRACING && trace_in_pause(marking))
        end_tracing(marking);
    if (marking->stage == WISP__STAGE_DOOMING)
        doom_in_pause(marking);
}

/* With the team closed, so that the lead alone has all the work that is left. */
static enum wisp__mark_need settle(struct wisp__marking *marking)
{
    struct wisp__team *team = marking->team;
    size_t budget = 1;
    if (!work(marking, &budget) || wisp__ephemerons_index(&team->ephemerons, team->lead, true))
        return WISP__NEEDS_MORE_WORK;
    if (marking->stage == WISP__STAGE_TRACING || marking->unguarded_read < team->unguarded.count ||
        atomic_load(&team->space->needs_rescan))
        return WISP__NEEDS_PAUSE;
    end_mark(marking);
    return WISP__NEEDS_NOTHING;
}

enum wisp__mark_need wisp__mark_beside(struct wisp__marking *marking)
{
    struct wisp__team *team = marking->team;
    WISP__CHECK(!wisp__is_stopped(team->space) && marking->stage != WISP__STAGE_DONE);
    /* A lost thread may have left a marked object unqueued. Only a rescan finds that. */
    if (marking->has_lost_work)
        return WISP__NEEDS_PAUSE;
    wisp__marker_begin(team->lead);
    if (!marking->has_read_handles) {
        read_handles(marking);
        marking->guarded_weight =
            wisp__guarded_weight(team->space) + marking->costs.handle_bytes / sizeof(wisp_root);
    }
    if (marking->stage == WISP__STAGE_DOOMING)
        find_finalizable(marking);
    size_t budget = SLICE;
    bool ran_out = work(marking, &budget);
    wisp__step(ran_out ? "mark.ran_out" : "mark.sliced");
    if (!ran_out)
        return WISP__NEEDS_MORE_WORK;
    wisp__team_close(team);
    enum wisp__mark_need need = settle(marking);
    wisp__team_open(team);
    return need;
}

void wisp__mark_abandon(struct wisp__marking *marking)
{
    if (!marking->team || marking->stage == WISP__STAGE_DONE)
        return;
    wisp__team_close(marking->team);
    wisp__team_end(marking->team);
    wisp__greys_free(marking->greys);
}
