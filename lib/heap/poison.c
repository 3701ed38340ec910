#include "heap/poison.h"

#include <string.h>

#include "base/sanitizer.h"
#include "heap/marks.h"

/* Valgrind's other tools ignore this request, so profiles show what a plain run does. */
static bool under_memcheck(void)
{
    unsigned answer = 0;
    WISP__VALGRIND(char byte = 0; char validity; answer = VALGRIND_GET_VBITS(&byte, &validity, 1));
    return answer == 1;
}

void wisp__poison_init(struct wisp__space *space, bool fill)
{
    space->poison_fills = fill;
    space->poisons = fill || __asan_poison_memory_region || under_memcheck();
    if (__lsan_register_root_region)
        __lsan_register_root_region(space->base, space->reserved_pages * WISP__PAGE_BYTES);
}

void wisp__poison_destroy(struct wisp__space *space)
{
    if (__lsan_unregister_root_region)
        __lsan_unregister_root_region(space->base, space->reserved_pages * WISP__PAGE_BYTES);
    /* ASan's shadow outlives the mapping. */
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(space->base, wisp__page_count(space) * WISP__PAGE_BYTES);
}

void wisp__poison(const struct wisp__space *space, void *start, size_t bytes)
{
    if (space->poison_fills)
        memset(start, WISP__POISON_BYTE, bytes);
    if (__asan_poison_memory_region)
        __asan_poison_memory_region(start, bytes);
    WISP__VALGRIND((void)VALGRIND_MAKE_MEM_NOACCESS(start, bytes));
}

void wisp__unpoison(void *start, size_t bytes)
{
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(start, bytes);
    /* Defined, because the slots are zero already or are about to be zeroed. */
    WISP__VALGRIND((void)VALGRIND_MAKE_MEM_DEFINED(start, bytes));
}

static bool is_dead(const struct wisp__space *space, const struct wisp__page *page, size_t slot)
{
    uint8_t mark = wisp__mark(space, wisp__slot_granule(space, page, slot));
    return mark != WISP__MARK_FREE && !(mark & space->marked_colour);
}

void wisp__poison_dead(const struct wisp__space *space, const struct wisp__page *page)
{
    for (size_t slot = 0; slot < page->slot_count; slot++) {
        size_t first = slot;
        while (slot < page->slot_count && is_dead(space, page, slot))
            slot++;
        if (slot != first)
            wisp__poison(space, wisp__address_of(space, wisp__slot_granule(space, page, first)),
                         (slot - first) * page->slot_bytes);
    }
}
