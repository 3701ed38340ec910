/* The mark byte of each granule. Only the first granule of a slot in use is not FREE.
 *
 *   FREE -> colour              a thread takes the slot in a run or a batch
 *   colour -> FREE              the pause revokes it unused
 *   old colour -> colour        the marker reaches it
 *   old colour -> colour|DOOMED the marker reaches it only from an unreachable finalizable object
 *   old colour -> FREE          the sweeper, after it clears the serial
 *   DOOMED -> none, or DUE      the sweeper, after it clears the serial
 *   DUE -> PENDING              the end of the sweep
 *   PENDING -> none             the finalizer thread, in a scope
 *
 * The two colours alternate, so the pause clears nothing: what the last collection painted is
 * unmarked for the next. */
#ifndef WISP_HEAP_MARKS_H
#define WISP_HEAP_MARKS_H

#include "base/check.h"
#include "heap/space.h"

enum {
    WISP__MARK_FREE = 0,
    WISP__MARK_COLOUR_A = 1,
    WISP__MARK_COLOUR_B = 2,
    WISP__MARK_COLOURS = 3,
    WISP__MARK_DOOMED = 4,    /* kept for a finalizer, but dead to weak pointers */
    WISP__MARK_FINALIZED = 8, /* has been queued once, and never is again */
    WISP__MARK_DUE = 16,      /* to be queued when the sweep ends */
    WISP__MARK_PENDING = 32,  /* queued, and so a root */
    WISP__MARK_AWAITED = 64   /* an unmarked key that ephemerons wait for */
};

#define WISP__EVERY_BYTE(mark) (0x0101010101010101U * (uint64_t)(mark))

/* Eight marks, for relaxed atomic access. */
typedef uint64_t __attribute__((may_alias)) wisp__mark_word;

static inline uint8_t wisp__other_colour(uint8_t colour)
{
    return colour ^ WISP__MARK_COLOURS;
}

/* Every object becomes unmarked, but stays alive to weak pointers. */
static inline void wisp__colours_begin_mark(struct wisp__space *space)
{
    WISP__CHECK(wisp__is_stopped(space));
    space->marked_colour = space->fresh_colour = wisp__other_colour(space->marked_colour);
    space->live_colours = WISP__MARK_COLOURS;
}

/* What is still unmarked dies to weak pointers, and every page becomes unswept. */
static inline void wisp__colours_end_mark(struct wisp__space *space)
{
    WISP__CHECK(wisp__is_stopped(space));
    space->live_colours = space->page_colour = space->marked_colour;
}

/* Whether a mark is looking for what the roots reach. In a scope this cannot change. */
static inline bool wisp__is_tracing(const struct wisp__space *space)
{
    return space->live_colours == WISP__MARK_COLOURS;
}

/* During a concurrent mark a new guarded object is born marked, since the barrier sees all that is
 * stored in it. An unguarded one is born unmarked, so that pauses read it only if it is reached. So
 * is one without pointers: it costs little to mark later, and may well be dead by then. */
static inline bool wisp__is_born_marked(const struct wisp__layout *layout)
{
    return layout->is_guarded && layout->op_count != 0;
}

static inline uint8_t wisp__colour_of_new(const struct wisp__space *space,
                                          const struct wisp__layout *layout)
{
    return wisp__is_born_marked(layout) ? space->fresh_colour : space->page_colour;
}

/* Relaxed: a slot's owner, or the pause, orders the accesses that matter. */
static inline uint8_t wisp__mark(const struct wisp__space *space, size_t granule)
{
    return atomic_load_explicit(&space->marks[granule], memory_order_relaxed);
}

static inline void wisp__set_mark(struct wisp__space *space, size_t granule, unsigned mark)
{
    atomic_store_explicit(&space->marks[granule], (uint8_t)mark, memory_order_relaxed);
}

/* Whether the last mark reached it from the roots, or it was allocated since. */
static inline bool wisp__mark_is_live(const struct wisp__space *space, uint8_t mark)
{
    return (mark & space->live_colours) && !(mark & WISP__MARK_DOOMED);
}

/* The granule of `obj` if that is the start of a slot in use, or else WISP__NO_GRANULE. */
static inline size_t wisp__granule_of_object(const struct wisp__space *space, const void *obj)
{
    size_t granule = wisp__granule_of(space, obj);
    return granule < wisp__granule_count(space) && wisp__mark(space, granule) != WISP__MARK_FREE
               ? granule
               : WISP__NO_GRANULE;
}

/* The object that a strong pointer keeps alive, or WISP__NO_GRANULE. It may point inside. */
static inline size_t wisp__object_holding(const struct wisp__space *space, const void *pointer)
{
    size_t granule = wisp__granule_of_object(space, pointer);
    return granule != WISP__NO_GRANULE
               ? granule
               : wisp__space_object_at(space, (uintptr_t)pointer - (uintptr_t)space->base);
}

/* The first granule in [from, end) whose mark has one of `bits`, or else `end`. */
static inline size_t wisp__next_mark_with(const struct wisp__space *space, size_t from, size_t end,
                                          unsigned bits)
{
    const wisp__mark_word *words = (const void *)space->marks;
    for (; from < end; from = (from | 7) + 1) {
        uint64_t found =
            __atomic_load_n(&words[from / 8], __ATOMIC_RELAXED) & WISP__EVERY_BYTE(bits);
        if ((found >>= from % 8 * 8) != 0)
            return wisp__min(from + (size_t)__builtin_ctzll(found) / 8, end);
    }
    return end;
}

struct wisp__mark_walk {
    size_t word; /* the next to read */
    size_t end_word;
    uint64_t found; /* in the word before: the lowest bit of each mark that is yet to be given */
    bool has_ended;
};

static inline struct wisp__mark_walk wisp__walk_marks(const struct wisp__space *space,
                                                      const struct wisp__page *page)
{
    return (struct wisp__mark_walk){
        .word = wisp__slot_granule(space, page, 0) / 8,
        .end_word = wisp__slot_granule(space, page, page->slot_count - 1U) / 8 + 1};
}

/* Reads each word once: reading it again after a store to one of its marks would stall. */
static inline bool wisp__walk_to_mark_with(const struct wisp__space *space,
                                           struct wisp__mark_walk *walk, unsigned bits,
                                           size_t *granule)
{
    const wisp__mark_word *words = (const void *)space->marks;
    while (walk->found == 0) {
        if (walk->word == walk->end_word)
            return false;
        uint64_t set =
            __atomic_load_n(&words[walk->word++], __ATOMIC_RELAXED) & WISP__EVERY_BYTE(bits);
        walk->found = (((set & WISP__EVERY_BYTE(127)) + WISP__EVERY_BYTE(127)) | set) >> 7 &
                      WISP__EVERY_BYTE(1);
    }
    *granule = (walk->word - 1) * 8 + (size_t)__builtin_ctzll(walk->found) / 8;
    walk->found &= walk->found - 1;
    return true;
}

/* Loops over the objects of a page in use whose marks have one of `bits`. If the body changes the
 * marks of later objects, the loop may go by their old ones. */
#define WISP__EACH_MARK_WITH(space, page, bits, granule)                                           \
    for (struct wisp__mark_walk granule##_walk = wisp__walk_marks((space), (page));                \
         !granule##_walk.has_ended; granule##_walk.has_ended = true)                               \
        for (size_t granule; wisp__walk_to_mark_with((space), &granule##_walk, (bits), &(granule));)

/* Sets the mark of each slot in [first, end), for slots of `stride` granules. */
void wisp__marks_fill(struct wisp__space *space, size_t first, size_t end, size_t stride,
                      uint8_t mark);

#endif
