/* The byte buffer.
 *
 * Invariants:
 * - All state is under the lock. Blocks are allocated and counted before it is taken, and freed
 *   after it is released.
 * - An append or a reserve that copies much holds the lock inside a blocking region. It enters the
 *   region before it locks and leaves after it unlocks, so no holder ever parks.
 * - The block that the latest peek showed is `viewed`. Its bytes do not move, and it is not freed,
 *   until the view ends. It may be older than `block`.
 * - While `reserved`, the room after `end` stays where it is.
 * - For a forked child, the waiting bytes are right after each single store: a new block is filled
 *   before it is published, and `start > end` means that they have just moved to the front. */
#include <errno.h>
#include <string.h>

#include <wisp/atomic.h>
#include <wisp/buffer.h>
#include <wisp/heap.h>
#include <wisp/object.h>

#include "base/check.h"
#include "base/object_lock.h"
#include "base/offheap.h"
#include "base/os.h"
#include "base/report.h"
#include "base/testing.h"
#include "containers/bulk.h"
#include "runtime/heap.h"
#include "world/require.h"

enum {
    SMALLEST_BLOCK = 256,
    LARGEST_IDLE_BLOCK = 256 * 1024
};

/* Keeps the order of a lock holder's stores, for a forked child. */
#define STORE_IN_ORDER(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)

struct block {
    size_t capacity;
    size_t start;
    size_t end;
    char bytes[];
};

/* Gives a finalized buffer a second finalizer. Each refers to the other. */
typedef struct wisp__buffer_heir {
    WISP_GUARDED(wisp_buffer *) buffer;
} wisp__buffer_heir;

struct wisp_buffer {
    WISP_GUARDED(wisp__buffer_heir *) heir;
    struct block *block;
    struct block *viewed;
    wisp__object_lock lock;
    /* The holder is copying much. Relaxed everywhere: it only tells waiters where to wait. */
    atomic_bool is_slow;
    bool reserved;
    bool closed;
};

/* Blocks to free once the lock is released. */
struct garbage {
    struct block *ended_view;
    struct block *replaced;
};

static size_t length_of(const struct block *block)
{
    return block ? block->end - block->start : 0;
}

static size_t room_of(const struct block *block)
{
    return block ? block->capacity - block->end : 0;
}

/* A power of two in all, which the allocator does not round up. */
static struct block *new_block(wisp_thread *t, size_t waiting, size_t extra)
{
    struct block *block = NULL;
    size_t size = SMALLEST_BLOCK;
    if (extra <= SIZE_MAX / 8) {
        /* Room in proportion to what is copied makes appending amortized constant time. */
        size_t needed = sizeof *block + waiting + (extra > waiting / 2 ? extra : waiting / 2);
        while (size < needed)
            size *= 2;
        block = wisp__malloc_external(size);
    }
    if (!block) {
        wisp__fail(ENOMEM, "no memory for %zu more bytes in a buffer of %zu", extra, waiting);
        return NULL;
    }
    *block = (struct block){.capacity = size - sizeof *block};
    wisp_external_add(t, size);
    return block;
}

static void free_block(wisp_thread *t, struct block *block)
{
    if (block) {
        wisp_external_remove(t, sizeof *block + block->capacity);
        wisp__free_external(block);
    }
}

static void lock(wisp_buffer *buffer)
{
    wisp__object_lock_acquire(&buffer->lock);
    if (buffer->block && buffer->block->start > buffer->block->end)
        buffer->block->start = 0;
}

static void unlock(wisp_thread *t, wisp_buffer *buffer, const struct garbage *garbage)
{
    atomic_store_explicit(&buffer->is_slow, false, memory_order_relaxed);
    wisp__object_lock_release(&buffer->lock);
    free_block(t, garbage->ended_view);
    free_block(t, garbage->replaced);
}

static void end_view(wisp_buffer *buffer, struct garbage *garbage)
{
    WISP__CHECK(wisp__object_lock_is_held(&buffer->lock));
    if (buffer->viewed != buffer->block)
        garbage->ended_view = buffer->viewed;
    buffer->viewed = NULL;
}

static void replace_block(wisp_buffer *buffer, struct block *block, struct garbage *garbage)
{
    WISP__CHECK(wisp__object_lock_is_held(&buffer->lock));
    if (buffer->block != buffer->viewed)
        garbage->replaced = buffer->block;
    STORE_IN_ORDER(buffer->block, block);
}

/* Moves the waiting bytes to the front if that copies no more than was consumed. */
static void compact(wisp_buffer *buffer)
{
    WISP__CHECK(wisp__object_lock_is_held(&buffer->lock));
    struct block *block = buffer->block;
    size_t length = length_of(block);
    if (!block || block == buffer->viewed || buffer->reserved || block->start <= length)
        return;
    memcpy(block->bytes, block->bytes + block->start, length);
    STORE_IN_ORDER(block->end, length);
    wisp__step("buffer.compacted");
    STORE_IN_ORDER(block->start, 0);
}

static void drop_front(wisp_buffer *buffer, size_t length, struct garbage *garbage)
{
    WISP__CHECK(wisp__object_lock_is_held(&buffer->lock));
    struct block *block = buffer->block;
    if (!block)
        return;
    STORE_IN_ORDER(block->start, block->start + length);
    if (length_of(block) || buffer->reserved)
        return;
    if (block->capacity > LARGEST_IDLE_BLOCK || buffer->closed)
        replace_block(buffer, NULL, garbage);
    else
        compact(buffer);
}

static void drop_all(wisp_buffer *buffer, struct garbage *garbage)
{
    if (buffer->reserved)
        drop_front(buffer, length_of(buffer->block), garbage);
    else
        replace_block(buffer, NULL, garbage);
}

static int refuse_write(const wisp_buffer *buffer, bool appending)
{
    if (buffer->closed)
        return wisp__fail(EPIPE, "the buffer has been killed or finalized");
    if (appending && buffer->reserved)
        return wisp__fail(EBUSY, "wisp_buffer_append: a reserve awaits its commit");
    return 0;
}

/* Locks for a write of `length` bytes. If that will copy much, or must wait for such a copy, it
 * first asks for a blocking region, and sets `*in_bulk` if it gets one. */
static void lock_for_write(wisp_thread *t, wisp_buffer *buffer, size_t length, bool appending,
                           bool *in_bulk)
{
    bool is_slow = atomic_load_explicit(&buffer->is_slow, memory_order_relaxed);
    for (size_t expected = is_slow ? WISP__BULK_BYTES : 0;;) {
        if (!*in_bulk)
            *in_bulk = wisp__bulk_begin(t, expected);
        lock(buffer);
        size_t moved = room_of(buffer->block) < length ? length_of(buffer->block) : 0;
        size_t copied = wisp__max(appending ? length : 0, moved);
        is_slow = wisp__is_bulk(copied);
        /* A region that was declined for this much would be declined again. */
        if (!is_slow || *in_bulk || copied <= expected)
            break;
        wisp__object_lock_release(&buffer->lock);
        expected = copied;
    }
    atomic_store_explicit(&buffer->is_slow, is_slow, memory_order_relaxed);
}

/* On success the lock is held, and the block has room for `length` bytes. Either way the caller
 * passes `*in_bulk` to wisp__bulk_end. */
static int lock_with_room(wisp_thread *t, wisp_buffer *buffer, size_t length, bool appending,
                          struct garbage *garbage, bool *in_bulk)
{
    if (wisp__check_own(t, appending ? "wisp_buffer_append" : "wisp_buffer_reserve", buffer))
        return EINVAL;
    struct block *spare = NULL;
    for (;;) {
        lock_for_write(t, buffer, length, appending, in_bulk);
        int error = refuse_write(buffer, appending);
        size_t waiting = length_of(buffer->block);
        if (!error && room_of(buffer->block) < length)
            compact(buffer);
        if (!error && buffer->block && room_of(buffer->block) >= length) {
            garbage->replaced = spare;
            return 0;
        }
        if (!error && spare && waiting + length <= spare->capacity) {
            if (waiting)
                memcpy(spare->bytes, buffer->block->bytes + buffer->block->start, waiting);
            spare->end = waiting;
            wisp__step("buffer.copied");
            replace_block(buffer, spare, garbage);
            return 0;
        }
        unlock(t, buffer, &(struct garbage){.replaced = spare});
        if (error)
            return error;
        spare = new_block(t, waiting, length);
        if (!spare)
            return ENOMEM;
        wisp__step("buffer.allocated");
    }
}

static void buffer_dispose(wisp_thread *t, void *self)
{
    wisp_buffer *buffer = self;
    struct garbage garbage = {0};
    lock(buffer);
    buffer->closed = true;
    drop_all(buffer, &garbage);
    unlock(t, buffer, &garbage);
}

/* Frees what an unfinished peek or reserve kept from dispose. */
static void free_open_blocks(wisp_thread *t, wisp_buffer *buffer)
{
    struct garbage garbage = {0};
    lock(buffer);
    buffer->reserved = false;
    end_view(buffer, &garbage);
    drop_all(buffer, &garbage);
    unlock(t, buffer, &garbage);
}

static void heir_finalize(wisp_thread *t, void *self)
{
    free_open_blocks(t, ((wisp__buffer_heir *)self)->buffer);
}

WISP_STATIC_TYPE(wisp__buffer_heir, WISP_FIELDS(WISP_REF(wisp__buffer_heir, buffer, wisp_buffer)),
                 .finalize = heir_finalize, .guarded = true);

/* An owner's finalizer may have brought the buffer back to life and be using an open peek or
 * reserve, so those bytes wait until it is unreachable again. */
static void buffer_finalize(wisp_thread *t, void *self)
{
    wisp_buffer *buffer = self;
    lock(buffer);
    buffer->closed = true;
    bool in_use = buffer->viewed || buffer->reserved;
    wisp__object_lock_release(&buffer->lock);
    wisp__buffer_heir *heir =
        in_use && !wisp__heap_is_closing(t) ? WISP_NEW(t, wisp__buffer_heir) : NULL;
    if (!heir) {
        free_open_blocks(t, buffer);
        return;
    }
    WISP_STORE(t, heir->buffer, buffer);
    WISP_STORE(t, buffer->heir, heir);
}

WISP_EXPORT_TYPE(wisp_buffer, WISP_FIELDS(WISP_REF(wisp_buffer, heir, wisp__buffer_heir)),
                 .dispose = buffer_dispose, .finalize = buffer_finalize, .guarded = true);

wisp_buffer *wisp_buffer_new(wisp_thread *t)
{
    return WISP_NEW(t, wisp_buffer);
}

size_t wisp_buffer_length(wisp_buffer *buffer)
{
    wisp__refuse_in_hook(__func__);
    if (!buffer)
        return 0;
    lock(buffer);
    size_t length = length_of(buffer->block);
    wisp__object_lock_release(&buffer->lock);
    return length;
}

int wisp_buffer_append(wisp_thread *t, wisp_buffer *buffer, const void *bytes, size_t length)
{
    wisp__refuse_in_hook(__func__);
    if (!buffer || (!bytes && length))
        return wisp__fail(EINVAL, "wisp_buffer_append: the buffer or the bytes are NULL");
    struct garbage garbage = {0};
    bool in_bulk = false;
    int error = lock_with_room(t, buffer, length, true, &garbage, &in_bulk);
    if (!error) {
        struct block *block = buffer->block;
        if (length)
            memcpy(block->bytes + block->end, bytes, length);
        wisp__step("buffer.appended");
        STORE_IN_ORDER(block->end, block->end + length);
        unlock(t, buffer, &garbage);
    }
    wisp__bulk_end(t, in_bulk);
    return error;
}

void *wisp_buffer_reserve(wisp_thread *t, wisp_buffer *buffer, size_t length, size_t *room)
{
    wisp__refuse_in_hook(__func__);
    struct garbage garbage = {0};
    if (!buffer) {
        wisp__fail(EINVAL, "wisp_buffer_reserve: the buffer is NULL");
        return NULL;
    }
    bool in_bulk = false;
    char *space = NULL;
    int error = lock_with_room(t, buffer, length, false, &garbage, &in_bulk);
    if (error) {
        errno = error;
    } else {
        buffer->reserved = true;
        space = buffer->block->bytes + buffer->block->end;
        if (room)
            *room = room_of(buffer->block);
        unlock(t, buffer, &garbage);
    }
    wisp__bulk_end(t, in_bulk);
    WISP_KEEP(buffer);
    return space;
}

int wisp_buffer_commit(wisp_thread *t, wisp_buffer *buffer, size_t length)
{
    wisp__refuse_in_hook(__func__);
    if (!buffer)
        return wisp__fail(EINVAL, "wisp_buffer_commit: the buffer is NULL");
    struct garbage garbage = {0};
    lock(buffer);
    size_t room = buffer->reserved ? room_of(buffer->block) : 0;
    int error = refuse_write(buffer, false);
    if (error) {
        buffer->reserved = false;
        drop_all(buffer, &garbage);
    } else if (length > room) {
        error = wisp__fail(ERANGE, "wisp_buffer_commit: %zu bytes, of %zu reserved", length, room);
    } else if (buffer->reserved) {
        STORE_IN_ORDER(buffer->block->end, buffer->block->end + length);
        buffer->reserved = false;
    }
    unlock(t, buffer, &garbage);
    return error;
}

const void *wisp_buffer_peek(wisp_thread *t, wisp_buffer *buffer, size_t *length)
{
    wisp__refuse_in_hook(__func__);
    const char *bytes = "";
    size_t waiting = 0;
    if (buffer) {
        struct garbage garbage = {0};
        lock(buffer);
        end_view(buffer, &garbage);
        waiting = length_of(buffer->block);
        if (waiting) {
            buffer->viewed = buffer->block;
            bytes = buffer->block->bytes + buffer->block->start;
        }
        unlock(t, buffer, &garbage);
    }
    if (length)
        *length = waiting;
    return bytes;
}

int wisp_buffer_consume(wisp_thread *t, wisp_buffer *buffer, size_t length)
{
    wisp__refuse_in_hook(__func__);
    if (!buffer)
        return wisp__fail(EINVAL, "wisp_buffer_consume: the buffer is NULL");
    struct garbage garbage = {0};
    lock(buffer);
    size_t waiting = length_of(buffer->block);
    if (length <= waiting) {
        end_view(buffer, &garbage);
        drop_front(buffer, length, &garbage);
    }
    unlock(t, buffer, &garbage);
    if (length > waiting)
        return wisp__fail(ERANGE, "wisp_buffer_consume: %zu bytes, of %zu waiting", length,
                          waiting);
    return 0;
}

size_t wisp_buffer_read(wisp_thread *t, wisp_buffer *buffer, void *bytes, size_t capacity)
{
    wisp__refuse_in_hook(__func__);
    if (!buffer || !bytes)
        return 0;
    struct garbage garbage = {0};
    lock(buffer);
    size_t length = length_of(buffer->block);
    if (length > capacity)
        length = capacity;
    if (length)
        memcpy(bytes, buffer->block->bytes + buffer->block->start, length);
    end_view(buffer, &garbage);
    drop_front(buffer, length, &garbage);
    unlock(t, buffer, &garbage);
    return length;
}

void wisp_buffer_clear(wisp_thread *t, wisp_buffer *buffer)
{
    wisp__refuse_in_hook(__func__);
    if (!buffer)
        return;
    struct garbage garbage = {0};
    lock(buffer);
    drop_all(buffer, &garbage);
    unlock(t, buffer, &garbage);
}
