/* A lock-free stack, for any number of pushers and poppers: Concurrency Kit's, behind one wrapper.
 * A pop sees all that was written before the push. An entry's memory must stay mapped while any
 * thread may pop. */
#ifndef WISP_BASE_STACK_H
#define WISP_BASE_STACK_H

#include <stdbool.h>

struct wisp__stack_entry {
    void *next;
};

struct wisp__stack {
    _Alignas(16) void *head_and_generation[2];
};

/* Makes the stack empty. No other thread may be using it. */
void wisp__stack_init(struct wisp__stack *stack);
void wisp__stack_push(struct wisp__stack *stack, struct wisp__stack_entry *entry);
/* NULL if it is empty. */
struct wisp__stack_entry *wisp__stack_pop(struct wisp__stack *stack);
/* Only a hint, which orders nothing: another thread may push or pop at once. */
bool wisp__stack_is_empty(const struct wisp__stack *stack);

#endif
