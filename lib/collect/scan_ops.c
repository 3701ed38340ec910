/* Scanning an object by its layout's ops: large arrays, embedded structs, hooks.
 *
 * A large array is scanned in pieces. Its tasks are the nodes of a binary tree over the pieces,
 * numbered from 1 as in a heap, so that one stack item can hand half of the array to a helper. */
#include "base/sanitizer.h"
#include "base/testing.h"
#include "collect/ephemeron_pages.h"
#include "collect/team.h"
#include "heap/marks.h"
#include "heap/pool.h"
#include "heap/serial.h"

/* A CAS, since the program may be storing a new value, whose barrier then marks it. Relaxed: NULL
 * publishes nothing. */
static void scan_until_killed(struct wisp__marker *marker, void **refs, size_t count)
{
    const struct wisp__space *space = marker->team->space;
    for (size_t i = 0; i < count; i++) {
        void *obj = (void *)wisp__read_field(&refs[i]);
        size_t granule = wisp__object_holding(space, obj);
        if (granule == WISP__NO_GRANULE || !wisp__is_killed(space, granule)) {
            wisp__marker_visit(marker, obj);
            continue;
        }
        wisp__step("mark.clearing_killed");
        __atomic_compare_exchange_n(&refs[i], &obj, NULL, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    }
}

/* The marker reads every word of a C++ class or a block, as it does of a stack, while the program
 * may be writing its plain values. A member is stored with a release, as a field is. */
WISP__READS_STACKS static void scan_changing_words(struct wisp__marker *marker,
                                                   void *const volatile *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *word = words[i];
        wisp__tell_tsan_acquired((void *)(uintptr_t)&words[i]);
        wisp__marker_visit(marker, word);
    }
}

static void scan_elements(struct wisp__marker *marker, const struct wisp__op *op, char *first,
                          size_t count)
{
    switch (op->kind) {
    case WISP__OP_REFS:
        wisp__marker_visit_refs(marker, (void *)first, count);
        break;
    case WISP__OP_UNTIL_KILLED:
        scan_until_killed(marker, (void *)first, count);
        break;
    case WISP__OP_CHANGING_WORDS:
        scan_changing_words(marker, (void *)first, count);
        break;
    case WISP__OP_STRUCTS:
        wisp__scan_structs(&marker->tracer, op->element, first, count);
        break;
    case WISP__OP_EPHEMERON:
        wisp__ephemeron_visit(marker, (void **)(void *)first, (void **)(void *)first + 1, false);
        break;
    case WISP__OP_HOOK:
        WISP__CHECK(wisp__is_stopped(marker->team->space));
        op->hook(&marker->tracer, first);
        break;
    }
}

/* Gathers the pointers without a branch: in a hash table, which of them are NULL is random. */
static void scan_spaced_refs(struct wisp__marker *marker, const char *ref, size_t stride,
                             size_t count)
{
    void *gathered[128];
    while (count != 0) {
        size_t batch = wisp__min(count, sizeof gathered / sizeof *gathered);
        size_t kept = 0;
        for (size_t i = 0; i < batch; i++, ref += stride) {
            void *obj = (void *)wisp__read_field(ref);
            gathered[kept] = obj;
            kept += obj != NULL;
        }
        wisp__marker_visit_refs(marker, gathered, kept);
        count -= batch;
    }
}

void wisp__scan_structs(wisp_tracer *marker, const struct wisp__layout *layout, char *structs,
                        size_t count)
{
    const struct wisp__op *only = layout->op_count == 1 ? layout->ops : NULL;
    if (only && only->kind == WISP__OP_REFS && only->count == 1) {
        scan_spaced_refs((struct wisp__marker *)marker, structs + only->offset, layout->type->size,
                         count);
        return;
    }
    for (size_t i = 0; i < count; i++, structs += layout->type->size)
        for (const struct wisp__op *op = layout->ops; op < layout->ops + layout->op_count; op++)
            scan_elements((struct wisp__marker *)marker, op, structs + op->offset, op->count);
}

/* The op that is split into pieces: the longest, if it is longer than a piece. */
static const struct wisp__op *large_array_of(const struct wisp__page *page)
{
    const struct wisp__layout *layout = page->pool->layout;
    const struct wisp__op *longest = NULL;
    size_t longest_bytes = WISP__PIECE_BYTES;
    for (size_t i = 0; page->slot_bytes > WISP__PIECE_BYTES && i < layout->op_count; i++) {
        size_t bytes = wisp__op_count(&layout->ops[i], page->slot_bytes) * layout->ops[i].stride;
        if (bytes > longest_bytes) {
            longest = &layout->ops[i];
            longest_bytes = bytes;
        }
    }
    return longest;
}

/* Scans the first piece under `node`, and queues the halves that it passes on the way there. */
static size_t scan_piece(struct wisp__marker *marker, size_t granule, const struct wisp__op *op,
                         size_t node)
{
    const struct wisp__space *space = marker->team->space;
    size_t count = wisp__op_count(op, wisp__page_of(space, granule)->slot_bytes);
    size_t per_piece = wisp__max(WISP__PIECE_BYTES / op->stride, 1);
    size_t leaves = 1;
    while (leaves * per_piece < count)
        leaves *= 2;
    for (; node < leaves; node *= 2)
        wisp__marker_push(marker, wisp__task(granule, 2 * node + 1));
    size_t first = wisp__min((node - leaves) * per_piece, count);
    size_t length = wisp__min(per_piece, count - first);
    wisp__step("mark.piece");
    scan_elements(marker, op, wisp__address_of(space, granule) + op->offset + first * op->stride,
                  length);
    return length;
}

void wisp__scan_whole(struct wisp__marker *marker, size_t granule)
{
    const struct wisp__space *space = marker->team->space;
    const struct wisp__page *page = wisp__page_of(space, granule);
    const struct wisp__layout *layout = page->pool->layout;
    for (const struct wisp__op *op = layout->ops; op < layout->ops + layout->op_count; op++)
        scan_elements(marker, op, wisp__address_of(space, granule) + op->offset,
                      wisp__op_count(op, page->slot_bytes));
}

/* Whether the object was left for a pause. */
static bool defer(struct wisp__marker *marker, size_t granule, const struct wisp__layout *layout)
{
    if (marker->deferral == WISP__DEFER_NOTHING ||
        (marker->deferral == WISP__DEFER_HOOKED ? !layout->has_hook : layout->is_guarded))
        return false;
    uint32_t *entry = wisp__vector_push(&marker->unguarded, sizeof *entry);
    if (entry)
        *entry = (uint32_t)granule;
    else
        wisp__leave_for_rescan(marker->team->space, wisp__task(granule, 0));
    return true;
}

size_t wisp__scan_by_ops(struct wisp__marker *marker, uintptr_t item)
{
    const struct wisp__space *space = marker->team->space;
    size_t granule = wisp__item_granule(space, item);
    size_t task = wisp__task_number(item);
    const struct wisp__page *page = wisp__page_of(space, granule);
    if (task == WISP__TASK_READ_PAIRS)
        return wisp__pairs_read_page(marker, page);
    const struct wisp__layout *layout = page->pool->layout;
    const struct wisp__op *large = large_array_of(page);
    if (task == WISP__TASK_WAKE_EPHEMERONS)
        wisp__ephemerons_key_marked(marker, granule);
    else if (task != 0)
        return 1 + scan_piece(marker, granule, large, task) / 4;
    if (defer(marker, granule, layout))
        return 1;
    for (const struct wisp__op *op = layout->ops; op < layout->ops + layout->op_count; op++)
        if (op != large)
            scan_elements(marker, op, wisp__address_of(space, granule) + op->offset,
                          wisp__op_count(op, page->slot_bytes));
    return 1 + (large ? scan_piece(marker, granule, large, 1) / 4 : 0);
}
