/* The marking loop, which has two gears.
 *
 * Where objects lie in memory much as they were built, it follows them one by one and prefetches
 * the memory around. Where they are scattered, it works in waves without branching on what it
 * loads: prefetch some objects, read their pointers and prefetch those mark bytes, test the marks.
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
    WAVE_OBJECTS = 32,
    WORTH_A_MISS = 4, /* objects in a streak */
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
    return ((const uintptr_t *)obj)[word];
}

ALWAYS_INLINE size_t first_word(uint64_t words)
{
    return (unsigned)__builtin_ctzll(words);
}

/* Moves the oldest items to the team, or else leaves them for a rescan. */
static __attribute__((noinline)) uintptr_t *spill(struct wisp__marker *marker, uintptr_t *top)
{
    struct wisp__team *team = marker->team;
    if (!wisp__team_give(team, marker->stack, WISP__BATCH_ITEMS)) {
        /* Release pairs with the acquire in a rescan that is already running: if it takes the flag,
         * it sees the marks, and with an exchange other markers' too. The lead reads `overflowed`
         * after the drain, through the lock. */
        for (size_t i = 0; i < WISP__BATCH_ITEMS; i++)
            atomic_exchange_explicit(
                &wisp__page_of(team->space, wisp__item_granule(marker, marker->stack[i]))
                     ->needs_rescan,
                true, memory_order_release);
        atomic_store_explicit(&team->overflowed, true, memory_order_relaxed);
    }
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

/* For any mark, but needed only for one with flags, or FREE. Gives the new top. */
static __attribute__((noinline)) uintptr_t *mark_slowly(struct wisp__marker *marker, uintptr_t *top,
                                                        uintptr_t pointer)
{
    struct wisp__space *space = marker->team->space;
    size_t granule = (pointer - marker->base) >> WISP__GRANULE_SHIFT;
    /* A field should point at the start of an object, but losing the object would be worse. */
    if (wisp__mark(space, granule) == WISP__MARK_FREE &&
        (granule = wisp__space_object_at(space, pointer - marker->base)) == WISP__NO_GRANULE)
        return top;
    unsigned mark = wisp__mark(space, granule);
    if (mark & space->colour)
        return top;
    wisp__set_mark(space, granule,
                   (mark & ~(unsigned)(WISP__MARK_COLOURS | WISP__MARK_AWAITED)) | marker->paint);
    *top = mark & WISP__MARK_AWAITED ? wisp__task(granule, WISP__TASK_WAKE_EPHEMERONS)
                                     : (uintptr_t)wisp__address_of(space, granule);
    return top + 1;
}

/* Marks the buffered edges. A marked object's byte is not written, so markers can share its line.
 */
static __attribute__((noinline)) uintptr_t *flush_edges(struct wisp__marker *marker, uintptr_t *top)
{
    uintptr_t marks = marker->marks_by_address;
    uint8_t unmarked = marker->unmarked;
    uint8_t paint = marker->paint;
    uint8_t discard;
    for (const uintptr_t *edge = marker->edges, *end = edge + marker->edge_count; edge < end;
         edge++) {
        uint8_t *mark = mark_of(marks, *edge);
        uint8_t found = __atomic_load_n(mark, __ATOMIC_RELAXED);
        if (WISP__UNLIKELY((uint8_t)(found - WISP__MARK_COLOUR_A) > 1)) {
            top = mark_slowly(marker, top, *edge);
            continue;
        }
        uintptr_t fresh = found == unmarked;
        uintptr_t target = (uintptr_t)&discard + (((uintptr_t)mark - (uintptr_t)&discard) & -fresh);
        __atomic_store_n((uint8_t *)target, paint, __ATOMIC_RELAXED);
        *top = *edge & ~(WISP__GRANULE_BYTES - 1);
        top += fresh;
    }
    marker->edge_count = 0;
    return top;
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

/* Backwards, so that the targets come off the stack in order. */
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
            uintptr_t pointer = (uintptr_t)refs[--count];
            if (is_neighbour(pointer, last) &&
                __atomic_load_n(mark_of(marks, pointer), __ATOMIC_RELAXED) == unmarked) {
                __atomic_store_n(mark_of(marks, pointer), paint, __ATOMIC_RELAXED);
                *top++ = pointer;
            } else if (pointer - marker->base < marker->heap_bytes) {
                top = follow(marker, top, pointer, last);
                last = pointer & ~(WISP__GRANULE_BYTES - 1);
            }
        }
    }
    marker->top = top;
}

struct streak {
    struct wisp__marker *marker;
    uintptr_t marks;
    uintptr_t *top;
    uint8_t unmarked;
    uint8_t paint;
};

/* Whether the pointer is to a neighbour that this call marked. Otherwise it has been dealt with. */
ALWAYS_INLINE bool take_neighbour(struct streak *streak, uintptr_t pointer, uintptr_t obj)
{
    if (pointer == 0)
        return false;
    uint8_t *mark = mark_of(streak->marks, pointer);
    if (WISP__LIKELY(is_neighbour(pointer, obj))) {
        uint8_t found = __atomic_load_n(mark, __ATOMIC_RELAXED);
        if (WISP__LIKELY(found == streak->unmarked)) {
            __atomic_store_n(mark, streak->paint, __ATOMIC_RELAXED);
            return true;
        }
        if (found == streak->paint)
            return false;
    }
    streak->top = follow_out_of_line(streak->marker, streak->top, pointer, obj);
    return false;
}

/* The first gear: scans `*last`, then objects of its page for as long as one is next in line.
 * `refs` is 1 or 2 for exactly so many references, and otherwise 0. Gives the number scanned. */
ALWAYS_INLINE size_t scan_streak_of(struct wisp__marker *marker, uintptr_t *last, uint64_t words,
                                    int refs, size_t most)
{
    struct streak streak = {marker, marker->marks_by_address, with_headroom(marker, marker->top),
                            marker->unmarked, marker->paint};
    size_t left = most;
    size_t word_a = first_word(words);
    size_t word_b = refs == 2 ? first_word(words & (words - 1)) : 0;
    uintptr_t obj = *last;
    for (;;) {
        __builtin_prefetch((const char *)obj + STREAM_AHEAD_BYTES);
        __builtin_prefetch((const char *)obj - STREAM_AHEAD_BYTES);
        uintptr_t next = word_of(obj, word_a);
        if (!take_neighbour(&streak, next, obj))
            next = 0;
        for (uint64_t rest = refs ? (uint64_t)refs - 1 : words & (words - 1); rest != 0;
             rest &= rest - 1) {
            uintptr_t child = word_of(obj, refs == 2 ? word_b : first_word(rest));
            if (!take_neighbour(&streak, child, obj))
                continue;
            /* Children built after their parent are visited first to last, and others backwards. */
            if (next == 0) {
                next = child;
            } else if (child > obj) {
                *streak.top++ = child;
            } else {
                *streak.top++ = next;
                next = child;
            }
        }
        if (WISP__UNLIKELY(--left == 0)) {
            *streak.top = next;
            streak.top += next != 0;
            break;
        }
        if (next == 0) {
            if (streak.top == marker->stack || !is_neighbour(streak.top[-1], obj))
                break;
            next = *--streak.top;
        }
        obj = next;
    }
    marker->top = streak.top;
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

struct wave {
    uintptr_t objects[WAVE_OBJECTS];
    uint64_t words[WAVE_OBJECTS];
    size_t count;
};

/* The second gear: reads the pointers of objects that have been prefetched. */
static __attribute__((noinline)) size_t scan_wave(struct wisp__marker *marker,
                                                  const struct wave *wave)
{
    uintptr_t base = marker->base;
    size_t heap_bytes = marker->heap_bytes;
    uintptr_t marks = marker->marks_by_address;
    size_t weight = wave->count;
    size_t edges = marker->edge_count;
    for (size_t i = 0; i < wave->count; i++) {
        uintptr_t obj = wave->objects[i];
        uint64_t words = wave->words[i];
        if (WISP__UNLIKELY(words & WISP__SCAN_BY_OPS)) {
            marker->edge_count = edges;
            weight += wisp__scan_by_ops(marker, obj) - 1;
            edges = marker->edge_count;
            continue;
        }
        if (WISP__UNLIKELY(edges >= WISP__EDGE_BUFFER - MOST_PLAIN_REFS)) {
            marker->edge_count = edges;
            marker->top = flush_edges(marker, with_headroom(marker, marker->top));
            edges = 0;
        }
        do {
            uintptr_t pointer = word_of(obj, first_word(words));
            bool inside = pointer - base < heap_bytes;
            marker->edges[edges] = pointer;
            edges += inside;
            __builtin_prefetch(mark_of(marks, inside ? pointer : obj), 1);
        } while ((words &= words - 1) != 0);
    }
    marker->edge_count = edges;
    return weight;
}

/* Pops scattered objects into a wave, and prefetches them. Stops at a task, or at an object near
 * the last one. Pointer-free objects are dropped unread. */
static __attribute__((noinline)) void gather_wave(struct wisp__marker *marker, struct wave *wave,
                                                  uintptr_t *last_object)
{
    const uint64_t *page_scans = marker->page_scans;
    uintptr_t base = marker->base;
    uintptr_t *top = marker->top;
    uintptr_t last = *last_object;
    size_t count = 0;
    for (; top != marker->stack && count < WAVE_OBJECTS && !(top[-1] & 1); top--) {
        uintptr_t obj = top[-1];
        uint64_t words = page_scans[(obj - base) / WISP__PAGE_BYTES];
        if (words == 0)
            continue;
        if (is_near(obj, last, NEAR_OBJECT_BYTES) && !(words & WISP__SCAN_BY_OPS))
            break;
        __builtin_prefetch((const char *)obj);
        __builtin_prefetch((const uintptr_t *)obj + (63 ^ __builtin_clzll(words << 1 | 2)) - 1);
        wave->objects[count] = last = obj;
        wave->words[count++] = words;
    }
    marker->top = top;
    *last_object = last;
    wave->count = count;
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
    gear->credit += (ptrdiff_t)scanned - WORTH_A_MISS;
    gear->credit = gear->credit < MOST_CREDIT ? gear->credit : MOST_CREDIT;
    return scanned;
}

static bool points_to_neighbour(const struct wave *wave, size_t i)
{
    return !(wave->words[i] & WISP__SCAN_BY_OPS) &&
           is_neighbour(word_of(wave->objects[i], first_word(wave->words[i])), wave->objects[i]);
}

/* Scans about RUN_OBJECTS objects, or all that are queued. Gives how many. */
static size_t run(struct wisp__marker *marker, struct gear *gear)
{
    size_t scanned = 0;
    while (scanned < RUN_OBJECTS) {
        struct wave wave;
        wave.count = 0;
        if (gear->credit <= 0) {
            gear->credit = 0;
            gather_wave(marker, &wave, &gear->last);
        }
        if (wave.count == 0 && marker->top != marker->stack) {
            scanned += scan_top_item(marker, gear);
            continue;
        }
        if (wave.count == 0 && marker->edge_count == 0)
            break;
        /* The last wave's mark bytes have arrived, and this wave's objects are on their way. */
        marker->top = flush_edges(marker, with_headroom(marker, marker->top));
        scanned += scan_wave(marker, &wave);
        if (wave.count != 0 && points_to_neighbour(&wave, wave.count - 1))
            gear->credit = MOST_CREDIT / 4;
    }
    return scanned;
}

size_t wisp__marker_drain(struct wisp__marker *marker)
{
    struct wisp__team *team = marker->team;
    struct gear gear = {0};
    for (size_t total = 0;;) {
        size_t scanned = run(marker, &gear);
        total += scanned;
        marker->scanned_since_gift += scanned;
        if (scanned < RUN_OBJECTS)
            return total;
        if (atomic_load_explicit(&team->hungry, memory_order_relaxed) &&
            marker->scanned_since_gift >=
                atomic_load_explicit(&team->share_after, memory_order_relaxed))
            share(marker);
    }
}

void wisp__marker_begin(struct wisp__marker *marker, unsigned paint)
{
    const struct wisp__space *space = marker->team->space;
    marker->base = (uintptr_t)space->base;
    marker->heap_bytes = wisp__page_count(space) * WISP__PAGE_BYTES;
    marker->marks_by_address = (uintptr_t)space->marks - marker->base / WISP__GRANULE_BYTES;
    marker->page_scans = space->page_scans;
    marker->unmarked = space->colour ^ WISP__MARK_COLOURS;
    marker->paint = (uint8_t)paint;
}

static void trace_strong(wisp_tracer *tracer, const void *obj)
{
    wisp__marker_visit((struct wisp__marker *)tracer, obj);
}

static void trace_ephemeron(wisp_tracer *tracer, void **key, void **value)
{
    wisp__ephemeron_visit((struct wisp__marker *)tracer, key, value);
}

struct wisp__marker *wisp__marker_create(struct wisp__team *team)
{
    struct wisp__marker *marker =
        wisp__calloc_aligned(_Alignof(struct wisp__marker), sizeof *marker);
    if (marker) {
        marker->tracer = (wisp_tracer){trace_strong, wisp__scan_structs, trace_ephemeron};
        marker->team = team;
        marker->top = marker->stack;
    }
    return marker;
}
/* NOLINTEND(performance-no-int-to-ptr) */
