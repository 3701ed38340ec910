#include "world/scan.h"

#include "base/check.h"
#include "base/sanitizer.h"

struct scan {
    uintptr_t base;
    size_t bytes;
    wisp__word_fn *visit;
    void *arg;
};

void wisp__note_stack(wisp_thread *t, const char *stack_low)
{
    if (!wisp__on_known_stack(t->host, (uintptr_t)stack_low))
        wisp__misuse("wisp_enter", t->name, "its scope went on to an unknown stack");
    t->stack_high = t->host->stack_high;
    t->fake_stack = __asan_get_current_fake_stack ? __asan_get_current_fake_stack() : NULL;
}

/* ASan keeps locals whose address is taken in fake frames, which the real stack points to. */
WISP__READS_STACKS static void scan_range(const struct scan *scan, const void *low,
                                          const void *high, void *fake_stack)
{
    enum {
        BATCH = 128
    };
    const volatile uintptr_t *at = low;
    for (size_t left = (size_t)((const char *)high - (const char *)low) / sizeof *at; left > 0;) {
        /* A stack holds unset words and, for a blocking thread, frames that have since returned. */
        uintptr_t words[BATCH];
        size_t count = left < BATCH ? left : BATCH;
        WISP__VALGRIND(VALGRIND_DISABLE_ERROR_REPORTING);
        for (size_t i = 0; i < count; i++)
            words[i] = at[i];
        WISP__VALGRIND(VALGRIND_ENABLE_ERROR_REPORTING);
        WISP__VALGRIND((void)VALGRIND_MAKE_MEM_DEFINED(words, sizeof words));
        for (size_t i = 0; i < count; i++) {
            void *frame;
            void *frame_end;
            if (words[i] - scan->base <= scan->bytes)
                scan->visit(words[i], scan->arg);
            else if (fake_stack && /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
                     __asan_addr_is_in_fake_stack(fake_stack, (void *)words[i], &frame, &frame_end))
                scan_range(scan, frame, frame_end, NULL);
        }
        at += count;
        left -= count;
    }
}

void wisp__scan_stack(const wisp_thread *t, const char *stack_low, wisp__word_fn *visit, void *arg)
{
    struct scan scan = {(uintptr_t)t->space->base, wisp__page_count(t->space) * WISP__PAGE_BYTES,
                        visit, arg};
    scan_range(&scan, stack_low, t->stack_high, t->fake_stack);
}

struct resolver {
    const struct wisp__space *space;
    wisp__granule_fn *visit;
    void *arg;
};

static bool may_fill_its_slot(const struct wisp__page *page)
{
    const struct wisp__layout *layout = page->pool->layout;
    return layout->flex || layout->type->size == page->slot_bytes;
}

static void resolve_word(uintptr_t word, void *arg)
{
    const struct resolver *resolver = arg;
    const struct wisp__space *space = resolver->space;
    size_t offset = word - (uintptr_t)space->base;
    size_t granule = wisp__space_object_at(space, offset);
    if (granule != WISP__NO_GRANULE)
        resolver->visit(granule, resolver->arg);
    /* The word may as well be one past the end of the object before. */
    size_t before =
        offset % WISP__GRANULE_BYTES ? granule : wisp__space_object_at(space, offset - 1);
    if (before != granule && before != WISP__NO_GRANULE &&
        may_fill_its_slot(wisp__page_of(space, before)))
        resolver->visit(before, resolver->arg);
}

size_t wisp__scan_locals(const wisp_thread *t, wisp__granule_fn *visit, void *arg)
{
    WISP__CHECK(wisp__is_stopped(t->space));
    struct resolver resolver = {t->space, visit, arg};
    const uintptr_t *saved_words = t->saved_words.items;
    for (size_t i = 0; i < t->saved_words.count; i++)
        resolve_word(saved_words[i], &resolver);

    /* A blocking thread's live stack counts too: another thread may have stored a result there. */
    const char *stack_low = t->parked_stack_low;
    const struct wisp__region *regions = t->regions.items;
    for (size_t i = 0; i < t->regions.count; i++)
        if (!stack_low || regions[i].stack_low < stack_low)
            stack_low = regions[i].stack_low;
    if (stack_low)
        wisp__scan_stack(t, stack_low, resolve_word, &resolver);
    return t->saved_words.count * sizeof *saved_words +
           (stack_low ? (size_t)(t->stack_high - stack_low) : 0);
}
