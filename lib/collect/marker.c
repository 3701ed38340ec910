/* The marking loop, which has two gears.
 *
 * Where objects lie in memory much as they were built, it follows them one by one and prefetches
 * the memory around. Where they are scattered, it is a pipeline that does not branch on what it
 * loads: prefetch an object, later read its pointers and prefetch their marks, later test those.
 * That keeps many cache misses in flight. The loops work on addresses, as integers.
 * NOLINTBEGIN(performance-no-int-to-ptr) */
#include "collect/marker.h"

#include <string.h>

#include "base/offheap.h"
#include "collect/team.h"
#include "heap/marks.h"
#include "heap/pool.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    NEAR_MARK_BYTES = 256 * 1024, /* a target this near probably has its mark byte in cache */
    NEAR_OBJECT_BYTES = 4096,
    STREAM_AHEAD_BYTES = 2048,
    OBJECT_RING = 32,
    EDGE_RING = 32,
    FEW_EDGES = 4,
    PIPELINE_OBJECTS = 1024, /* between two drains of the rings */
    WORTH_A_MISS = 4,        /* objects in a streak */
    MOST_CREDIT = 64,
    GIFT_ITEMS = 256,
    RUN_OBJECTS = 256, /* scanned between two looks at the team */
    MOST_PLAIN_REFS = 63
};

ALWAYS_INLINE bool is_near(uintptr_t a, uintptr_t b, size_t distance)
{
    return a - b + distance <= 2 * distance;
}

/* Untagged and on the object's page, so of its layout. */
ALWAYS_INLINE bool is_neighbour(uintptr_t pointer, uintptr_t obj)
{
    return ((pointer ^ obj) & ~(WISP__PAGE_BYTES - WISP__GRANULE_BYTES)) == 0;
}

ALWAYS_INLINE uint8_t *mark_of(uintptr_t marks_by_address, uintptr_t pointer)
{
    return (uint8_t *)(marks_by_address + (pointer >> WISP__GRANULE_SHIFT));
}

ALWAYS_INLINE uintptr_t word_of(uintptr_t obj, size_t word)
{
    return wisp__read_field((const uintptr_t *)obj + word);
}

ALWAYS_INLINE size_t first_word(uint64_t words)
{
    return (unsigned)__builtin_ctzll(words);
}

/* The object's start, and its last reference unless that is in the first granule. */
ALWAYS_INLINE void prefetch_refs(uintptr_t obj, uint64_t words)
{
    __builtin_prefetch((const char *)obj);
    if (words > 3)
        __builtin_prefetch((const uintptr_t *)obj + (63 ^ __builtin_clzll(words << 1 | 2)) - 1);
}

void wisp__leave_for_rescan(struct wisp__space *space, uintptr_t item)
{
    /* Release pairs with the acquire in a rescan that is already running: if it takes the flag, it
     * sees the mark, and with an exchange other markers' too. */
    atomic_exchange_explicit(&wisp__page_of(space, wisp__item_granule(space, item))->needs_rescan,
                             true, memory_order_release);
    atomic_store(&space->needs_rescan, true);
}

static void give(struct wisp__team *team, const uintptr_t *items, size_t count)
{
    if (!wisp__team_give(team, items, count))
        for (size_t i = 0; i < count; i++)
            wisp__leave_for_rescan(team->space, items[i]);
}

/* Moves the oldest items to the team. */
static __attribute__((noinline)) uintptr_t *spill(struct wisp__marker *marker, uintptr_t *top)
{
    give(marker->team, marker->stack, WISP__BATCH_ITEMS);
    top -= WISP__BATCH_ITEMS;
    memmove(marker->stack, marker->stack + WISP__BATCH_ITEMS,
            (size_t)(top - marker->stack) * sizeof *top);
    return top;
}

/* Older items stand for far more work than newer ones, so a fair share is every other one. */
static void share(struct wisp__marker *marker)
{
    uintptr_t gift[GIFT_ITEMS];
    uintptr_t *stack = marker->stack;
    size_t queued = (size_t)(marker->top - stack);
    size_t count = wisp__min(queued / 2, GIFT_ITEMS);
    for (size_t i = 0; i < count; i++)
        gift[i] = stack[2 * i];
    if (count == 0 || !wisp__team_give(marker->team, gift, count))
        return;
    for (size_t i = 0; i < count; i++)
        stack[i] = stack[2 * i + 1];
    memmove(stack + count, stack + 2 * count, (queued - 2 * count) * sizeof *stack);
    marker->top -= count;
    marker->scanned_since_gift = 0;
}

ALWAYS_INLINE uintptr_t *with_headroom(struct wisp__marker *marker, uintptr_t *top)
{
    return WISP__LIKELY(top <= marker->stack + WISP__MARK_STACK_ITEMS - WISP__MARK_STACK_HEADROOM)
               ? top
               : spill(marker, top);
}

uintptr_t wisp__mark_for_stack(struct wisp__space *space, size_t offset, unsigned paint)
{
    size_t granule = offset >> WISP__GRANULE_SHIFT;
    /* Only an object's first granule has a mark, and the pointer may be to a later one. */
    if (wisp__mark(space, granule) == WISP__MARK_FREE &&
        (granule = wisp__space_object_at(space, offset)) == WISP__NO_GRANULE)
        return 0;
    /* A CAS, since the finalizer thread or the ephemerons' index may be changing a flag. Relaxed:
     * whoever scans the object gets it through a queue, which orders the rest. */
    uint8_t mark = wisp__mark(space, granule);
    do {
        if (mark == WISP__MARK_FREE || (mark & space->marked_colour))
            return 0;
    } while (!atomic_compare_exchange_weak_explicit(
        &space->marks[granule], &mark,
        (uint8_t)((mark & ~(unsigned)(WISP__MARK_COLOURS | WISP__MARK_AWAITED)) | paint),
        memory_order_relaxed, memory_order_relaxed));
    return mark & WISP__MARK_AWAITED ? wisp__task(granule, WISP__TASK_WAKE_EPHEMERONS)
                                     : (uintptr_t)wisp__address_of(space, granule);
}

/* For any mark, but needed only for one with flags, or FREE. Gives the new top. */
static __attribute__((noinline)) uintptr_t *mark_slowly(struct wisp__marker *marker, uintptr_t *top,
                                                        uintptr_t pointer)
{
    *top = wisp__mark_for_stack(marker->team->space, pointer - marker->base, marker->paint);
    return top + (*top != 0);
}

/* The part of a marker that a loop keeps in registers. `top` stands in for the marker's own. */
struct locals {
    struct wisp__marker *marker;
    uintptr_t marks;
    uintptr_t *top;
    uint8_t unmarked;
    uint8_t paint;
};

ALWAYS_INLINE struct locals locals_of(struct wisp__marker *marker, uintptr_t *top)
{
    return (struct locals){marker, marker->marks_by_address, top, marker->unmarked, marker->paint};
}

/* Does not branch on whether the target is marked. A marked object's byte is not written, so
 * markers can share its line. */
ALWAYS_INLINE void mark_edge(struct locals *locals, uintptr_t pointer)
{
    uint8_t *mark = mark_of(locals->marks, pointer);
    uint8_t found = __atomic_load_n(mark, __ATOMIC_RELAXED);
    if (WISP__UNLIKELY((uint8_t)(found - WISP__MARK_COLOUR_A) > 1)) {
        locals->top = mark_slowly(locals->marker, locals->top, pointer);
        return;
    }
    uintptr_t fresh = found == locals->unmarked;
    uintptr_t discard = (uintptr_t)locals->top; /* overwritten just below */
    __atomic_store_n((uint8_t *)(discard + (((uintptr_t)mark - discard) & -fresh)), locals->paint,
                     __ATOMIC_RELAXED);
    *locals->top = pointer & ~(WISP__GRANULE_BYTES - 1);
    locals->top += fresh;
}

static __attribute__((noinline)) uintptr_t *flush_edges(struct wisp__marker *marker, uintptr_t *top)
{
    struct locals locals = locals_of(marker, top);
    for (size_t i = 0, count = marker->edge_count; i < count; i++)
        mark_edge(&locals, marker->edges[i]);
    marker->edge_count = 0;
    return locals.top;
}

/* Follows any pointer. Leaves the stack as much headroom as it had, less one item. */
ALWAYS_INLINE uintptr_t *follow(struct wisp__marker *marker, uintptr_t *top, uintptr_t pointer,
                                uintptr_t near)
{
    if (pointer - marker->base >= marker->heap_bytes)
        return top;
    uint8_t *mark = mark_of(marker->marks_by_address, pointer);
    if (is_near(pointer, near, NEAR_MARK_BYTES)) {
        uint8_t found = __atomic_load_n(mark, __ATOMIC_RELAXED);
        if (found != marker->unmarked)
            return found == marker->paint ? top : mark_slowly(marker, top, pointer);
        __atomic_store_n(mark, marker->paint, __ATOMIC_RELAXED);
        *top = pointer & ~(WISP__GRANULE_BYTES - 1);
        return top + 1;
    }
    __builtin_prefetch(mark, 1);
    marker->edges[marker->edge_count++] = pointer;
    return marker->edge_count < WISP__EDGE_BUFFER ? top
                                                  : with_headroom(marker, flush_edges(marker, top));
}

static __attribute__((noinline)) uintptr_t *
follow_out_of_line(struct wisp__marker *marker, uintptr_t *top, uintptr_t pointer, uintptr_t near)
{
    return follow(marker, top, pointer, near);
}

void wisp__marker_visit(struct wisp__marker *marker, const void *obj)
{
    marker->top = follow(marker, with_headroom(marker, marker->top), (uintptr_t)obj, 0);
}

void wisp__marker_visit_granule(struct wisp__marker *marker, size_t granule)
{
    uintptr_t obj = marker->base + granule * WISP__GRANULE_BYTES;
    marker->top = follow(marker, with_headroom(marker, marker->top), obj, obj);
}

void wisp__marker_push(struct wisp__marker *marker, uintptr_t item)
{
    marker->top = with_headroom(marker, marker->top);
    *marker->top++ = item;
}

/* Backwards, so that the targets come off the stack in order. The processor cannot foresee the jump
 * to the next piece, so this prefetches it, and the marks that follow those of adjacent targets. */
void wisp__marker_visit_refs(struct wisp__marker *marker, void *const *refs, size_t count)
{
    uintptr_t marks = marker->marks_by_address;
    uint8_t unmarked = marker->unmarked;
    uint8_t paint = marker->paint;
    uintptr_t *top = marker->top;
    uintptr_t last = marker->base; /* always inside the heap, unless that is empty */
    while (count != 0 && marker->heap_bytes != 0) {
        top = with_headroom(marker, top);
        for (size_t stop = count - wisp__min(count, WISP__MARK_STACK_HEADROOM / 2); count > stop;) {
            uintptr_t pointer = wisp__read_field(&refs[--count]);
            __builtin_prefetch((const char *)((uintptr_t)&refs[count] + WISP__PIECE_BYTES));
            if (is_neighbour(pointer, last) &&
                __atomic_load_n(mark_of(marks, pointer), __ATOMIC_RELAXED) == unmarked) {
                __atomic_store_n(mark_of(marks, pointer), paint, __ATOMIC_RELAXED);
                *top++ = pointer;
                __builtin_prefetch(mark_of(marks, pointer + WISP__PAGE_BYTES), 1);
            } else if (pointer - marker->base < marker->heap_bytes) {
                top = follow(marker, top, pointer, last);
                last = pointer & ~(WISP__GRANULE_BYTES - 1);
            }
        }
    }
    marker->top = top;
}

/* Whether the pointer is to a neighbour that this call marked. Otherwise it has been dealt with. */
ALWAYS_INLINE bool take_neighbour(struct locals *locals, uintptr_t pointer, uintptr_t obj)
{
    if (pointer == 0)
        return false;
    uint8_t *mark = mark_of(locals->marks, pointer);
    if (WISP__LIKELY(is_neighbour(pointer, obj))) {
        uint8_t found = __atomic_load_n(mark, __ATOMIC_RELAXED);
        if (WISP__LIKELY(found == locals->unmarked)) {
            __atomic_store_n(mark, locals->paint, __ATOMIC_RELAXED);
            return true;
        }
        if (found == locals->paint)
            return false;
    }
    locals->top = follow_out_of_line(locals->marker, locals->top, pointer, obj);
    return false;
}

/* The first gear: scans `*last`, then objects of its page for as long as one is next in line.
 * `refs` is 1 or 2 for exactly so many references, and otherwise 0. Gives the number scanned. */
ALWAYS_INLINE size_t scan_streak_of(struct wisp__marker *marker, uintptr_t *last, uint64_t words,
                                    int refs, size_t most)
{
    struct locals locals = locals_of(marker, with_headroom(marker, marker->top));
    size_t left = most;
    size_t word_a = first_word(words);
    size_t word_b = refs == 2 ? first_word(words & (words - 1)) : 0;
    uintptr_t obj = *last;
    for (;;) {
        __builtin_prefetch((const char *)obj + STREAM_AHEAD_BYTES);
        __builtin_prefetch((const char *)obj - STREAM_AHEAD_BYTES);
        uintptr_t next = word_of(obj, word_a);
        if (!take_neighbour(&locals, next, obj))
            next = 0;
        for (uint64_t rest = refs ? (uint64_t)refs - 1 : words & (words - 1); rest != 0;
             rest &= rest - 1) {
            uintptr_t child = word_of(obj, refs == 2 ? word_b : first_word(rest));
            if (!take_neighbour(&locals, child, obj))
                continue;
            /* Children built after their parent are visited first to last, and others backwards. */
            if (next == 0) {
                next = child;
            } else if (child > obj) {
                *locals.top++ = child;
            } else {
                *locals.top++ = next;
                next = child;
            }
        }
        if (WISP__UNLIKELY(--left == 0)) {
            *locals.top = next;
            locals.top += next != 0;
            break;
        }
        if (next == 0) {
            if (locals.top == marker->stack || !is_neighbour(locals.top[-1], obj))
                break;
            next = *--locals.top;
        }
        obj = next;
    }
    marker->top = locals.top;
    *last = obj;
    return most - left;
}

static __attribute__((noinline)) size_t scan_streak(struct wisp__marker *marker, uintptr_t *last,
                                                    uint64_t words)
{
    uint64_t later = words & (words - 1);
    if (later == 0)
        return scan_streak_of(marker, last, words, 1, RUN_OBJECTS);
    if ((later & (later - 1)) == 0)
        return scan_streak_of(marker, last, words, 2, RUN_OBJECTS);
    return scan_streak_of(marker, last, words, 0,
                          (WISP__MARK_STACK_HEADROOM - WISP__EDGE_BUFFER) / MOST_PLAIN_REFS);
}

/* Which gear the loop is in. */
struct gear {
    uintptr_t last;   /* object */
    ptrdiff_t credit; /* while positive, streaks have been long enough to pay for a miss each */
};

static size_t scan_top_item(struct wisp__marker *marker, struct gear *gear)
{
    uintptr_t item = *--marker->top;
    uint64_t words =
        item & 1 ? WISP__SCAN_BY_OPS : marker->page_scans[(item - marker->base) / WISP__PAGE_BYTES];
    size_t scanned = 0;
    if (words & WISP__SCAN_BY_OPS) {
        gear->credit -= WORTH_A_MISS;
        return wisp__scan_by_ops(marker, item);
    }
    if (words != 0) {
        gear->last = item;
        scanned = scan_streak(marker, &gear->last, words);
    }
    gear->credit = (gear->credit > 0 ? gear->credit : 0) + (ptrdiff_t)scanned - WORTH_A_MISS;
    gear->credit = gear->credit < MOST_CREDIT ? gear->credit : MOST_CREDIT;
    return scanned;
}

/* Whether the item belongs in the second gear. A pointer-free object gives zero `words`. */
ALWAYS_INLINE bool is_scattered(const struct wisp__marker *marker, uintptr_t item, uintptr_t last,
                                uint64_t *words)
{
    if (item & 1)
        return false;
    *words = marker->page_scans[(item - marker->base) / WISP__PAGE_BYTES];
    return !is_near(item, last, NEAR_OBJECT_BYTES) || *words == 0 || (*words & WISP__SCAN_BY_OPS);
}

/* An object waits in one ring while it is fetched, and its pointers in another while their marks
 * are. The counts only grow; a ring's index is the count modulo its size. */
struct pipeline {
    size_t fetched;
    size_t scanned;
    size_t edge_count;
    uintptr_t objects[OBJECT_RING];
    uint64_t words[OBJECT_RING];
    uintptr_t edges[EDGE_RING];
};

/* Each pointer takes the place of the oldest edge, which is marked. */
ALWAYS_INLINE void feed_edges(struct locals *locals, struct pipeline *line, uintptr_t obj,
                              uint64_t words)
{
    locals->top = with_headroom(locals->marker, locals->top);
    do {
        uintptr_t pointer = word_of(obj, first_word(words));
        /* The object itself, which is marked, stands in for NULL. */
        pointer = pointer - locals->marker->base < locals->marker->heap_bytes ? pointer : obj;
        __builtin_prefetch(mark_of(locals->marks, pointer), 1);
        if (WISP__LIKELY(line->edge_count >= EDGE_RING))
            mark_edge(locals, line->edges[line->edge_count % EDGE_RING]);
        line->edges[line->edge_count++ % EDGE_RING] = pointer;
    } while ((words &= words - 1) != 0);
}

ALWAYS_INLINE void drain_edges(struct locals *locals, struct pipeline *line)
{
    size_t count = wisp__min(line->edge_count, EDGE_RING);
    locals->top = with_headroom(locals->marker, locals->top);
    for (size_t i = 0; i < count; i++) {
        /* Along a list nothing else is in flight, so overlap the object's miss with its mark's. */
        if (count <= FEW_EDGES)
            __builtin_prefetch((const char *)line->edges[i]);
        mark_edge(locals, line->edges[i]);
    }
    line->edge_count = 0;
}

/* The second gear. Drops pointer-free objects unread, and leaves nothing in its rings. Gives the
 * number scanned, with large objects counting for more. */
static __attribute__((noinline)) size_t scan_scattered(struct wisp__marker *marker,
                                                       struct gear *gear)
{
    struct locals locals = locals_of(marker, marker->top);
    struct pipeline line;
    line.fetched = line.scanned = line.edge_count = 0;
    size_t most = PIPELINE_OBJECTS;
    size_t extra = 0;
    for (;;) {
        uint64_t words;
        if (line.fetched < most && locals.top != marker->stack &&
            is_scattered(marker, locals.top[-1], gear->last, &words)) {
            uintptr_t obj = *--locals.top;
            if (words == 0)
                continue;
            prefetch_refs(obj, words);
            line.objects[line.fetched % OBJECT_RING] = gear->last = obj;
            line.words[line.fetched++ % OBJECT_RING] = words;
            if (line.fetched - line.scanned < OBJECT_RING)
                continue;
        } else if (line.fetched == line.scanned) {
            if (line.edge_count == 0)
                break;
            drain_edges(&locals, &line);
            continue;
        }
        uintptr_t obj = line.objects[line.scanned % OBJECT_RING];
        words = line.words[line.scanned++ % OBJECT_RING];
        if (WISP__UNLIKELY(words & WISP__SCAN_BY_OPS)) {
            marker->top = locals.top;
            size_t weight = wisp__scan_by_ops(marker, obj) - 1;
            locals.top = marker->top;
            extra += weight;
            most -= wisp__min(most, weight);
            continue;
        }
        /* A sample shows when the first gear would do better. */
        if (line.scanned % OBJECT_RING == 0 && is_neighbour(word_of(obj, first_word(words)), obj)) {
            gear->credit = MOST_CREDIT / 4;
            most = 0;
        }
        feed_edges(&locals, &line, obj, words);
    }
    marker->top = locals.top;
    return line.scanned + extra;
}

/* Scans at least RUN_OBJECTS objects, or all that are queued. Gives how many. */
static size_t run(struct wisp__marker *marker, struct gear *gear)
{
    size_t scanned = 0;
    while (scanned < RUN_OBJECTS) {
        uint64_t words;
        if (marker->top == marker->stack) {
            if (marker->edge_count == 0)
                break;
            marker->top = flush_edges(marker, marker->top);
        } else if (gear->credit <= 0 && is_scattered(marker, marker->top[-1], gear->last, &words)) {
            gear->credit = 0;
            scanned += scan_scattered(marker, gear);
        } else {
            scanned += scan_top_item(marker, gear);
        }
    }
    return scanned;
}

size_t wisp__marker_drain(struct wisp__marker *marker, size_t budget)
{
    struct wisp__team *team = marker->team;
    struct gear gear = {0};
    for (size_t total = 0, deferred = marker->unguarded.count;;) {
        size_t scanned = run(marker, &gear);
        total += scanned;
        marker->scanned_since_gift += scanned;
        size_t read = wisp__less(total, marker->unguarded.count - deferred);
        if (scanned < RUN_OBJECTS || read >= budget)
            return read;
        if (atomic_load_explicit(&team->hungry, memory_order_relaxed) &&
            marker->scanned_since_gift >=
                atomic_load_explicit(&team->share_after, memory_order_relaxed))
            share(marker);
    }
}

void wisp__marker_give_all(struct wisp__marker *marker)
{
    marker->top = flush_edges(marker, with_headroom(marker, marker->top));
    while (marker->top != marker->stack) {
        size_t count = wisp__min((size_t)(marker->top - marker->stack), WISP__BATCH_ITEMS);
        marker->top -= count;
        give(marker->team, marker->top, count);
    }
}

void wisp__marker_begin(struct wisp__marker *marker)
{
    const struct wisp__space *space = marker->team->space;
    marker->base = (uintptr_t)space->base;
    marker->heap_bytes = wisp__page_count(space) * WISP__PAGE_BYTES;
    marker->marks_by_address = (uintptr_t)space->marks - marker->base / WISP__GRANULE_BYTES;
    marker->deferral = marker->team->deferral;
    marker->page_scans =
        marker->deferral == WISP__DEFER_UNGUARDED ? space->guarded_scans : space->page_scans;
    marker->unmarked = wisp__other_colour(space->marked_colour);
    marker->paint = (uint8_t)marker->team->paint;
}

static void trace_strong(wisp_tracer *tracer, const void *obj)
{
    wisp__marker_visit((struct wisp__marker *)tracer, obj);
}

static void trace_ephemeron(wisp_tracer *tracer, void **key, void **value)
{
    wisp__ephemeron_visit((struct wisp__marker *)tracer, key, value, true);
}

struct wisp__marker *wisp__marker_create(struct wisp__team *team)
{
    struct wisp__marker *marker =
        wisp__calloc_aligned(_Alignof(struct wisp__marker), sizeof *marker);
    if (marker) {
        marker->tracer = (wisp_tracer){
            .strong = trace_strong, .structs = wisp__scan_structs, .ephemeron = trace_ephemeron};
        marker->team = team;
        marker->top = marker->stack;
    }
    return marker;
}

void wisp__marker_destroy(struct wisp__marker *marker_or_null)
{
    if (marker_or_null)
        wisp__free(marker_or_null->unguarded.items);
    wisp__free(marker_or_null);
}
/* NOLINTEND(performance-no-int-to-ptr) */
