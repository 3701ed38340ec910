/* The write barrier: what a store to a guarded field does while a concurrent mark is on.
 *
 * The invariant: an object that the marker has scanned, or will never scan because it is new, does
 * not point to an unmarked one, unless the last pause will read it again. Stacks, root sources and
 * unguarded objects are read again. Guarded objects and root handles are not, so each store to one
 * marks the value that it stored. The value that it overwrote needs nothing: wherever else that is
 * kept, one of the same two rules covers it.
 *
 * - No safepoint lies between a store and its barrier, and only a pause turns the barrier on or
 * off.
 * - The value may be any bits at all. Marking a dead object by chance only keeps it for one cycle.
 */
#include <errno.h>

#include <wisp/atomic.h>

#include "base/offheap.h"
#include "base/shared_bytes.h"
#include "base/testing.h"
#include "collect/marker.h"
#include "heap/marks.h"
#include "heap/shadow.h"
#include "world/require.h"

static __attribute__((noinline)) bool start_buffer(wisp_thread *t)
{
    wisp__grey_hand_in(&t->world->greys, &t->grey);
    int saved = errno;
    struct wisp__grey *grey = wisp__malloc(sizeof *grey);
    errno = saved;
    if (!grey)
        return false;
    grey->count = 0;
    /* Here and below: a child that is forked at any point takes only what has been written. */
    atomic_signal_fence(memory_order_seq_cst);
    t->grey = grey;
    return true;
}

static void shade(wisp_thread *t, uintptr_t bits)
{
    struct wisp__space *space = t->space;
    size_t offset = bits - (uintptr_t)space->base;
    size_t granule = offset / WISP__GRANULE_BYTES;
    if (granule >= wisp__granule_count(space) ||
        (wisp__mark(space, granule) & space->marked_colour))
        return;
    uintptr_t item = wisp__mark_for_stack(space, offset, space->marked_colour);
    if (item == 0)
        return;
    wisp__step("barrier.marked");
    if (WISP__UNLIKELY(!t->grey || t->grey->count == WISP__GREY_ITEMS) && !start_buffer(t)) {
        wisp__leave_for_rescan(space, item);
        return;
    }
    t->grey->items[t->grey->count] = item;
    atomic_signal_fence(memory_order_seq_cst);
    t->grey->count++;
}

void wisp__barrier_slow(wisp_thread *t, const void *field, uintptr_t bits)
{
    /* Outside a scope a pause may be taking the buffer. A store there has no strong pointer. */
    if (WISP__UNLIKELY(!wisp__in_scope(t)))
        return;
    wisp__step("barrier.stored");
    if (WISP__UNLIKELY(t->space->shadow != NULL))
        wisp__shadow_note(t->space, field);
    if (wisp__is_tracing(t->space))
        shade(t, bits);
}

/* The barrier gets the bits that were written, whatever the source holds by then. */
static void copy_word(wisp_thread *t, char *to, const char *from_or_null)
{
    uintptr_t bits = 0;
    if (from_or_null)
        wisp__shared_load(&bits, from_or_null, sizeof bits);
    wisp__shared_store(to, &bits, sizeof bits);
    wisp__barrier(t, to, &bits);
}

/* The bytes before the first whole word, or after the last, hold no pointer. */
static void copy_rest(char *to, const char *from_or_null, size_t bytes)
{
    char rest[sizeof(uintptr_t)] = {0};
    if (from_or_null)
        wisp__shared_load(rest, from_or_null, bytes);
    wisp__shared_store(to, rest, bytes);
}

static const char *plus(const char *from_or_null, size_t bytes)
{
    return from_or_null ? from_or_null + bytes : NULL;
}

void wisp__copy(wisp_thread *t, const void *destination, const void *source_or_null, size_t bytes)
{
    wisp__require_scope(t, "WISP_COPY");
    if (bytes == 0)
        return;
    const size_t word = sizeof(uintptr_t);
    char *to = (char *)(uintptr_t)destination;
    const char *from = source_or_null;
    size_t head = wisp__min(-(uintptr_t)to % word, bytes);
    size_t tail = head + (bytes - head) / word * word;
    if ((uintptr_t)to - (uintptr_t)from >= bytes) {
        copy_rest(to, from, head);
        for (size_t at = head; at < tail; at += word)
            copy_word(t, to + at, plus(from, at));
        copy_rest(to + tail, plus(from, tail), bytes - tail);
    } else {
        copy_rest(to + tail, plus(from, tail), bytes - tail);
        for (size_t at = tail; at > head; at -= word)
            copy_word(t, to + at - word, plus(from, at - word));
        copy_rest(to, from, head);
    }
}
