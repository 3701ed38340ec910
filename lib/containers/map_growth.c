/* The growth protocol: invariant 4 of map_layout.h. All allocation happens with no lock held, and
 * one step copies at most one segment, or the directory. */
#include "containers/map_growth.h"

#include <errno.h>

#include "base/report.h"
#include "base/testing.h"

enum {
    MAX_DEPTH = 30
};

typedef wisp__map_segment wisp__map_weak_segment;
typedef wisp__map_slot wisp__map_weak_slot;

WISP_STATIC_TYPE(wisp__map_slot, WISP_FIELDS(WISP_VALUE(wisp__map_slot, word),
                                             WISP_REF_ANY(wisp__map_slot, traced)));
/* An integer key may be an address, which verify=1 would take for a forgotten field. */
WISP_STATIC_TYPE(wisp__map_weak_slot, WISP_FIELDS(WISP_VALUE(wisp__map_slot, word)));
WISP_STATIC_TYPE(wisp__map_segment,
                 WISP_FIELDS(WISP_REF_ANY(wisp__map_segment, lower),
                             WISP_REF_ANY(wisp__map_segment, upper),
                             WISP_FLEX_STRUCTS(wisp__map_segment, slots, wisp__map_slot)),
                 .guarded = true);
WISP_STATIC_TYPE(wisp__map_weak_segment,
                 WISP_FIELDS(WISP_REF_ANY(wisp__map_segment, lower),
                             WISP_REF_ANY(wisp__map_segment, upper),
                             WISP_FLEX_STRUCTS(wisp__map_segment, slots, wisp__map_weak_slot)),
                 .guarded = true);
WISP_STATIC_TYPE(wisp__map_directory, WISP_FIELDS(WISP_FLEX_REFS_ANY(wisp__map_directory, entries)),
                 .guarded = true);
WISP_STATIC_TYPE(wisp__map_table,
                 WISP_FIELDS(WISP_REF(wisp__map_table, directory, wisp__map_directory),
                             WISP_REF(wisp__map_table, map, wisp_map)),
                 .guarded = true);

static int new_segment(wisp_thread *t, const wisp_map *map, size_t bytes, uint32_t depth,
                       wisp__map_view *view)
{
    const wisp_type *type = wisp__map_traces_payloads(map) ? WISP_TYPEOF(wisp__map_segment)
                                                           : WISP_TYPEOF(wisp__map_weak_segment);
    wisp__map_segment *segment = wisp_new(t, type, wisp__map_capacity_of(bytes));
    if (!segment)
        return ENOMEM;
    segment->capacity = (uint16_t)wisp__map_capacity_of(bytes);
    segment->depth = (uint16_t)depth;
    *view = wisp__map_view_from_header(segment);
    return 0;
}

static wisp__map_directory *new_directory(wisp_thread *t, uint32_t depth)
{
    wisp__map_directory *directory = WISP_NEW_FLEX(t, wisp__map_directory, (size_t)1 << depth);
    if (directory) {
        directory->depth = depth;
        directory->length = 1U << depth;
    }
    return directory;
}

int wisp__map_add_table(wisp_thread *t, wisp_map *map)
{
    wisp__map_table *table = WISP_NEW(t, wisp__map_table);
    wisp__map_directory *directory = table ? new_directory(t, 0) : NULL;
    wisp__map_view view;
    if (!directory || new_segment(t, map, WISP__MAP_MIN_SEGMENT_BYTES, 0, &view))
        return ENOMEM;
    WISP_STORE(t, directory->entries[0], wisp__map_pack(view, 0));
    WISP_STORE(t, table->directory, directory);
    WISP_STORE(t, table->map, map);
    atomic_init(&table->needs_purger, wisp__map_entries_can_die(map));
    wisp__map_table *none = NULL;
    WISP_CAS(t, map->table, &none, table);
    return 0;
}

void wisp__map_drop_table(wisp_thread *t, wisp__map_table *table)
{
    wisp_map *map = table->map;
    WISP_CAS(t, map->table, &table, NULL);
}

bool wisp__map_drop_if_empty(wisp_thread *t, wisp__map_table *table)
{
    size_t count = atomic_load(&table->count);
    wisp__map_view first = wisp__map_view_of(table, 0);
    if (count != 0 || (first.depth == 0 && wisp__map_is_small(first)))
        return false;
    wisp__step("map.found_empty");
    if (!atomic_compare_exchange_strong(&table->count, &count, WISP__MAP_CLOSED))
        return false;
    wisp__step("map.closed");
    wisp__map_drop_table(t, table);
    return true;
}

/* Makes the directory deep enough for segments of `depth`, which is at most one more. */
static int deepen_directory(wisp_thread *t, wisp__map_table *table, uint32_t depth)
{
    const wisp__map_directory *old = WISP_LOAD(table->directory);
    if (old->depth >= depth)
        return 0;
    if (depth > MAX_DEPTH)
        return wisp__fail(ENOMEM, "the map has reached its greatest size");
    wisp__map_directory *doubled = new_directory(t, depth);
    if (!doubled)
        return ENOMEM;
    wisp__object_lock_acquire(&table->lock);
    if (table->directory == old) {
        for (uint32_t i = 0; i < doubled->length; i++)
            WISP_STORE(t, doubled->entries[i],
                       wisp__map_pack(wisp__map_unpack(old->entries[i / 2], old->depth), depth));
        wisp__step("map.directory_copied");
        WISP_STORE(t, table->directory, doubled);
    }
    wisp__object_lock_release(&table->lock);
    return 0;
}

/* Points at its successors each entry that still names a retired segment. Others are left alone:
 * a successor may have been replaced by now. */
static void publish(wisp_thread *t, wisp__map_table *table, wisp__map_view retired, uint64_t hash)
{
    wisp__object_lock_acquire(&table->lock);
    wisp__map_directory *directory = table->directory;
    size_t span = (size_t)1 << (directory->depth - retired.depth);
    void *const *entries = &directory->entries[wisp__map_prefix(hash, retired.depth) * span];
    for (size_t i = 0; i < span; i++) {
        if (entries[i] != wisp__map_pack(retired, directory->depth))
            continue;
        wisp__map_segment *next = i < span / 2 ? retired.segment->lower : retired.segment->upper;
        WISP__CHECK(next && next != retired.segment);
        WISP_STORE(t, entries[i],
                   wisp__map_pack(wisp__map_view_from_header(next), directory->depth));
        wisp__step("map.entry_published");
    }
    wisp__object_lock_release(&table->lock);
}

wisp__map_view wisp__map_lock_segment(wisp_thread *t, wisp__map_table *table, uint64_t hash)
{
    for (;;) {
        wisp__map_view view = wisp__map_view_of(table, hash);
        /* Overlaps the miss on the slot with the one on the lock. */
        const wisp__map_slot *home = &view.segment->slots[wisp__map_home(view, hash)];
        __builtin_prefetch(home, 1);
        wisp__map_prefetch_run(home);
        wisp__step("map.segment_chosen");
        wisp__object_lock_acquire(&view.segment->lock);
        if (!view.segment->lower)
            return view;
        wisp__object_lock_release(&view.segment->lock);
        publish(t, table, view, hash);
    }
}

/* Sizes a replacement to be at most five eighths full, or else splits the segment. */
static int new_successors(wisp_thread *t, wisp__map_table *table, wisp__map_view old,
                          uint32_t entries, wisp__map_view halves[2])
{
    for (size_t bytes = WISP__MAP_MIN_SEGMENT_BYTES; bytes <= WISP__MAP_MAX_SEGMENT_BYTES;
         bytes *= 2) {
        if (entries >= wisp__map_capacity_of(bytes) * 5 / 8)
            continue;
        if (new_segment(t, table->map, bytes, old.depth, &halves[0]))
            return ENOMEM;
        halves[1] = halves[0];
        return 0;
    }
    if (deepen_directory(t, table, old.depth + 1) ||
        new_segment(t, table->map, WISP__MAP_MAX_SEGMENT_BYTES, old.depth + 1, &halves[0]))
        return ENOMEM;
    return new_segment(t, table->map, WISP__MAP_MAX_SEGMENT_BYTES, old.depth + 1, &halves[1]);
}

int wisp__map_rebuild(wisp_thread *t, wisp__map_table *table, wisp__map_view view, uint64_t hash)
{
    wisp__map_segment *old = view.segment;
    WISP__CHECK(wisp__map_is_writable(view));
    if (wisp__map_entries_can_die(table->map))
        wisp__map_vacate_dead(t, table, view);
    uint32_t entries = wisp__map_tally(&old->occupied);
    wisp__object_lock_release(&old->lock);

    wisp__map_view halves[2];
    if (new_successors(t, table, view, entries, halves))
        return ENOMEM;
    wisp__step("map.successors_made");

    wisp__object_lock_acquire(&old->lock);
    bool still_fits = halves[0].capacity >= view.capacity ||
                      wisp__map_tally(&old->occupied) <= wisp__map_most_used(halves[0].capacity);
    if (!old->lower && still_fits) {
        wisp__map_copy(t, table->map, view, halves);
        WISP_STORE(t, old->upper, halves[1].segment);
        wisp__step("map.copied");
        WISP_STORE(t, old->lower, halves[0].segment);
        wisp__step("map.retired");
        publish(t, table, view, hash);
        /* No entry names `old` now, so no other thread's publish will read these. */
        WISP_STORE(t, old->lower, old);
        WISP_STORE(t, old->upper, old);
    }
    wisp__object_lock_release(&old->lock);
    return 0;
}
