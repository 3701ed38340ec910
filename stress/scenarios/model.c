/* The collector against an independent model of reachability.
 *
 * The model is a table of entries, each of which mirrors one object's edges by index. A worker owns
 * a range of entries and a few roots, and changes only those, though its edges lead anywhere. Now
 * and then the main thread shuts the workers out, collects with no scope open, searches the model,
 * and requires that exactly the objects it reaches are alive. */
#include "stress/stress.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    EDGES = 3,
    ROOTS = 8,
    ENTRIES_PER_WORKER = 2048,
    OPERATIONS_PER_STEP = 32,
    MAX_WALK = 8
};
enum {
    MIN_COMPARISONS = 3
};
#define NONE UINT32_MAX

typedef struct Place {
    stress_canary canary;
    uint32_t entry;
    WISP_GUARDED(struct Place *) edges[EDGES];
} Place;
WISP_STATIC_TYPE(Place, WISP_FIELDS(WISP_REFS(Place, edges, Place)), .guarded = true);

typedef struct Entry {
    wisp_weak weak; /* null while the entry is free */
    uint64_t id;
    uint32_t edges[EDGES];
    bool reached;
} Entry;

typedef struct Owner {
    wisp_root *roots[ROOTS];
    uint32_t rooted[ROOTS];
} Owner;

static Entry *entries;
static Owner *owners;
static uint32_t *pending;
static uint32_t entry_count;
static unsigned comparisons;
static pthread_rwlock_t workers_in = PTHREAD_RWLOCK_INITIALIZER;
/* Held while waiting for workers_in, so that its readers cannot starve its writer. */
static pthread_mutex_t turnstile = PTHREAD_MUTEX_INITIALIZER;

static uint32_t entry_of(const Place *place)
{
    return place ? place->entry : NONE;
}

/* Some object, of any worker, that a root leads to. */
static Place *wander(stress_worker *w)
{
    Place *place = wisp_root_get(owners[stress_below(w, w->threads)].roots[stress_below(w, ROOTS)]);
    for (uint32_t left = stress_below(w, MAX_WALK); place && left > 0; left--) {
        stress_check_alive(w->t, place);
        Place *next = WISP_LOAD(place->edges[stress_below(w, EDGES)]);
        place = next ? next : place;
    }
    return place;
}

/* One of the worker's own objects: new, or found by its weak pointer, and so perhaps unreachable
 * until now. NULL if it has died. */
static Place *own_place(stress_worker *w)
{
    uint32_t index = w->index * ENTRIES_PER_WORKER + stress_below(w, ENTRIES_PER_WORKER);
    Entry *entry = &entries[index];
    if (entry->weak.bits)
        return stress_resolve(w->t, entry->weak);
    Place *place = STRESS_NEW(w, Place);
    place->entry = index;
    *entry = (Entry){place->canary.self, place->canary.id, {NONE, NONE, NONE}, false};
    return place;
}

static void mutate(stress_worker *w)
{
    Place *target = stress_one_in(w, 4) ? wander(w) : own_place(w);
    if (stress_one_in(w, 16)) {
        uint32_t root = stress_below(w, ROOTS);
        wisp_root_set(w->t, owners[w->index].roots[root], target);
        owners[w->index].rooted[root] = entry_of(target);
        return;
    }
    Place *source = own_place(w);
    if (source) {
        uint32_t edge = stress_below(w, EDGES);
        target = stress_one_in(w, 4) ? NULL : target;
        WISP_STORE(w->t, source->edges[edge], target);
        entries[source->entry].edges[edge] = entry_of(target);
    }
}

static void step(stress_worker *w)
{
    pthread_mutex_lock(&turnstile);
    pthread_rwlock_rdlock(&workers_in);
    pthread_mutex_unlock(&turnstile);
    wisp_enter(w->t);
    for (int i = 0; i < OPERATIONS_PER_STEP; i++)
        mutate(w);
    stress_litter(w, 4);
    wisp_leave(w->t);
    pthread_rwlock_unlock(&workers_in);
}

static void reach(uint32_t index, uint32_t *count)
{
    if (index != NONE && !entries[index].reached) {
        entries[index].reached = true;
        pending[(*count)++] = index;
    }
}

/* Gives the number of entries that the roots lead to. */
static uint32_t search_model(unsigned threads)
{
    uint32_t count = 0;
    for (unsigned i = 0; i < threads * ROOTS; i++)
        reach(owners[i / ROOTS].rooted[i % ROOTS], &count);
    for (uint32_t done = 0; done < count; done++)
        for (int edge = 0; edge < EDGES; edge++)
            reach(entries[pending[done]].edges[edge], &count);
    return count;
}

static void compare_entry(wisp_thread *t, Entry *entry)
{
    const Place *place = stress_resolve(t, entry->weak);
    if (!entry->reached) {
        STRESS_CHECK(!place, "an unreachable object survived an exact collection");
        entry->weak.bits = 0;
        return;
    }
    STRESS_CHECK(place && place->canary.id == entry->id, "a reachable object was collected");
    for (int edge = 0; edge < EDGES; edge++)
        STRESS_CHECK(entry_of(place->edges[edge]) == entry->edges[edge], "an edge has changed");
    entry->reached = false;
}

static void compare(stress_worker *w)
{
    pthread_mutex_lock(&turnstile);
    pthread_rwlock_wrlock(&workers_in);
    pthread_mutex_unlock(&turnstile);
    stress_collect(w->t);
    uint64_t alive = stress_stats(w->heap).live_objects - 1; /* less the runner's shared table */
    uint32_t reachable = search_model(w->threads);
    wisp_enter(w->t);
    for (uint32_t i = 0; i < entry_count; i++)
        compare_entry(w->t, &entries[i]);
    wisp_leave(w->t);
    STRESS_CHECK(alive == reachable, "%" PRIu64 " objects are alive, but %" PRIu32 " are reachable",
                 alive, reachable);
    comparisons += reachable > 0;
    pthread_rwlock_unlock(&workers_in);
}

/* The runner's own collections, in between, fall among running workers. */
static void sometimes_compare(stress_worker *w)
{
    if (stress_one_in(w, 2))
        compare(w);
}

static void setup(stress_worker *w)
{
    entry_count = w->threads * ENTRIES_PER_WORKER;
    entries = STRESS_NEED(calloc(entry_count, sizeof *entries));
    pending = STRESS_NEED(calloc(entry_count, sizeof *pending));
    owners = STRESS_NEED(calloc(w->threads, sizeof *owners));
    for (unsigned i = 0; i < w->threads * ROOTS; i++) {
        owners[i / ROOTS].roots[i % ROOTS] = STRESS_NEED(wisp_root_new(w->t, NULL));
        owners[i / ROOTS].rooted[i % ROOTS] = NONE;
    }
}

static bool has_compared_enough(void)
{
    return comparisons >= MIN_COMPARISONS;
}

static void finish(stress_worker *w)
{
    compare(w);
    for (unsigned i = 0; i < w->threads * ROOTS; i++)
        wisp_root_free(owners[i / ROOTS].roots[i % ROOTS]);
    free(owners);
    free(pending);
    free(entries);
}

STRESS_SCENARIO(.name = "model", .summary = "what survives, against a model of reachability",
                .setup = setup, .step = step, .tick = sometimes_compare,
                .has_shown_enough = has_compared_enough, .finish = finish);
