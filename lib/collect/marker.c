/* The marking loop.
 *
 * Objects that lie near the last one are handled at once: the hardware has them in cache, and a
 * queue would only add latency. A far pointer waits in one queue for its mark byte, and a far
 * object in another for its fields, so that a scattered heap keeps many misses in flight. */
#include "collect/marker.h"

#include <string.h>

#include "base/offheap.h"
#include "collect/team.h"
#include "heap/marks.h"
#include "heap/pool.h"
#include "heap/serial.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    NEAR_EDGE_GRANULES = 2048,
    NEAR_OBJECT_GRANULES = 64,
    STACK_HEADROOM = 128, /* what may be pushed between two checks */
    RUN_OBJECTS = 256,    /* scanned between two looks at the team */
    PIECE_BYTES = 4096
};

/* A stack item is a granule and, above it, a task. Task zero scans the object. Tasks from 1 on are
 * the nodes of a binary tree over the pieces of its large array, numbered as in a heap. */
#define TASK_SHIFT 32
#define WAKE_EPHEMERONS ((uint64_t)UINT32_MAX)

/* What the loop needs, copied to a local so that stores to mark bytes cannot alias it. */
struct hot {
    struct wisp__marker *marker;
    char *base;
    _Atomic uint8_t *marks;
    size_t granule_count;
    uint64_t *top;
    uint8_t unmarked;
    uint8_t paint;
};

ALWAYS_INLINE struct hot load_hot(struct wisp__marker *marker)
{
    const struct wisp__space *space = marker->team->space;
    return (struct hot){.marker = marker,
                        .base = space->base,
                        .marks = space->marks,
                        .granule_count = wisp__granule_count(space),
                        .top = marker->top,
                        .unmarked = space->colour ^ WISP__MARK_COLOURS,
                        .paint = (uint8_t)marker->paint};
}

ALWAYS_INLINE bool is_near(size_t a, size_t b, size_t distance)
{
    return a - b + distance <= 2 * distance;
}

ALWAYS_INLINE bool is_empty(const struct wisp__prefetch_queue *queue)
{
    return queue->added == queue->taken;
}

ALWAYS_INLINE size_t dequeue(struct wisp__prefetch_queue *queue)
{
    return queue->granules[queue->taken++ % WISP__PREFETCH_DEPTH];
}

/* Adds a granule. If that fills the queue, swaps it for the oldest and gives true. */
ALWAYS_INLINE bool enqueue(struct wisp__prefetch_queue *queue, size_t *granule)
{
    queue->granules[queue->added++ % WISP__PREFETCH_DEPTH] = (uint32_t)*granule;
    if (queue->added - queue->taken < WISP__PREFETCH_DEPTH)
        return false;
    *granule = dequeue(queue);
    return true;
}

/* Moves the oldest items, which stand for the most work, to the team. */
static bool give(struct wisp__marker *marker, size_t count, bool must)
{
    struct wisp__team *team = marker->team;
    if (!wisp__team_give(team, marker->stack, count)) {
        if (!must)
            return false;
        /* Relaxed: the lead reads these after the drain, through the team's lock. */
        for (size_t i = 0; i < count; i++)
            atomic_store_explicit(
                &wisp__page_of(team->space, (uint32_t)marker->stack[i])->needs_rescan, true,
                memory_order_relaxed);
        atomic_store_explicit(&team->overflowed, true, memory_order_relaxed);
    }
    marker->top -= count;
    memmove(marker->stack, marker->stack + count,
            (size_t)(marker->top - marker->stack) * sizeof *marker->stack);
    return true;
}

ALWAYS_INLINE void make_headroom(struct hot *hot)
{
    if (WISP__UNLIKELY(hot->top > hot->marker->stack + WISP__MARK_STACK_ITEMS - STACK_HEADROOM)) {
        hot->marker->top = hot->top;
        give(hot->marker, WISP__BATCH_ITEMS, true);
        hot->top = hot->marker->top;
    }
}

/* For a mark that is neither plain old nor of this cycle. Gives the new top. */
static __attribute__((noinline)) uint64_t *mark_unusual(struct wisp__marker *marker, uint64_t *top,
                                                        size_t granule)
{
    struct wisp__space *space = marker->team->space;
    if (wisp__mark(space, granule) == WISP__MARK_FREE) {
        /* A field should point at the start of an object, but losing the object would be worse. */
        granule = wisp__space_object_at(space, granule * WISP__GRANULE_BYTES);
        if (granule == WISP__NO_GRANULE)
            return top;
    }
    unsigned mark = wisp__mark(space, granule);
    if (mark & space->colour)
        return top;
    wisp__set_mark(space, granule,
                   (mark & ~(unsigned)(WISP__MARK_COLOURS | WISP__MARK_AWAITED)) | marker->paint);
    *top = mark & WISP__MARK_AWAITED ? granule | WAKE_EPHEMERONS << TASK_SHIFT : granule;
    return top + 1;
}

ALWAYS_INLINE void mark(struct hot *hot, size_t granule)
{
    uint8_t found = atomic_load_explicit(&hot->marks[granule], memory_order_relaxed);
    if (WISP__LIKELY(found == hot->unmarked)) {
        atomic_store_explicit(&hot->marks[granule], hot->paint, memory_order_relaxed);
        *hot->top++ = granule;
    } else if (WISP__UNLIKELY(!(found & hot->paint & WISP__MARK_COLOURS))) {
        hot->top = mark_unusual(hot->marker, hot->top, granule);
    }
}

/* Pushes at most one item. Gives the pointer's granule, or `near` if it is not into the heap. */
ALWAYS_INLINE size_t follow(struct hot *hot, const void *pointer, size_t near)
{
    size_t target = ((uintptr_t)pointer - (uintptr_t)hot->base) >> WISP__GRANULE_SHIFT;
    if (target >= hot->granule_count)
        return near;
    size_t granule = target;
    if (!is_near(granule, near, NEAR_EDGE_GRANULES)) {
        __builtin_prefetch(&hot->marks[granule], 1);
        if (!enqueue(&hot->marker->edges, &granule))
            return target;
    }
    mark(hot, granule);
    return target;
}

void wisp__marker_visit(struct wisp__marker *marker, const void *obj)
{
    struct hot hot = load_hot(marker);
    make_headroom(&hot);
    follow(&hot, obj, SIZE_MAX / 2);
    marker->top = hot.top;
}

void wisp__marker_visit_granule(struct wisp__marker *marker, size_t granule)
{
    struct hot hot = load_hot(marker);
    make_headroom(&hot);
    mark(&hot, granule);
    marker->top = hot.top;
}

static void push(struct wisp__marker *marker, uint64_t item)
{
    struct hot hot = load_hot(marker);
    make_headroom(&hot);
    *hot.top = item;
    marker->top = hot.top + 1;
}

/* Its wake-up may have been dropped with it. */
void wisp__marker_rescan(struct wisp__marker *marker, size_t granule)
{
    push(marker, granule | WAKE_EPHEMERONS << TASK_SHIFT);
}

static void scan_refs(struct wisp__marker *marker, void *const *refs, size_t count)
{
    struct hot hot = load_hot(marker);
    size_t near = ((uintptr_t)refs - (uintptr_t)hot.base) >> WISP__GRANULE_SHIFT;
    for (void *const *end = refs + count; refs < end;) {
        make_headroom(&hot);
        for (void *const *stop = refs + wisp__min((size_t)(end - refs), STACK_HEADROOM / 2);
             refs < stop; refs++)
            near = follow(&hot, *refs, near);
    }
    marker->top = hot.top;
}

/* Relaxed atomics, because two markers may be scanning this object. */
static void scan_until_killed(struct wisp__marker *marker, void **refs, size_t count)
{
    const struct wisp__space *space = marker->team->space;
    for (size_t i = 0; i < count; i++) {
        void *obj = __atomic_load_n(&refs[i], __ATOMIC_RELAXED);
        size_t granule = wisp__granule_of_object(space, obj);
        if (granule != WISP__NO_GRANULE && wisp__is_killed(space, granule))
            __atomic_store_n(&refs[i], NULL, __ATOMIC_RELAXED);
        else
            wisp__marker_visit(marker, obj);
    }
}

static void scan_structs(wisp_tracer *tracer, const struct wisp__layout *layout, char *structs,
                         size_t count);

static void scan_elements(struct wisp__marker *marker, const struct wisp__op *op, char *first,
                          size_t count)
{
    switch (op->kind) {
    case WISP__OP_REFS:
        scan_refs(marker, (void *)first, count);
        break;
    case WISP__OP_UNTIL_KILLED:
        scan_until_killed(marker, (void *)first, count);
        break;
    case WISP__OP_STRUCTS:
        scan_structs(&marker->tracer, op->element, first, count);
        break;
    case WISP__OP_HOOK:
        op->hook(&marker->tracer, first);
        break;
    }
}

/* Gathers the pointers without a branch: in a hash table, which of them are NULL is random. */
static void scan_spaced_refs(struct wisp__marker *marker, const char *ref, size_t stride,
                             size_t count)
{
    void *gathered[128];
    while (count != 0) {
        size_t batch = wisp__min(count, sizeof gathered / sizeof *gathered);
        size_t kept = 0;
        for (size_t i = 0; i < batch; i++, ref += stride) {
            void *obj = *(void *const *)ref;
            gathered[kept] = obj;
            kept += obj != NULL;
        }
        scan_refs(marker, gathered, kept);
        count -= batch;
    }
}

static void scan_structs(wisp_tracer *tracer, const struct wisp__layout *layout, char *structs,
                         size_t count)
{
    const struct wisp__op *only = layout->op_count == 1 ? layout->ops : NULL;
    if (only && only->kind == WISP__OP_REFS && only->count == 1) {
        scan_spaced_refs((struct wisp__marker *)tracer, structs + only->offset, layout->type->size,
                         count);
        return;
    }
    for (size_t i = 0; i < count; i++, structs += layout->type->size)
        for (const struct wisp__op *op = layout->ops; op < layout->ops + layout->op_count; op++)
            scan_elements((struct wisp__marker *)tracer, op, structs + op->offset, op->count);
}

/* The op that is split into pieces: the longest, if it is longer than a piece. */
static const struct wisp__op *large_array_of(const struct wisp__page *page)
{
    const struct wisp__layout *layout = page->pool->layout;
    const struct wisp__op *longest = NULL;
    size_t longest_bytes = PIECE_BYTES;
    for (size_t i = 0; page->slot_bytes > PIECE_BYTES && i < layout->op_count; i++) {
        size_t bytes = wisp__op_count(&layout->ops[i], page->slot_bytes) * layout->ops[i].stride;
        if (bytes > longest_bytes) {
            longest = &layout->ops[i];
            longest_bytes = bytes;
        }
    }
    return longest;
}

/* Scans the first piece under `node`, and queues the halves that it passes on the way there. */
static size_t scan_piece(struct wisp__marker *marker, size_t granule, const struct wisp__op *op,
                         uint64_t node)
{
    const struct wisp__space *space = marker->team->space;
    size_t count = wisp__op_count(op, wisp__page_of(space, granule)->slot_bytes);
    size_t per_piece = wisp__max(PIECE_BYTES / op->stride, 1);
    size_t leaves = 1;
    while (leaves * per_piece < count)
        leaves *= 2;
    for (; node < leaves; node *= 2)
        push(marker, granule | (2 * node + 1) << TASK_SHIFT);
    size_t first = wisp__min((node - leaves) * per_piece, count);
    size_t length = wisp__min(per_piece, count - first);
    scan_elements(marker, op, wisp__address_of(space, granule) + op->offset + first * op->stride,
                  length);
    return length;
}

/* Everything but a small object of plain references. Gives its weight, in objects. */
static __attribute__((noinline)) size_t scan_by_ops(struct wisp__marker *marker, uint64_t item)
{
    const struct wisp__space *space = marker->team->space;
    size_t granule = (uint32_t)item;
    uint64_t task = item >> TASK_SHIFT;
    const struct wisp__page *page = wisp__page_of(space, granule);
    const struct wisp__layout *layout = page->pool->layout;
    const struct wisp__op *large = large_array_of(page);
    if (task == WAKE_EPHEMERONS)
        wisp__ephemerons_key_marked(marker, granule);
    else if (task != 0)
        return 1 + scan_piece(marker, granule, large, task) / 4;
    for (const struct wisp__op *op = layout->ops; op < layout->ops + layout->op_count; op++)
        if (op != large)
            scan_elements(marker, op, wisp__address_of(space, granule) + op->offset,
                          wisp__op_count(op, page->slot_bytes));
    return 1 + (large ? scan_piece(marker, granule, large, 1) / 4 : 0);
}

/* Scans about RUN_OBJECTS objects, or all that are queued. Gives how many. */
static size_t run(struct wisp__marker *marker)
{
    struct hot hot = load_hot(marker);
    const uint64_t *page_scans = marker->team->space->page_scans;
    size_t last = 0;
    size_t scanned = 0;
    while (scanned < RUN_OBJECTS) {
        size_t granule;
        uint64_t words;
        if (WISP__LIKELY(hot.top != marker->stack)) {
            granule = *--hot.top;
            words = granule >> TASK_SHIFT ? WISP__SCAN_BY_OPS
                                          : page_scans[granule / WISP__PAGE_GRANULES];
            if (words == 0)
                continue;
            bool near = is_near(granule, last, NEAR_OBJECT_GRANULES);
            last = granule;
            if (!near && granule >> TASK_SHIFT == 0) {
                __builtin_prefetch(hot.base + granule * WISP__GRANULE_BYTES);
                __builtin_prefetch(hot.base + granule * WISP__GRANULE_BYTES +
                                   sizeof(void *) * (63U - (unsigned)__builtin_clzll(words)));
                if (!enqueue(&marker->objects, &granule))
                    continue;
                words = page_scans[granule / WISP__PAGE_GRANULES];
            }
        } else if (!is_empty(&marker->edges)) {
            mark(&hot, dequeue(&marker->edges));
            continue;
        } else if (!is_empty(&marker->objects)) {
            granule = dequeue(&marker->objects);
            words = page_scans[granule / WISP__PAGE_GRANULES];
        } else {
            break;
        }

        if (WISP__UNLIKELY(words & WISP__SCAN_BY_OPS)) {
            marker->top = hot.top;
            scanned += scan_by_ops(marker, granule);
            hot.top = marker->top;
            continue;
        }
        make_headroom(&hot);
        void *const *fields = (void *)(hot.base + granule * WISP__GRANULE_BYTES);
        for (; words != 0; words &= words - 1)
            follow(&hot, fields[__builtin_ctzll(words)], granule);
        scanned++;
    }
    marker->top = hot.top;
    return scanned;
}

size_t wisp__marker_drain(struct wisp__marker *marker)
{
    struct wisp__team *team = marker->team;
    for (size_t total = 0;;) {
        size_t scanned = run(marker);
        total += scanned;
        marker->scanned_since_gift += scanned;
        if (scanned < RUN_OBJECTS)
            return total;
        size_t queued = (size_t)(marker->top - marker->stack);
        if (queued >= 2 && atomic_load_explicit(&team->hungry, memory_order_relaxed) &&
            marker->scanned_since_gift >=
                atomic_load_explicit(&team->share_after, memory_order_relaxed) &&
            give(marker, queued / 2, false))
            marker->scanned_since_gift = 0;
    }
}

void wisp__marker_refill(struct wisp__marker *marker, unsigned paint, const uint64_t *items,
                         size_t count)
{
    marker->paint = paint;
    memcpy(marker->stack, items, count * sizeof *items);
    marker->top = marker->stack + count;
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
        marker->tracer = (wisp_tracer){trace_strong, scan_structs, trace_ephemeron};
        marker->team = team;
        marker->top = marker->stack;
    }
    return marker;
}
