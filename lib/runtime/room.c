#include "runtime/room.h"

#include "base/check.h"
#include "base/testing.h"
#include "collect/pace.h"
#include "collect/request.h"
#include "runtime/take.h"
#include "world/suspend.h"

#define STEP_ASIDE_NS (200 * WISP__US)

/* More than one, since a concurrent mark may already be under way. */
#define MOST_WHOLE_MARKS 3

struct wisp__waiter {
    /* Under the queue's lock. */
    struct wisp__waiter *next;
    struct wisp__need *need;
    uint64_t after; /* only a later collection than so many can show that there is no room */
    _Atomic bool is_queued; /* its thread also reads this without the lock */

    /* The waiting thread's own. */
    struct wisp__collector *collector;
    uint64_t deadline;
    uint64_t tried_after;  /* how many collections had been swept at its last try */
    uint64_t futile_after; /* the same, when it found that collecting again would not help */
    bool is_out_of_time;
    unsigned whole_marks_asked;
};

static struct wisp__waiter **link_to(struct wisp__room *room, const struct wisp__waiter *waiter)
{
    struct wisp__waiter **link = &room->first;
    while (*link != waiter)
        link = &(*link)->next;
    return link;
}

static void dequeue(wisp_heap *heap, struct wisp__waiter **link)
{
    (*link)->is_queued = false;
    *link = (*link)->next;
    atomic_fetch_sub(&heap->collector.room_waiters, 1);
}

static void serve_in_order(wisp_thread *t, uint64_t started)
{
    bool room_was_taken = false;
    for (struct wisp__waiter **link = &t->heap->room.first; *link;) {
        if (wisp__take(t, (*link)->need, false)) {
            room_was_taken = true;
            atomic_fetch_add(&t->heap->room.still_waking, 1);
            dequeue(t->heap, link);
            continue;
        }
        /* The room that went to an earlier waiter might have done for this one. */
        if (room_was_taken)
            (*link)->after = started;
        link = &(*link)->next;
    }
}

/* For a stop that is postponed. The waiter's own deadline is for collecting again and again. */
static uint64_t patience_ends_at(const struct wisp__waiter *waiter)
{
    return wisp__now() + waiter->collector->config->alloc_wait_ms * WISP__MS;
}

static void finish_collection(void *arg)
{
    struct wisp__waiter *waiter = arg;
    waiter->is_out_of_time |= !wisp__finish_collection(waiter->collector, patience_ends_at(waiter));
}

enum outcome {
    MET,
    REFUSED,
    NEEDS_COLLECTION,
    LEFT_WITHOUT_ROOM /* by a collection that counts */
};

static enum outcome try_queue(wisp_thread *t, struct wisp__waiter *waiter)
{
    struct wisp__room *room = &t->heap->room;
    struct wisp__cycle *cycle = &waiter->collector->cycle;
    wisp__step("limit.no_page");
    while (wisp__holds_dead(cycle) && !(waiter->is_out_of_time && wisp__is_marking(cycle)))
        wisp__run_suspended(t->host, finish_collection, waiter);
    uint64_t swept = waiter->tried_after = wisp__collections_swept(cycle);
    enum outcome outcome = MET;
    pthread_mutex_lock(&room->lock);
    if (waiter->is_queued)
        serve_in_order(t, wisp__collections_started(cycle));
    if (waiter->is_queued) {
        outcome = swept > waiter->after ? LEFT_WITHOUT_ROOM : NEEDS_COLLECTION;
        if (waiter->is_out_of_time ||
            (outcome == LEFT_WITHOUT_ROOM && waiter->futile_after == swept)) {
            dequeue(t->heap, link_to(room, waiter));
            outcome = REFUSED;
        }
    }
    pthread_mutex_unlock(&room->lock);
    return outcome;
}

/* What the collection left to finalizers is free only after they have run, and another has. */
static void await_finalizers(void *arg)
{
    struct wisp__waiter *waiter = arg;
    struct wisp__finalizers *finalizers = &waiter->collector->finalizers;
    uint64_t now = wisp__now();
    uint64_t pass = atomic_load(&finalizers->passes_asked);
    /* Others allocated beside the mark, which kept all that. It does not show that there is no
     * room. */
    if (waiter->whole_marks_asked < MOST_WHOLE_MARKS &&
        atomic_load(&waiter->collector->account.swept_floating_bytes) >=
            waiter->need->placement.slot_bytes) {
        waiter->whole_marks_asked++;
        atomic_store(&waiter->collector->cycle.wants_whole_mark, true);
        return;
    }
    /* Another thread's collection may make room meanwhile. */
    for (uint64_t end = now + wisp__less(waiter->deadline, now) / 2;
         now < end && atomic_load(&waiter->is_queued) &&
         !wisp__finalizers_await(finalizers, pass, wisp__min(end, now + WISP__MS));)
        now = wisp__now();
    /* A later collection has left its own objects to the finalizers, unless time is up anyway. */
    if (wisp__now() >= waiter->deadline || wisp__worker_is_caller(&finalizers->worker) ||
        !wisp__finalizers_may_free_more(finalizers))
        waiter->futile_after = waiter->tried_after;
}

static void rest_then_collect(void *arg)
{
    struct wisp__waiter *waiter = arg;
    struct wisp__collector *collector = waiter->collector;
    struct wisp__cycle *cycle = &collector->cycle;
    struct wisp__collection collection = {.collector = collector,
                                          .cause = WISP__CAUSE_LIMIT,
                                          .after = waiter->tried_after,
                                          .deadline = patience_ends_at(waiter)};
    uint64_t start = wisp__now();
    uint64_t rest_end = wisp__min(wisp__account_rest_ends_at(&collector->account),
                                  start + wisp__less(waiter->deadline, start) / 2);
    for (uint64_t now = start; now < rest_end; now = wisp__now()) {
        uint32_t ticket = wisp__wakeup_ticket(&cycle->changed);
        if (wisp__collections_started(cycle) > collection.after)
            break;
        wisp__wakeup_wait(&cycle->changed, ticket, rest_end - now);
    }
    if (rest_end > start)
        wisp__note_slowing(collector, WISP__SLOWED_BY_LIMIT, wisp__now() - start);
    start = wisp__now();
    bool was_postponed = wisp__is_postponed(cycle);
    wisp__collect(&collection);
    if (was_postponed || !collection.done)
        wisp__note_slowing(collector, WISP__SLOWED_BY_LATE_THREAD, wisp__now() - start);
    waiter->is_out_of_time = !collection.done;
    wisp__step("limit.collected");
}

static __attribute__((noinline)) bool wait_in_queue(wisp_thread *t, struct wisp__need *need)
{
    wisp_heap *heap = t->heap;
    struct wisp__collector *collector = &heap->collector;
    struct wisp__waiter waiter = {.need = need,
                                  .after = wisp__collections_started(&collector->cycle),
                                  .is_queued = true,
                                  .collector = collector,
                                  .deadline = wisp__now() + heap->config.alloc_wait_ms * WISP__MS,
                                  .is_out_of_time = t->does_chores};
    pthread_mutex_lock(&heap->room.lock);
    *link_to(&heap->room, NULL) = &waiter;
    atomic_fetch_add(&collector->room_waiters, 1);
    pthread_mutex_unlock(&heap->room.lock);

    enum outcome outcome;
    while ((outcome = try_queue(t, &waiter)) != MET && outcome != REFUSED) {
        if (outcome == LEFT_WITHOUT_ROOM)
            wisp__run_suspended(t->host, await_finalizers, &waiter);
        if (atomic_load(&waiter.is_queued) &&
            (outcome == NEEDS_COLLECTION || waiter.futile_after != waiter.tried_after))
            wisp__run_suspended(t->host, rest_then_collect, &waiter);
    }
    if (outcome == REFUSED)
        atomic_store(&collector->account.was_full, true);
    else
        atomic_fetch_sub(&heap->room.still_waking, 1);
    t->takes_since_wait = 0;
    return outcome == MET;
}

/* A waiter is given one object, and will want more. The threads that got a processor first could
 * use up all the room before it runs, in every cycle. So once they have had a share, they step
 * aside. */
static void let_waiters_wake(wisp_thread *t)
{
    enum {
        FAIR_TAKES = 8
    };
    if (atomic_load(&t->heap->room.still_waking) == 0 || ++t->takes_since_wait <= FAIR_TAKES)
        return;
    uint64_t start = wisp__now();
    wisp__nap(t, STEP_ASIDE_NS);
    wisp__note_slowing(&t->heap->collector, WISP__SLOWED_BY_LIMIT, wisp__now() - start);
}

bool wisp__find_room(wisp_thread *t, struct wisp__need *need)
{
    WISP__CHECK(wisp__in_scope(t));
    let_waiters_wake(t);
    /* A waiter joins the queue before the pause that frees its room, and so is seen here. */
    return (atomic_load(&t->heap->collector.room_waiters) == 0 && wisp__take(t, need, true)) ||
           wait_in_queue(t, need);
}

void wisp__room_after_fork(wisp_heap *heap)
{
    heap->room.first = NULL;
    atomic_store(&heap->room.still_waking, 0);
    atomic_store(&heap->collector.room_waiters, 0);
}
