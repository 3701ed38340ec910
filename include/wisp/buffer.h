/* A growable queue of bytes for I/O. The buffer is a managed object; its bytes are off the heap,
 * count toward pacing, and are freed when it is killed or finalized.
 *
 * Each call is atomic, so any number of threads may append and read. Without copying, one writer at
 * a time may reserve and commit, while one reader at a time peeks and consumes.
 *
 * A pointer to the bytes does not keep the buffer alive: a later call on the buffer does, and so
 * does WISP_KEEP. Except for wisp_buffer_new, calls need no scope while the buffer is kept alive.
 * They may wait briefly for another thread's call on the same buffer, and park only if they say so.
 * A failed call changes nothing. A NULL buffer is empty, and gives EINVAL where a call can fail. */
#ifndef WISP_BUFFER_H
#define WISP_BUFFER_H

#include <wisp/type.h>

WISP__BEGIN

/* List a field of this type with WISP_REF(T, f, wisp_buffer). */
typedef struct wisp_buffer wisp_buffer;
WISP_EXPORT_DECLARE(wisp_buffer);

/* An empty buffer. Needs a scope; may park, block and fail as wisp_new. */
WISP__API wisp_buffer *wisp_buffer_new(wisp_thread *t);

/* The number of bytes waiting to be read. Cannot fail. */
WISP__API size_t wisp_buffer_length(wisp_buffer *buffer);

/* Adds bytes at the end. May park and block. Fails with ENOMEM, EBUSY between a reserve and its
 * commit, or EPIPE once the buffer is killed or finalized. */
WISP__API int wisp_buffer_append(wisp_thread *t, wisp_buffer *buffer, const void *bytes,
                                 size_t length);

/* Room for at least `length` bytes at the end, valid until the commit that must follow, or the next
 * reserve. `room`, if given, receives how many fit. May park and block.
 * Fails with ENOMEM, or EPIPE once the buffer is killed or finalized. */
WISP__API void *wisp_buffer_reserve(wisp_thread *t, wisp_buffer *buffer, size_t length,
                                    size_t *room);

/* Adds the first `length` reserved bytes, which may be none, and ends the reservation. Fails with
 * ERANGE for more than the room, or EPIPE, dropping them, if the buffer was killed meanwhile. */
WISP__API int wisp_buffer_commit(wisp_thread *t, wisp_buffer *buffer, size_t length);

/* All the waiting bytes, in one piece; never NULL. They stay valid, whatever is appended, cleared
 * or killed, until the next peek, consume or read. Cannot fail. */
WISP__API const void *wisp_buffer_peek(wisp_thread *t, wisp_buffer *buffer, size_t *length);

/* Drops the first `length` bytes. Fails with ERANGE if fewer are waiting. */
WISP__API int wisp_buffer_consume(wisp_thread *t, wisp_buffer *buffer, size_t length);

/* Moves up to `capacity` bytes from the front to `bytes`, and gives their number. It copies without
 * parking, so make a very large read in a blocking region. Cannot fail. */
WISP__API size_t wisp_buffer_read(wisp_thread *t, wisp_buffer *buffer, void *bytes,
                                  size_t capacity);

/* Drops the waiting bytes, and frees the memory that no peek or reserve is using. Cannot fail. */
WISP__API void wisp_buffer_clear(wisp_thread *t, wisp_buffer *buffer);

WISP__END

#endif
