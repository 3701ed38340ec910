#include "base/stack.h"

/* The static analyzer would otherwise get a generic port that has no double-width CAS. */
#define CK_USE_CC_BUILTINS 0
#include <ck_cc.h>
/* ck must become part of the wrappers, which state its ordering in terms that TSan knows. */
#undef CK_CC_INLINE
#define CK_CC_INLINE inline __attribute__((always_inline, no_sanitize_thread))
#include <ck_stack.h>

#include "base/sanitizer.h"

#ifdef WISP__TSAN
#include <sanitizer/tsan_interface.h>
#endif

_Static_assert(sizeof(struct wisp__stack) == sizeof(ck_stack_t), "the stack is ck's");
_Static_assert(sizeof(struct wisp__stack_entry) == sizeof(ck_stack_entry_t), "the entry is ck's");

void wisp__stack_init(struct wisp__stack *stack)
{
    /* ck counts pops in a char pointer, and adding to NULL is undefined. */
    *stack = (struct wisp__stack){{NULL, stack}};
}

__attribute__((no_sanitize_thread)) void wisp__stack_push(struct wisp__stack *stack,
                                                          struct wisp__stack_entry *entry)
{
#ifdef WISP__TSAN
    __tsan_release(stack);
#endif
    wisp__fence(memory_order_release); /* pairs with the acquire in pop; ck orders only stores */
    ck_stack_push_mpmc((ck_stack_t *)stack, (ck_stack_entry_t *)entry);
}

__attribute__((no_sanitize_thread)) struct wisp__stack_entry *
wisp__stack_pop(struct wisp__stack *stack)
{
    ck_stack_entry_t *entry = ck_stack_pop_mpmc((ck_stack_t *)stack);
    wisp__fence(memory_order_acquire); /* pairs with the release in push */
#ifdef WISP__TSAN
    __tsan_acquire(stack);
#endif
    return (struct wisp__stack_entry *)entry;
}

__attribute__((no_sanitize_thread)) bool wisp__stack_is_empty(const struct wisp__stack *stack)
{
    return !ck_pr_load_ptr(&((const ck_stack_t *)stack)->head);
}
