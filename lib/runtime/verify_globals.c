/* Finding a forgotten root: a global that points to an object which the mark did not reach. That
 * only logs, since a correct program may keep such a pointer and never use it. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "collect/inspect.h"
#include "runtime/verify.h"
#include "runtime/verify_modules.h"

/* Enough to show a struct's members, and not every element of a table. Without symbols the limit is
 * for all the variables of a segment. */
enum {
    LINES_FOR_A_SYMBOL = 4,
    LINES_FOR_A_SEGMENT = 32
};

/* heap->reported_globals holds the ranges that are not to be reported again. This one, where no
 * global can be, says that a failure to read them has been logged. */
static const struct wisp__range failure = {0, 1};

/* The end of the reported ranges that cover `at`, or zero. */
static uintptr_t reported_up_to(const wisp_heap *heap, uintptr_t at)
{
    const struct wisp__range *ranges = heap->reported_globals.items;
    uintptr_t end = 0;
    for (size_t i = 0; i < heap->reported_globals.count; i++)
        if (ranges[i].start <= at && at < ranges[i].end)
            end = wisp__max(end, ranges[i].end);
    return end;
}

static size_t lines_about(const wisp_heap *heap, struct wisp__range whole)
{
    const struct wisp__range *ranges = heap->reported_globals.items;
    size_t lines = 0;
    for (size_t i = 0; i < heap->reported_globals.count; i++)
        lines += whole.start <= ranges[i].start && ranges[i].end <= whole.end;
    return lines;
}

/* Without memory it is left for a later collection. */
static void report(wisp_heap *heap, struct wisp__range range, const char *line)
{
    if (wisp__vector_reserve(&heap->reported_globals, sizeof range, 1) &&
        wisp__report_line(&heap->collector.reporter, line))
        ((struct wisp__range *)heap->reported_globals.items)[heap->reported_globals.count++] =
            range;
}

static const char *last_bytes(const char *text, size_t most)
{
    return text + wisp__less(strlen(text), most);
}

static void report_global(wisp_heap *heap, const struct wisp__segment *segment, uintptr_t at,
                          size_t granule)
{
    struct wisp__symbol symbol;
    char name[sizeof symbol.name + 24] = "";
    bool has_symbol = wisp__symbol_at(segment, at, &symbol);
    if (has_symbol && symbol.range.end - symbol.range.start > sizeof at)
        (void)snprintf(name, sizeof name, " %.120s+%" PRIuPTR, symbol.name,
                       at - symbol.range.start);
    else if (has_symbol)
        (void)snprintf(name, sizeof name, " %.120s", symbol.name);

    struct wisp__range whole = has_symbol ? symbol.range : segment->range;
    bool is_last =
        lines_about(heap, whole) + 1 >= (has_symbol ? LINES_FOR_A_SYMBOL : LINES_FOR_A_SEGMENT);
    char line[2 * WISP__LINE_BYTES];
    (void)snprintf(line, sizeof line,
                   "verify: the global%s at %s+0x%" PRIxPTR " points to an unreachable %.60s (%p), "
                   "which is about to be freed; make it a root, or clear it%s",
                   name, last_bytes(segment->path, 120), at - segment->bias,
                   wisp__type_at(&heap->space, granule)->name,
                   (void *)wisp__address_of(&heap->space, granule),
                   !is_last     ? ""
                   : has_symbol ? "; no more of it is reported"
                                : "; no more of this file is reported");
    report(heap, is_last ? whole : (struct wisp__range){at, at + sizeof at}, line);
}

static uintptr_t check_word(const struct wisp__segment *segment, uintptr_t at, uintptr_t value,
                            void *arg)
{
    wisp_heap *heap = arg;
    const struct wisp__space *space = &heap->space;
    size_t granule = wisp__space_object_at(space, value - (uintptr_t)space->base);
    if (granule == WISP__NO_GRANULE || wisp__is_live(space, granule))
        return at + sizeof at;
    uintptr_t end = reported_up_to(heap, at);
    if (end == 0)
        report_global(heap, segment, at, granule);
    return wisp__max(end, at + sizeof at);
}

void wisp__verify_globals(wisp_heap *heap)
{
    const struct wisp__space *space = &heap->space;
    uintptr_t base = (uintptr_t)space->base;
    int saved = errno;
    int error = wisp__globals_visit(&(struct wisp__globals_visitor){
        {base, base + wisp__page_count(space) * WISP__PAGE_BYTES}, check_word, heap});
    if (error && error != ENOMEM && !reported_up_to(heap, failure.start)) {
        char line[WISP__LINE_BYTES];
        (void)snprintf(
            line, sizeof line,
            "verify: globals are not checked, since /proc/thread-self cannot be read: %s",
            wisp__error_text(error));
        report(heap, failure, line);
    }
    errno = saved;
}
