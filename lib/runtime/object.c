/* Objects' types and deaths, and weak pointers to them. */
#include <errno.h>

#include <wisp/object.h>
#include <wisp/weak.h>

#include "base/testing.h"
#include "heap/marks.h"
#include "heap/serial.h"
#include "reflect/hooks.h"
#include "runtime/heap.h"

static const wisp_type *type_at(const struct wisp__space *space, size_t granule)
{
    return space->page_types[granule / WISP__PAGE_GRANULES];
}

static size_t find_object(const wisp_thread *t, const void *obj, const char *call)
{
    size_t granule = wisp__granule_of_object(t->space, obj);
    if (WISP__UNLIKELY(granule == WISP__NO_GRANULE))
        wisp__fail(EINVAL, "%s: %p is not an object of this heap", call, obj);
    return granule;
}

const wisp_type *wisp_type_of(wisp_thread *t, const void *obj)
{
    size_t granule = find_object(t, obj, "wisp_type_of");
    return granule == WISP__NO_GRANULE ? NULL : type_at(t->space, granule);
}

size_t wisp_size_of(wisp_thread *t, const void *obj)
{
    size_t granule = find_object(t, obj, "wisp_size_of");
    return granule == WISP__NO_GRANULE ? 0 : wisp__page_of(t->space, granule)->slot_bytes;
}

static bool is_a(const wisp_thread *t, size_t granule, const wisp_type *type)
{
    return type && type->wisp__state && wisp__granule_is_a(&t->fast, granule, type);
}

bool wisp_is_a(wisp_thread *t, const void *obj, const wisp_type *type)
{
    size_t granule = wisp__granule_of_object(t->space, obj);
    return granule != WISP__NO_GRANULE && is_a(t, granule, type);
}

void *wisp_cast(wisp_thread *t, void *obj, const wisp_type *type)
{
    return wisp_is_a(t, obj, type) ? obj : NULL;
}

/* Flattened, here and below, since a cold function is otherwise compiled for size. */
__attribute__((flatten)) void *wisp__cast_slow(wisp_thread *t, void *obj, const wisp_type *type)
{
    t->fast.heap_bound = wisp__granule_count(t->space);
    return wisp_cast(t, obj, type);
}

bool wisp_kill(wisp_thread *t, void *obj)
{
    bool borrowed = wisp__scope_borrow(t);
    size_t granule = obj ? find_object(t, obj, "wisp_kill") : WISP__NO_GRANULE;
    bool won = granule != WISP__NO_GRANULE && wisp__serial_kill(t->space, granule);
    if (won)
        wisp__run_dispose(t, type_at(t->space, granule),
                          wisp__materialize(wisp__address_of(t->space, granule)));
    wisp__scope_return(t, borrowed);
    return won;
}

bool wisp_is_killed(wisp_thread *t, const void *obj)
{
    size_t granule = wisp__granule_of_object(t->space, obj);
    return granule != WISP__NO_GRANULE && wisp__is_killed(t->space, granule);
}

wisp_weak wisp_weak_of(wisp_thread *t, void *obj)
{
    bool borrowed = wisp__scope_borrow(t);
    size_t granule = obj ? find_object(t, obj, "wisp_weak_of") : WISP__NO_GRANULE;
    uint32_t serial =
        granule == WISP__NO_GRANULE ? WISP__TOMBSTONE : wisp__serial_assign(t->space, granule);
    wisp__scope_return(t, borrowed);
    if (WISP__UNLIKELY(serial == 0))
        wisp__fail(EOVERFLOW, "wisp_weak_of: the object's page has used up its serials");
    return (wisp_weak){(int32_t)serial > 0 ? (uint64_t)serial << 32 | granule : 0};
}

/* Right at any point of a sweep. The other order of loads could match the old serial, and then
 * find the mark of the slot's next occupant. */
static bool resolves(const struct wisp__space *space, size_t granule, uint32_t serial)
{
    /* Acquire pairs with the release fences of the sweeper and of whoever reuses the slot. */
    uint8_t mark = atomic_load_explicit(&space->marks[granule], memory_order_acquire);
    wisp__step("weak.between_loads");
    return wisp__mark_is_live(space, mark) && wisp__serial(space, granule) == serial;
}

__attribute__((flatten)) void *wisp__weak_get_slow(wisp_thread *t, size_t granule, uint64_t serial,
                                                   const wisp_type *type_or_null)
{
    const struct wisp__space *space = t->space;
    bool borrowed = wisp__scope_borrow(t);
    size_t bound = wisp__granule_count(space);
    /* Only a pause finds objects dead, so the bound stays right until the next one. */
    if (!wisp__holds_dead(&t->heap->collector.cycle))
        __atomic_store_n(&t->fast.weak_bound, bound, __ATOMIC_RELAXED);
    bool found = granule < bound && (int32_t)serial > 0 &&
                 resolves(space, granule, (uint32_t)serial) &&
                 (!type_or_null || is_a(t, granule, type_or_null));
    wisp__scope_return(t, borrowed);
    return found ? wisp__materialize(wisp__address_of(space, granule)) : NULL;
}
