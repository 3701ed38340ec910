/* Private: what wisp.hpp needs from the library. Programs compile it in, so it only ever grows. */
#ifndef WISP_CXX_SUPPORT_H
#define WISP_CXX_SUPPORT_H

#include <wisp/event.h>

WISP__BEGIN

/* A scope's place may be a file's name alone, with the line in the pointer's bits from here up. */
#define WISP__PLACE_LINE_SHIFT 48

/* In wisp_field.flags of a type's only field: its words are any bits at all, as a block's are. If
 * the type is guarded, those that are no strong pointers may be written without the barrier. */
#define WISP__FIELD_ANY_BITS (1U << 31)

WISP__INLINE bool wisp__has_any_bits(const wisp_type *type)
{
    return type->field_count == 1 && (type->fields->flags & WISP__FIELD_ANY_BITS);
}

/* The handle of the innermost wisp::scope; NULL outside one, and in a wisp::blocking region. It is
 * in the library so that the program and all its modules share it, whatever their visibility. */
WISP__API extern __thread wisp_thread *wisp__cxx_thread;

/* Reports misuse, and aborts. */
WISP__API __attribute__((noreturn, cold)) void wisp__cxx_misuse(const char *what,
                                                                const char *problem);

/* Follows the store of a strong pointer to `place`: takes the barrier if that is in the heap, and
 * aborts unless it is there or on the thread's stack. */
WISP__API void wisp__cxx_stored(wisp_thread *t, const void *place, const void *value);

/* Aborts unless `place` is on the thread's stack. */
WISP__API void wisp__cxx_check_scope(wisp_thread *t, const void *place);

/* Aborts unless plain pointers beside `place` keep their objects alive. */
WISP__API void wisp__cxx_check_allocator(wisp_thread *t, const void *place);

/* The start of the object that `inside` points into. Needs a scope. Fails with EINVAL. */
WISP__API void *wisp__cxx_object_holding(wisp_thread *t, const void *inside);

/* As wisp_new_block, for contents whose every strong pointer is stored with the barrier. */
WISP__API void *wisp__new_guarded_block(wisp_thread *t, size_t size);

/* As wisp_event_bind, but the handler gets the address that lies `offset` bytes into `target`. */
WISP__API int wisp__event_bind_inside(wisp_thread *t, wisp_event *event, void *target,
                                      size_t offset, wisp_event_fn *handler, wisp_binding *binding);

WISP__END

#endif
