/* Telling the right object from a wrong one. */
#include "stress/stress.h"

#include <inttypes.h>

/* Each age's notes are replaced half as often as those of the age before. */
enum {
    AGES = 32,
    NOTES_PER_AGE = 64
};

typedef struct stress_sighting {
    wisp_weak weak;
    uint64_t id; /* zero once the pointer has been seen to be NULL */
} stress_sighting;

static uint64_t seal_of(const stress_canary *canary)
{
    return mix64(canary->id ^ (uintptr_t)canary);
}

void *stress_hatch(stress_worker *w, void *obj)
{
    stress_canary *canary = obj;
    STRESS_CHECK(!(canary->id | canary->seal | canary->self.bits), "new object %p is not zero",
                 obj);
    canary->id = ++w->canaries * (STRESS_MAX_THREADS + 1) + w->index;
    canary->seal = seal_of(canary);
    canary->self = wisp_weak_of(w->t, obj);
    STRESS_CHECK(canary->self.bits, "new object %p has no weak pointer", obj);
    return obj;
}

uint64_t stress_check(const void *obj)
{
    const stress_canary *canary = obj;
    STRESS_CHECK(canary->seal == seal_of(canary), "the canary of %p is broken", obj);
    return canary->id;
}

uint64_t stress_check_alive(wisp_thread *t, const void *obj)
{
    const stress_canary *canary = obj;
    uint64_t id = stress_check(obj);
    const void *found = wisp_weak_get(t, canary->self);
    STRESS_CHECK(found ? found == obj : wisp_is_killed(t, obj),
                 "%p is reachable, but its weak pointer gives %p", obj, found);
    return id;
}

void *stress_resolve(wisp_thread *t, wisp_weak weak)
{
    stress_canary *canary = wisp_weak_get(t, weak);
    if (canary) {
        stress_check(canary);
        STRESS_CHECK(canary->self.bits == weak.bits,
                     "weak pointer %#" PRIx64 " gave the object of %#" PRIx64, weak.bits,
                     canary->self.bits);
    }
    return canary;
}

static stress_sighting *sightings_of(stress_worker *w)
{
    if (!w->sightings)
        w->sightings = STRESS_NEED(calloc(AGES * NOTES_PER_AGE, sizeof(stress_sighting)));
    return w->sightings;
}

void stress_remember(stress_worker *w, const void *obj)
{
    const stress_canary *canary = obj;
    uint64_t bits = random_next(&w->random);
    size_t age = (size_t)__builtin_ctzll(bits | (uint64_t)1 << (AGES - 1));
    sightings_of(w)[age * NOTES_PER_AGE + (bits >> AGES) % NOTES_PER_AGE] =
        (stress_sighting){canary->self, canary->id};
}

void stress_recall(stress_worker *w)
{
    stress_sighting *seen = &sightings_of(w)[stress_below(w, AGES * NOTES_PER_AGE)];
    const stress_canary *canary = stress_resolve(w->t, seen->weak);
    if (!canary) {
        seen->id = 0;
        return;
    }
    STRESS_CHECK(seen->id, "weak pointer %#" PRIx64 " was NULL, and no longer is", seen->weak.bits);
    STRESS_CHECK(canary->id == seen->id, "weak pointer %#" PRIx64 " gave another object",
                 seen->weak.bits);
}

typedef struct Litter {
    uint64_t first;
    uint64_t words[];
} Litter;
WISP_STATIC_TYPE(Litter, WISP_FIELDS(WISP_FLEX_VALUES(Litter, words)));

void stress_litter(stress_worker *w, unsigned count)
{
    while (count-- > 0) {
        size_t words = (size_t)1 << stress_below(w, 6);
        Litter *litter = STRESS_NEED(WISP_NEW_FLEX(w->t, Litter, words));
        uint64_t found = litter->first;
        litter->first = UINT64_MAX;
        for (size_t i = 0; i < words; i++) {
            found |= litter->words[i];
            litter->words[i] = UINT64_MAX;
        }
        STRESS_CHECK(!found, "new object %p is not zero", (void *)litter);
    }
}
