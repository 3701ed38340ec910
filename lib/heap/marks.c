#include "heap/marks.h"

void wisp__marks_fill(struct wisp__space *space, size_t first, size_t end, size_t stride,
                      uint8_t mark)
{
    static const uint64_t slot_starts[] = {
        [1] = 0x0101010101010101U, [2] = 0x0001000100010001U, [4] = 0x0000000100000001U};
    _Atomic uint8_t *marks = space->marks;
    size_t at = first;
    if (stride <= 4 && stride != 3) {
        for (; at < end && at % 8 != 0; at += stride)
            atomic_store_explicit(&marks[at], mark, memory_order_relaxed);
        uint64_t word = slot_starts[stride] * mark;
#pragma GCC unroll 4
        for (; at + 8 <= end; at += 8)
            __atomic_store_n((wisp__mark_word *)&marks[at], word, __ATOMIC_RELAXED);
    }
    for (; at < end; at += stride)
        atomic_store_explicit(&marks[at], mark, memory_order_relaxed);
}
