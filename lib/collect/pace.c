#include "collect/pace.h"

#include "base/check.h"
#include "base/testing.h"
#include "collect/request.h"
#include "heap/pool.h"
#include "heap/scavenge.h"
#include "world/suspend.h"

/* The kernel would make a shorter sleep about this long anyway, so less is carried forward. */
#define SHORTEST_NAP_NS (100 * WISP__US)
/* After this long a thread looks again, since the debt may have gone. */
#define LONGEST_NAP_NS (10 * WISP__MS)
#define SHED_RETRY_NS (100 * WISP__MS)

void wisp__note_slowing(struct wisp__collector *collector, enum wisp__slowing why, uint64_t ns)
{
    if (wisp__report_slowed(&collector->reporter, why, ns))
        wisp__worker_wake(&collector->background);
}

/* What a thread has to pay for, at one call. */
struct bill {
    size_t bytes;
    uint64_t paid_ns;
};

struct assistance {
    struct wisp__collector *collector;
    bool found_work;
};

static void help_mark(void *arg)
{
    struct assistance *assistance = arg;
    bool has_lead = wisp__worker_start(&assistance->collector->background) == 0;
    assistance->found_work = wisp__help_mark(assistance->collector, !has_lead) == 0;
}

/* Pays part of the bill, with marking if there is some to do, or else with a sleep of `most_ns` at
 * most. False once nothing is left to pay now. */
static bool pay_instalment(struct wisp__collector *collector, wisp_thread *t, struct bill *bill,
                           unsigned level, enum wisp__slowing why, uint64_t most_ns)
{
    uint64_t owed = wisp__less(t->owed_ns + wisp__policy_price(level, bill->bytes), bill->paid_ns);
    if (owed < SHORTEST_NAP_NS) {
        t->owed_ns = owed;
        return false;
    }
    if (wisp__may_hurry_to_safepoint(t, owed))
        return false;
    wisp__step("pace.paying");
    uint64_t start = wisp__now();
    struct assistance assistance = {.collector = collector};
    if ((why == WISP__SLOWED_BY_MARKING || why == WISP__SLOWED_BY_LIMIT) &&
        wisp__is_marking(&collector->cycle))
        wisp__run_suspended(t->host, help_mark, &assistance);
    if (!assistance.found_work)
        wisp__nap(t, wisp__min(owed, wisp__min(most_ns, LONGEST_NAP_NS)));
    uint64_t paid = wisp__now() - start;
    bill->paid_ns += paid;
    wisp__note_slowing(collector, why, paid);
    return true;
}

static struct wisp__verdict judge(const struct wisp__collector *collector, size_t large_bytes)
{
    struct wisp__load load = wisp__account_load(&collector->account);
    return wisp__policy_judge(&load, large_bytes);
}

/* Gives the bytes that it counted. */
static size_t count_allocation(struct wisp__collector *collector, wisp_thread *t)
{
    size_t bytes = t->cursors.uncounted_bytes;
    if (bytes != 0)
        wisp__account_add(&collector->account, bytes);
    t->cursors.uncounted_bytes = 0;
    t->bytes_since_finalizable += bytes;
    return bytes;
}

static void collect_if_wanted(void *collector)
{
    wisp__collect_if_wanted(collector);
}

/* Waits until a concurrent mark has begun, or has been postponed: either then sets a price. Until
 * then allocation is free, however long the thread with the role goes without a processor. */
static void see_mark_begin(void *arg)
{
    const struct wisp__collection *collection = arg;
    struct wisp__cycle *cycle = &collection->collector->cycle;
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&cycle->changed);
        if (wisp__collections_started(cycle) > collection->after || wisp__is_postponed(cycle))
            return;
        wisp__want_collection(cycle, collection->cause);
        if (wisp__collect_if_wanted(collection->collector))
            return;
        wisp__wakeup_wait(&cycle->changed, ticket, WISP__MS);
    }
}

static void finish_sweep(void *collector)
{
    wisp__finish_sweep(collector);
}

/* Moves a collection that is due one step on. Whether the caller should then judge again. */
static bool work_toward_collection(struct wisp__collector *collector, wisp_thread *t,
                                   struct wisp__verdict verdict, uint64_t started,
                                   size_t large_bytes)
{
    struct wisp__cycle *cycle = &collector->cycle;
    /* Until the sweep ends, the account has the figures of the collection before. */
    if (wisp__cycle_help(collector)) {
        wisp__safepoint(t);
        return true;
    }
    /* Where it is long due, the thread that should sweep or collect is not getting a processor.
     * Waiting for that thread hands it one. */
    if (wisp__collections_finished(cycle) < started) {
        if (verdict.is_long_due)
            wisp__run_suspended(t->host, finish_sweep, collector);
        return verdict.is_long_due;
    }
    struct wisp__collection collection = {
        .collector = collector, .cause = WISP__CAUSE_GROWTH, .after = started};
    /* An object that would cross much of the way to the ceiling at once waits for its room. */
    bool may_overlap = collector->config->concurrent &&
                       large_bytes < atomic_load(&collector->account.soft_limit_bytes) / 16;
    if (verdict.is_long_due)
        wisp__run_suspended(t->host, may_overlap ? see_mark_begin : wisp__collect, &collection);
    else if (wisp__want_collection(cycle, WISP__CAUSE_GROWTH))
        wisp__run_suspended(t->host, collect_if_wanted, collector);
    return false;
}

void wisp__pace(struct wisp__collector *collector, wisp_thread *t, size_t large_bytes,
                size_t external_bytes)
{
    WISP__CHECK(wisp__in_scope(t));
    struct wisp__cycle *cycle = &collector->cycle;
    /* A forked child that allocates needs its idle collections and its scavenger back. */
    bool has_background = wisp__worker_start(&collector->background) == 0;
    struct bill bill = {.bytes = count_allocation(collector, t) + large_bytes + external_bytes};
    for (bool again = true; again;) {
        bool was_idle = wisp__cycle_state(cycle) <= WISP__STOPPING;
        uint64_t started = wisp__collections_started(cycle);
        struct wisp__verdict verdict = judge(collector, large_bytes);
        if (!verdict.is_due)
            return;
        uint64_t now = wisp__now();
        uint64_t retry_at = atomic_load(&cycle->retry_at);
        uint64_t rest = wisp__less(wisp__account_rest_ends_at(&collector->account), now);
        if (retry_at != 0 && (has_background || now < retry_at))
            again = pay_instalment(collector, t, &bill, verdict.level, WISP__SLOWED_BY_LATE_THREAD,
                                   WISP__FOREVER);
        else if (wisp__is_marking(cycle))
            again = pay_instalment(collector, t, &bill, verdict.marking_level,
                                   WISP__SLOWED_BY_MARKING, WISP__MS);
        else if (was_idle && verdict.by_limit && rest != 0)
            again = pay_instalment(collector, t, &bill, verdict.level, WISP__SLOWED_BY_LIMIT, rest);
        else if (was_idle || wisp__collections_finished(cycle) < started)
            again = work_toward_collection(collector, t, verdict, started, large_bytes);
    }
}

void wisp__pace_without_parking(struct wisp__collector *collector, wisp_thread *t)
{
    count_allocation(collector, t);
    struct wisp__verdict verdict = judge(collector, 0);
    if (verdict.is_due && !wisp__is_marking(&collector->cycle) &&
        (!verdict.by_limit || wisp__now() >= wisp__account_rest_ends_at(&collector->account)))
        wisp__request_collection(collector, WISP__CAUSE_GROWTH);
}

void wisp__pace_withheld_slots(struct wisp__collector *collector, wisp_thread *t,
                               const struct wisp__pool *pool)
{
    WISP__CHECK(wisp__in_scope(t));
    struct wisp__cycle *cycle = &collector->cycle;
    struct bill bill = {.bytes = WISP__PAGE_BYTES};
    while (wisp__cycle_state(cycle) == WISP__DOOMING && !wisp__is_postponed(cycle) &&
           wisp__stack_is_empty(&pool->pages)) {
        struct wisp__load load = wisp__account_load(&collector->account);
        unsigned level = wisp__policy_withheld_level(&load);
        if (!pay_instalment(collector, t, &bill, level, WISP__SLOWED_BY_LIMIT, SHORTEST_NAP_NS))
            return;
    }
}

bool wisp__pace_finalizers(struct wisp__collector *collector, wisp_thread *t, size_t bytes)
{
    WISP__CHECK(wisp__in_scope(t));
    struct bill bill = {.bytes = bytes};
    /* The finalizer thread would be waiting for itself. */
    for (bool slowed = false; !wisp__worker_is_caller(&collector->finalizers.worker);
         slowed = true) {
        uint64_t backlog = wisp__finalizers_backlog(&collector->finalizers);
        if (backlog == 0)
            return slowed;
        struct wisp__load load = wisp__account_load(&collector->account);
        unsigned level = wisp__policy_backlog_level(&load, backlog);
        if (level == 0)
            return slowed;
        if (!pay_instalment(collector, t, &bill, level, WISP__SLOWED_BY_FINALIZERS, WISP__FOREVER))
            return true;
    }
    return false;
}

static size_t surplus_pages(const struct wisp__collector *collector)
{
    size_t free_pages = wisp__free_resident_pages(collector->space);
    if (free_pages == 0 || atomic_load(&collector->account.soft_limit_bytes) == SIZE_MAX)
        return 0;
    struct wisp__load load = wisp__account_load(&collector->account);
    return wisp__less(free_pages, wisp__policy_free_allowance(&load) / WISP__PAGE_BYTES);
}

/* From the top down, since allocation takes the lowest pages first. */
static void shed(void *arg)
{
    struct wisp__collector *collector = arg;
    if (!wisp__role_try_take(&collector->cycle.role))
        return;
    size_t chunk = wisp__page_count(collector->space) / WISP__CHUNK_PAGES;
    for (size_t surplus = surplus_pages(collector); surplus != 0 && chunk-- > 0;)
        surplus = wisp__less(surplus, wisp__scavenge_chunk(collector->space, chunk, 0));
    if (chunk == SIZE_MAX)
        atomic_store(&collector->shed_again_at, wisp__now() + SHED_RETRY_NS);
    wisp__role_release(&collector->cycle.role);
}

void wisp__shed_free_pages(struct wisp__collector *collector, wisp_thread *t)
{
    /* During a sweep the account does not yet know how many pages the program will need. While a
     * stop is postponed, suspending could park the thread with a mutex held. */
    if (!wisp__holds_dead(&collector->cycle) && !wisp__is_postponed(&collector->cycle) &&
        surplus_pages(collector) != 0 && wisp__now() >= atomic_load(&collector->shed_again_at))
        wisp__run_suspended(t->host, shed, collector);
}
