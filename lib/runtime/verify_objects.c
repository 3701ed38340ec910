/* The program's side of verification: what each marked object's bytes point at. */
#include <stdio.h>

#include "base/sanitizer.h"
#include "collect/inspect.h"
#include "heap/marks.h"
#include "heap/shadow.h"
#include "reflect/edges.h"
#include "runtime/block.h"
#include "runtime/verify.h"

struct object_check {
    struct wisp__edge_walker walker;
    const wisp_heap *heap;
    const wisp_type *type;
    char *obj;
    bool may_be_garbage;
};

/* Fails with: field F of T at P holds `what` `name``rest`. */
static _Noreturn void fail_edge(const struct object_check *check, const struct wisp__edge *edge,
                                const char *what, const char *name, const char *rest,
                                const char *other_name)
{
    char path[WISP__LINE_BYTES / 4];
    wisp__edge_path_format(path, sizeof path, edge->path, SIZE_MAX);
    wisp__verify_fail(check->heap, "%.100s.%s, in the object at %p, holds %p: %s%.100s%s%.100s",
                      check->type->name, path, (void *)check->obj, edge->target, what, name, rest,
                      other_name);
}

static void check_stray_edge(const struct object_check *check, const struct wisp__edge *edge)
{
    const struct wisp__space *space = &check->heap->space;
    size_t granule = wisp__granule_of(space, edge->target);
    const wisp_type *type = NULL;
    if (granule < wisp__granule_count(space)) {
        type = wisp__page_of(space, granule)->pool ? wisp__type_at(space, granule) : NULL;
        fail_edge(check, edge, "freed memory", "", type ? ", in a page of type " : "",
                  type ? type->name : "");
    }
    /* The marker ignores what is in no heap, such as a static object or a small integer. */
    if (wisp__is_in_other_heap(check->heap, edge->target, &type))
        fail_edge(check, edge, "another heap's object, of type ", type ? type->name : "(none)", "",
                  "");
}

/* A word that only looks like a pointer is no fault, so this logs, once for each type. */
static void report_plain_pointer(const struct object_check *check, const struct wisp__edge *edge)
{
    const struct wisp__space *space = &check->heap->space;
    struct wisp__pool *pool = wisp__page_of(space, wisp__granule_of(space, check->obj))->pool;
    size_t granule = wisp__granule_of_object(space, edge->target);
    if (pool->has_reported_plain_pointer || granule == WISP__NO_GRANULE ||
        edge->target != wisp__address_of(space, granule) || edge->target == check->obj)
        return;
    char line[WISP__LINE_BYTES];
    (void)snprintf(line, sizeof line,
                   "verify: %.150s is guarded, but has a plain pointer at offset %td, to an object "
                   "of type %.150s; make it a wisp::member",
                   check->type->name, (const char *)edge->field_address - check->obj,
                   wisp__type_at(space, granule)->name);
    pool->has_reported_plain_pointer =
        wisp__report_line(&check->heap->world.heap->collector.reporter, line);
}

/* False for a word of a guarded C++ class that the barrier did not see, and so is no pointer. */
static bool check_barrier(const struct object_check *check, const struct wisp__edge *edge)
{
    const struct wisp__space *space = &check->heap->space;
    if (!space->shadow || !check->type->guarded || !edge->field_address || check->walker.in_hook)
        return true;
    if (space->shadow_is_stale) {
        wisp__shadow_note(space, edge->field_address);
        return !wisp__has_any_bits(check->type);
    }
    if (wisp__shadow_matches(space, edge->field_address))
        return true;
    if (!wisp__has_any_bits(check->type))
        fail_edge(check, edge, "it is guarded, but was written without WISP_STORE or WISP_COPY", "",
                  "", "");
    report_plain_pointer(check, edge);
    return false;
}

/* A typed field may point to a struct that is embedded in its target. */
static bool may_contain(const wisp_type *type, const wisp_type *part)
{
    if (type == part || wisp__has_any_bits(type) || (type->base && may_contain(type->base, part)))
        return true;
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].kind == WISP_KIND_STRUCT && may_contain(type->fields[i].target, part))
            return true;
    return false;
}

static void check_edge(struct wisp__edge_walker *walker, const struct wisp__edge *edge)
{
    const struct object_check *check = (struct object_check *)walker;
    const struct wisp__space *space = &check->heap->space;
    size_t granule = wisp__object_holding(space, edge->target);
    /* After a concurrent mark's last pause, an ephemeron whose key died is still to be cleared. */
    size_t key = edge->key ? wisp__object_holding(space, edge->key) : WISP__NO_GRANULE;
    if (key != WISP__NO_GRANULE && !(wisp__mark(space, key) & space->marked_colour))
        return;
    if (!check_barrier(check, edge))
        return;
    if (granule == WISP__NO_GRANULE) {
        if (!wisp__has_any_bits(check->type))
            check_stray_edge(check, edge);
        return;
    }
    const wisp_type *type = wisp__type_at(space, granule);
    const wisp_field *field = edge->path->field;
    /* A soft pointer's target is the type of its asset, not of what the field points at. */
    if (field && field->kind == WISP_KIND_REF && field->target &&
        granule == wisp__granule_of(space, edge->target) && !may_contain(type, field->target))
        fail_edge(check, edge, "the wrong type, ", type->name, " instead of ", field->target->name);
    if (!(wisp__mark(space, granule) & space->marked_colour))
        fail_edge(check, edge, "an object of type ", type->name, " that the marker missed", "");
}

/* Whether a field covers part of the word at `offset`, or a trace hook answers for it: only the
 * hook knows which of its words are stale. */
static bool is_declared(const wisp_type *type, size_t offset)
{
    if (type->trace || (type->base && offset < type->base->size && is_declared(type->base, offset)))
        return true;
    for (size_t i = 0; i < type->field_count; i++) {
        const wisp_field *field = &type->fields[i];
        if (offset + sizeof(void *) <= field->offset ||
            (field->count && offset >= field->offset + field->count * field->size))
            continue;
        return field->kind != WISP_KIND_STRUCT || offset < field->offset ||
               is_declared(field->target, (offset - field->offset) % field->size);
    }
    return false;
}

/* A thread outside its scope may be writing value fields, and padding may be unset. */
WISP__READS_STACKS static const void *read_word(const char *at)
{
    const void *word = *(const void *const volatile *)at;
    WISP__VALGRIND((void)VALGRIND_MAKE_MEM_DEFINED(&word, sizeof word));
    return word;
}

/* A pointer into the middle of an object, such as a cursor or an intrusive link, is the program's
 * own business as long as something else keeps that object alive. A concurrent mark keeps some
 * garbage, whose such pointers may dangle. */
static void check_undeclared(const struct object_check *check, size_t bytes)
{
    const struct wisp__space *space = &check->heap->space;
    for (size_t offset = 0; offset + sizeof(void *) <= bytes; offset += sizeof(void *)) {
        const void *word = read_word(check->obj + offset);
        if (wisp__granule_of(space, word) >= wisp__granule_count(space) ||
            is_declared(check->type, offset))
            continue;
        size_t granule = wisp__object_holding(space, word);
        if (granule == WISP__NO_GRANULE)
            continue;
        const char *target = wisp__address_of(space, granule);
        if (target == check->obj ||
            (word != target &&
             (check->may_be_garbage || (wisp__mark(space, granule) & space->marked_colour))))
            continue;
        wisp__verify_fail(check->heap,
                          "%.100s has an undeclared pointer at offset %zu, to an object of type "
                          "%.100s (%p holds %p); list it with WISP_REF, or with WISP_RAW if it "
                          "must not keep its target alive",
                          check->type->name, offset, wisp__type_at(space, granule)->name,
                          (void *)check->obj, word);
    }
}

static size_t bytes_with_gaps(const struct wisp__page *page)
{
    const struct wisp__layout *layout = page->pool->layout;
    return layout->flex && layout->flex->kind == WISP_KIND_STRUCT ? page->slot_bytes
                                                                  : layout->type->size;
}

static void check_page(struct object_check *check, const struct wisp__page *page)
{
    const struct wisp__space *space = &check->heap->space;
    check->type = page->pool->layout->type;
    WISP__EACH_MARK_WITH (space, page, space->marked_colour, granule) {
        check->obj = wisp__address_of(space, granule);
        wisp__edges_walk(&check->walker, check->type, check->obj, page->slot_bytes);
        check_undeclared(check, bytes_with_gaps(page));
    }
}

void wisp__verify_objects(const wisp_heap *heap)
{
    const struct wisp__space *space = &heap->space;
    struct object_check check = {.walker = wisp__edge_walker(check_edge),
                                 .heap = heap,
                                 .may_be_garbage = heap->config.concurrent};
    for (size_t index = 0; index < wisp__page_count(space); index++)
        if (space->pages[index].pool)
            check_page(&check, &space->pages[index]);
}

void wisp__verify_reached_object(const wisp_heap *heap, size_t granule)
{
    const struct wisp__space *space = &heap->space;
    struct object_check check = {.heap = heap,
                                 .type = wisp__type_at(space, granule),
                                 .obj = wisp__address_of(space, granule)};
    if (heap->config.concurrent)
        check_undeclared(&check, bytes_with_gaps(wisp__page_of(space, granule)));
}
