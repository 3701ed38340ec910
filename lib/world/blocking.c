/* Blocking regions. wisp_blocking_begin returns to its caller, whose locals can then move between
 * registers and frames, so it saves every word of the stack that points into the heap. A thread
 * changes its saved words only while it runs, so the marker reads them without a lock. */
#include <errno.h>

#include "world/scan.h"
#include "world/suspend.h"

static struct wisp__region *innermost_region(const wisp_thread *t)
{
    return t->regions.count ? (struct wisp__region *)t->regions.items + t->regions.count - 1 : NULL;
}

static void save_word(uintptr_t word, void *arg)
{
    wisp_thread *t = arg;
    uintptr_t *saved = wisp__vector_push(&t->saved_words, sizeof word);
    if (saved)
        *saved = word;
    else
        t->unsaved_level = t->host->region_level;
}

static void suspend_scope(wisp_thread *t, const char *stack_low)
{
    struct wisp__region region = {.level = t->host->region_level,
                                  .depth = __atomic_load_n(&t->fast.depth, __ATOMIC_RELAXED),
                                  .first_word = t->saved_words.count,
                                  .stack_low = stack_low,
                                  .entered_at = t->fast.entered_at};
    wisp__note_stack(t, stack_low);
    wisp__scan_stack(t, stack_low, save_word, t);
    if (t->unsaved_level || !wisp__vector_push(&t->regions, sizeof region)) {
        t->unsaved_level = region.level;
        t->saved_words.count = region.first_word;
        return;
    }
    *innermost_region(t) = region;
    wisp__stop_running(t);
}

__attribute__((noinline, no_sanitize_address)) void wisp_blocking_begin(wisp_thread *t)
{
    struct wisp__registers registers;
    const char *stack_low = wisp__spill_registers(&registers);
    int saved = errno;
    wisp__refuse_in_hook("wisp_blocking_begin");
    t->host->region_level++;
    for (wisp_thread *each = t->host->attachments; each; each = each->next_on_host)
        if (wisp__in_scope(each) && !each->unsaved_level)
            suspend_scope(each, stack_low);
    errno = saved;
    wisp__keep_registers(&registers);
}

/* The region that suspended `t`, if it is the host's innermost. */
static struct wisp__region *ending_region(const wisp_thread *t)
{
    struct wisp__region *region = innermost_region(t);
    return region && region->level == t->host->region_level ? region : NULL;
}

void wisp_blocking_end(wisp_thread *t)
{
    struct wisp__host *host = t->host;
    wisp__refuse_in_hook("wisp_blocking_end");
    if (host->region_level == 0)
        wisp__misuse("wisp_blocking_end", t->name, "no blocking region is open");
    for (wisp_thread *each = host->attachments; each; each = each->next_on_host) {
        if (wisp__in_scope(each) && !each->unsaved_level)
            wisp__misuse("wisp_blocking_end", t->name, "a scope is still open inside the region");
        if (ending_region(each))
            each->resume_depth = ending_region(each)->depth;
    }
    wisp__resume(host);
    for (wisp_thread *each = host->attachments; each; each = each->next_on_host) {
        const struct wisp__region *region = ending_region(each);
        if (region) {
            __atomic_store_n(&each->fast.entered_at, region->entered_at, __ATOMIC_RELAXED);
            each->saved_words.count = region->first_word;
            each->regions.count--;
        }
        if (each->unsaved_level == host->region_level)
            each->unsaved_level = 0;
    }
    host->region_level--;
}

wisp_nesting wisp_nesting_save(wisp_thread *t)
{
    return (wisp_nesting){__atomic_load_n(&t->fast.depth, __ATOMIC_RELAXED), t->host->region_level};
}

void wisp_nesting_restore(wisp_thread *t, wisp_nesting saved)
{
    struct wisp__host *host = t->host;
    while (host->region_level > saved.regions) {
        for (wisp_thread *each = host->attachments; each; each = each->next_on_host)
            while (wisp__in_scope(each) && !each->unsaved_level)
                wisp_leave(each);
        wisp_blocking_end(t);
    }
    wisp_nesting now = wisp_nesting_save(t);
    if (now.regions < saved.regions || now.scopes < saved.scopes)
        wisp__misuse("wisp_nesting_restore", t->name, "the saved nesting has already been closed");
    for (; now.scopes > saved.scopes; now.scopes--)
        wisp_leave(t);
}
