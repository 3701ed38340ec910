#include "heap/shadow.h"

#include "base/check.h"
#include "base/sanitizer.h"

static _Atomic uint16_t *record_of(const struct wisp__space *space, const void *field)
{
    return &space->shadow[((uintptr_t)field - (uintptr_t)space->base) / sizeof(void *)];
}

static uint16_t digest(const void *field)
{
    return (uint16_t)wisp__mix((uintptr_t)wisp__read_any_bits(field));
}

/* Two threads may store to one field at once. Each repeats until the field has held still across
 * its note, all in sequentially consistent order, so the last note is of the last value. */
void wisp__shadow_note(const struct wisp__space *space, const void *field)
{
    if (wisp__granule_of(space, field) >= wisp__granule_count(space))
        return;
    for (uint16_t noted = digest(field), now;; noted = now) {
        atomic_exchange(record_of(space, field), noted);
        if ((now = digest(field)) == noted)
            return;
    }
}

bool wisp__shadow_matches(const struct wisp__space *space, const void *field)
{
    WISP__CHECK(wisp__is_stopped(space));
    return atomic_load(record_of(space, field)) == digest(field);
}
