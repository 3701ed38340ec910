/* Reading a thread's registers and stack conservatively. */
#ifndef WISP_WORLD_SCAN_H
#define WISP_WORLD_SCAN_H

#include "world/world.h"

/* The callee-saved registers. setjmp will not do: glibc scrambles the frame pointer. */
struct wisp__registers {
#ifdef __x86_64__
    uintptr_t saved[6];
#else
    uintptr_t saved[20];
#endif
};

/* Gives the stack pointer, above which every local of the callers now lies. The caller must not be
 * inlined, and must keep `registers` on its real stack, not ASan's. */
static inline __attribute__((always_inline)) const char *
wisp__spill_registers(struct wisp__registers *registers)
{
    const char *sp;
#ifdef __x86_64__
    __asm__ volatile("movq %%rbx, 0(%2); movq %%rbp, 8(%2); movq %%r12, 16(%2);"
                     "movq %%r13, 24(%2); movq %%r14, 32(%2); movq %%r15, 40(%2); movq %%rsp, %0"
                     : "=r"(sp), "=m"(*registers)
                     : "r"(registers));
#else
    __asm__ volatile("stp x19, x20, [%2, 0]; stp x21, x22, [%2, 16]; stp x23, x24, [%2, 32];"
                     "stp x25, x26, [%2, 48]; stp x27, x28, [%2, 64]; stp x29, x30, [%2, 80];"
                     "stp d8, d9, [%2, 96]; stp d10, d11, [%2, 112]; stp d12, d13, [%2, 128];"
                     "stp d14, d15, [%2, 144]; mov %0, sp"
                     : "=r"(sp), "=m"(*registers)
                     : "r"(registers));
#endif
    return sp;
}

/* Stops the compiler from reusing their place, or the frame, before this point. */
static inline __attribute__((always_inline)) void
wisp__keep_registers(const struct wisp__registers *registers)
{
    __asm__ volatile("" : : "m"(*registers) : "memory");
}

static inline bool wisp__on_known_stack(const struct wisp__host *host, uintptr_t sp)
{
    return sp >= (uintptr_t)host->stack_low && sp < (uintptr_t)host->stack_high;
}

/* Records, for the marker, the stack that the running thread is about to be suspended on. */
void wisp__note_stack(wisp_thread *t, const char *stack_low);

typedef void wisp__word_fn(uintptr_t word, void *arg);

/* Visits each word from `stack_low` up that points into the heap, or just past it. */
void wisp__scan_stack(const wisp_thread *t, const char *stack_low, wisp__word_fn *visit, void *arg);

typedef void wisp__granule_fn(size_t granule, void *arg);

/* Visits each object that a stopped thread's locals may refer to, perhaps more than once.
 * Gives the bytes that it read. */
size_t wisp__scan_locals(const wisp_thread *t, wisp__granule_fn *visit, void *arg);

#endif
