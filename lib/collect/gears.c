/* The marking loop, which has a gear for each way that objects can lie in memory.
 *
 * 1. Streaks. Where an object lies next to what it points to, the loop follows the pointers one by
 *    one, and prefetches the memory around.
 * 2. Rows. Where objects that lie together point to others that lie together, as in a tree that was
 *    built level by level, it scans a whole row and then the row that this one points to.
 * 3. The pipeline. Where objects are scattered, it does not branch on what it loads: it prefetches
 *    an object, later reads its pointers and prefetches their marks, and later tests those. That
 *    keeps many cache misses in flight.
 *
 * The first two earn credit for each object and pay for each likely miss. They run while they have
 * credit. Any gear is correct for any heap.
 * NOLINTBEGIN(performance-no-int-to-ptr) */
#include "collect/gears.h"

#include "collect/marker_loops.h"
#include "heap/pool.h"

enum {
    NEAR_OBJECT_BYTES = 4096,
    STREAM_AHEAD_BYTES = 2048,
    WORTH_A_MISS = 4, /* objects */
    MOST_CREDIT = 64,
    ROW_OBJECTS = 256,
    FIRST_ROW_CREDIT = 64,
    OBJECT_RING = 32,
    EDGE_RING = 32,
    FEW_EDGES = 4,
    PIPELINE_OBJECTS = 1024, /* between two drains of the rings */
    CONVINCING_SAMPLES = 3,
    MOST_PLAIN_REFS = 63
};

ALWAYS_INLINE uintptr_t word_of(uintptr_t obj, size_t word)
{
    return wisp__read_field((const uintptr_t *)obj + word);
}

ALWAYS_INLINE size_t first_word(uint64_t words)
{
    return (unsigned)__builtin_ctzll(words);
}

/* Every line from the object's start to its last reference, unless that is in the first granule. */
ALWAYS_INLINE void prefetch_refs(uintptr_t obj, uint64_t words)
{
    __builtin_prefetch((const char *)obj);
    if (words <= 3)
        return;
    uintptr_t last = obj + sizeof obj * ((63 ^ (unsigned)__builtin_clzll(words << 1 | 2)) - 1);
    do {
        __builtin_prefetch((const char *)last);
        last -= WISP__CACHE_LINE;
    } while (last > obj);
}

static __attribute__((noinline)) uintptr_t *
follow_out_of_line(struct wisp__marker *marker, uintptr_t *top, uintptr_t pointer, uintptr_t near)
{
    return follow(marker, top, pointer, near);
}

/* Whether the pointer is to a neighbour that this call marked. Otherwise it has been dealt with. */
ALWAYS_INLINE bool take_neighbour(struct locals *locals, uintptr_t pointer, uintptr_t obj)
{
    if (pointer == 0)
        return false;
    uint8_t *mark = mark_of(locals->marks, pointer);
    if (WISP__LIKELY(is_neighbour(pointer, obj))) {
        uint8_t found = read_mark(mark);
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
        return scan_streak_of(marker, last, words, 1, WISP__RUN_OBJECTS);
    if ((later & (later - 1)) == 0)
        return scan_streak_of(marker, last, words, 2, WISP__RUN_OBJECTS);
    return scan_streak_of(marker, last, words, 0,
                          (WISP__MARK_STACK_HEADROOM - WISP__EDGE_BUFFER) / MOST_PLAIN_REFS);
}

ALWAYS_INLINE uint64_t scan_of(const struct wisp__marker *marker, uintptr_t item)
{
    return item & 1 ? WISP__SCAN_BY_OPS
                    : marker->page_scans[(item - marker->base) / WISP__PAGE_BYTES];
}

/* Whether the two newest items lie together, and point to another place where objects do. */
ALWAYS_INLINE bool starts_row(const struct wisp__marker *marker, uint64_t words)
{
    if (words == 0 || marker->top - marker->stack < 2 ||
        !is_neighbour(marker->top[-2], marker->top[-1]))
        return false;
    uintptr_t one = word_of(marker->top[-1], first_word(words));
    uintptr_t other = word_of(marker->top[-2], first_word(words));
    return one != other && is_near(one, other, NEAR_OBJECT_BYTES) &&
           !is_neighbour(one, marker->top[-1]);
}

/* Moves the newest items that are scanned alike to `row`, and gives how many. */
ALWAYS_INLINE size_t take_row(struct locals *locals, uintptr_t *row, uint64_t words, size_t most)
{
    uintptr_t first = locals->top[-1];
    size_t count = 0;
    most = wisp__min(most, (size_t)(locals->top - locals->marker->stack));
    while (count < most && (is_neighbour(locals->top[-1], first) ||
                            scan_of(locals->marker, locals->top[-1]) == words))
        row[count++] = *--locals->top;
    return count;
}

/* The second gear: scans a row of objects, oldest first, so that what they point to is queued as
 * the next row. `words` is the scan of the newest item. Gives the number scanned. */
static __attribute__((noinline)) size_t scan_row(struct wisp__marker *marker,
                                                 struct wisp__gear *gear, uint64_t words)
{
    struct locals locals = locals_of(marker, with_headroom(marker, marker->top));
    uintptr_t base = marker->base;
    size_t heap_bytes = marker->heap_bytes;
    const uint64_t *scans = marker->page_scans;
    uintptr_t row[ROW_OBJECTS];
    uintptr_t newest = locals.top[-1];
    size_t fits = (WISP__MARK_STACK_HEADROOM - WISP__EDGE_BUFFER) /
                  wisp__max((size_t)__builtin_popcountll(words), 1);
    size_t count = take_row(&locals, row, words, wisp__min(fits, ROW_OBJECTS));
    size_t jumps = 0;
    uintptr_t last = 0;
    for (size_t i = words != 0 ? count : 0; i-- != 0;) {
        uint64_t rest = words;
        do {
            uintptr_t pointer = word_of(row[i], first_word(rest));
            if (pointer - base >= heap_bytes)
                continue;
            jumps += !is_near(pointer, last, NEAR_OBJECT_BYTES);
            last = pointer;
            uint8_t *mark = mark_of(locals.marks, pointer);
            uint8_t found = read_mark(mark);
            if (WISP__LIKELY(found == locals.unmarked)) {
                __atomic_store_n(mark, locals.paint, __ATOMIC_RELAXED);
                if (scans[(pointer - base) / WISP__PAGE_BYTES] != 0) {
                    __builtin_prefetch((const char *)pointer, 0, 2);
                    *locals.top++ = pointer & ~(WISP__GRANULE_BYTES - 1);
                }
            } else if (found != locals.paint) {
                locals.top = wisp__mark_slowly(marker, locals.top, pointer);
            }
        } while ((rest &= rest - 1) != 0);
    }
    marker->top = locals.top;
    gear->row_credit += (ptrdiff_t)count - WORTH_A_MISS * (ptrdiff_t)(jumps + 1);
    gear->row_credit = gear->row_credit < ROW_OBJECTS ? gear->row_credit : ROW_OBJECTS;
    if (is_neighbour(last, newest))
        gear->row_credit = 0;
    return count;
}

static size_t scan_top_item(struct wisp__marker *marker, struct wisp__gear *gear)
{
    uintptr_t item = *--marker->top;
    uint64_t words = scan_of(marker, item);
    size_t scanned = 0;
    if (words & WISP__SCAN_BY_OPS) {
        gear->streak_credit -= WORTH_A_MISS;
        return wisp__scan_by_ops(marker, item);
    }
    if (words != 0) {
        gear->last = item;
        scanned = scan_streak(marker, &gear->last, words);
    }
    gear->streak_credit =
        (gear->streak_credit > 0 ? gear->streak_credit : 0) + (ptrdiff_t)scanned - WORTH_A_MISS;
    gear->streak_credit = gear->streak_credit < MOST_CREDIT ? gear->streak_credit : MOST_CREDIT;
    return scanned;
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

/* The pointer takes the place of the oldest edge, which is marked. */
ALWAYS_INLINE void feed_edge(struct locals *locals, struct pipeline *line, uintptr_t pointer)
{
    __builtin_prefetch(mark_of(locals->marks, pointer), 1);
    if (WISP__LIKELY(line->edge_count >= EDGE_RING))
        mark_edge(locals, line->edges[line->edge_count % EDGE_RING]);
    line->edges[line->edge_count++ % EDGE_RING] = pointer;
}

ALWAYS_INLINE void feed_edges(struct locals *locals, struct pipeline *line, uintptr_t obj,
                              uint64_t words)
{
    uintptr_t base = locals->marker->base;
    size_t heap_bytes = locals->marker->heap_bytes;
    locals->top = with_headroom(locals->marker, locals->top);
    uint64_t later = words & (words - 1);
    later &= later - 1;
    later &= later - 1;
    if ((later & (later - 1)) == 0) {
        do {
            uintptr_t pointer = word_of(obj, first_word(words));
            /* The object itself, which is marked, stands in for NULL. */
            feed_edge(locals, line, pointer - base < heap_bytes ? pointer : obj);
        } while ((words &= words - 1) != 0);
        return;
    }
    /* Most of many references are often NULL, as in a trie, so gather the others first. */
    uintptr_t gathered[MOST_PLAIN_REFS + 1];
    size_t count = 0;
    do {
        gathered[count] = word_of(obj, first_word(words));
        count += gathered[count] - base < heap_bytes;
    } while ((words &= words - 1) != 0);
    for (size_t i = 0; i < count; i++)
        feed_edge(locals, line, gathered[i]);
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

/* The third gear. Drops pointer-free objects unread, and leaves nothing in its rings. Gives the
 * number scanned, with large objects counting for more. */
static __attribute__((noinline)) size_t scan_scattered(struct wisp__marker *marker,
                                                       struct wisp__gear *gear)
{
    struct locals locals = locals_of(marker, marker->top);
    struct pipeline line;
    line.fetched = line.scanned = line.edge_count = 0;
    size_t most = PIPELINE_OBJECTS;
    size_t extra = 0;
    unsigned samples = 0;
    for (;;) {
        uint64_t words;
        if (line.fetched < most && locals.top != marker->stack && !(locals.top[-1] & 1)) {
            uintptr_t obj = *--locals.top;
            words = scan_of(marker, obj);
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
        /* Samples show when the first gear would do better. */
        if (line.scanned % OBJECT_RING == 0) {
            samples = is_neighbour(word_of(obj, first_word(words)), obj) ? samples + 1 : 0;
            if (samples == CONVINCING_SAMPLES) {
                gear->streak_credit = MOST_CREDIT / 4;
                most = 0;
            }
        }
        feed_edges(&locals, &line, obj, words);
    }
    marker->top = locals.top;
    return line.scanned + extra;
}

static size_t scan_in_gear(struct wisp__marker *marker, struct wisp__gear *gear)
{
    uintptr_t item = marker->top[-1];
    uint64_t words = scan_of(marker, item);
    bool is_plain = !(words & WISP__SCAN_BY_OPS);
    if (is_plain && gear->row_credit <= 0 && starts_row(marker, words))
        gear->row_credit = FIRST_ROW_CREDIT;
    if (is_plain && gear->row_credit > 0)
        return scan_row(marker, gear, words);
    if (gear->streak_credit > 0 || (item & 1) ||
        (is_plain && words != 0 && is_near(item, gear->last, NEAR_OBJECT_BYTES)))
        return scan_top_item(marker, gear);
    gear->streak_credit = 0;
    return scan_scattered(marker, gear);
}

size_t wisp__gears_run(struct wisp__marker *marker, struct wisp__gear *gear)
{
    size_t scanned = 0;
    while (scanned < WISP__RUN_OBJECTS) {
        if (marker->top == marker->stack) {
            if (marker->edge_count == 0)
                break;
            marker->top = wisp__flush_edges(marker, marker->top);
        } else {
            scanned += scan_in_gear(marker, gear);
        }
    }
    return scanned;
}
/* NOLINTEND(performance-no-int-to-ptr) */
