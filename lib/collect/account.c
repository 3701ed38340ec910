#include "collect/account.h"

#include "base/offheap.h"

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), (value), memory_order_relaxed)
#define ADD(field, value) atomic_fetch_add_explicit(&(field), (value), memory_order_relaxed)
#define TAKE(field) atomic_exchange_explicit(&(field), 0, memory_order_relaxed)

static uint64_t positive(int64_t bytes)
{
    return bytes > 0 ? (uint64_t)bytes : 0;
}

void wisp__account_init(struct wisp__account *account, const struct wisp__space *space,
                        const wisp_config *config)
{
    account->space = space;
    SET(account->is_concurrent, config->concurrent != 0);
    account->min_growth_bytes = config->min_growth_bytes;
    SET(account->growth_percent, config->growth_percent);
    SET(account->soft_limit_bytes, config->soft_limit_bytes);
    SET(account->floor_bytes, wisp__policy_floor(config->min_growth_bytes, 0, 0));
    SET(account->pause_ended_at, wisp__now());
}

void wisp__account_note_revocation(struct wisp__account *account,
                                   struct wisp__revocation revocation)
{
    SET(account->floor_bytes,
        wisp__policy_floor(account->min_growth_bytes, revocation.allocating_threads,
                           revocation.unused_bytes));
    ADD(account->new_bytes, revocation.uncounted_bytes);
    ADD(account->floating_bytes, revocation.floating_bytes);
}

void wisp__account_begin_mark(struct wisp__account *account)
{
    uint64_t bytes = TAKE(account->new_bytes);
    int64_t external_bytes = TAKE(account->new_external_bytes);
    ADD(account->earlier_bytes, bytes);
    ADD(account->old_external_bytes, external_bytes);
    SET(account->awaited_bytes, bytes);
    SET(account->awaited_external_bytes, positive(external_bytes));
    SET(account->floating_bytes, 0);
    SET(account->was_full, false);
}

void wisp__account_end_tracing(struct wisp__account *account, struct wisp__root_costs roots,
                               bool is_concurrent)
{
    SET(account->is_concurrent, is_concurrent);
    SET(account->root_cost, wisp__policy_root_cost(roots));
    SET(account->tracing_bytes,
        GET(account->new_bytes) + positive(GET(account->new_external_bytes)));
    SET(account->awaited_bytes, 0);
    SET(account->awaited_external_bytes, 0);
}

void wisp__account_note_pause(struct wisp__account *account, uint64_t start, uint64_t end)
{
    SET(account->pause_ns, end - start);
    SET(account->pause_ended_at, end);
}

void wisp__account_note_sweep(struct wisp__account *account, const struct wisp__sweep_tally *tally)
{
    SET(account->live_bytes, wisp__less(tally->live_bytes, GET(account->floating_bytes)));
    SET(account->swept_floating_bytes, GET(account->floating_bytes));
    SET(account->doomed_bytes, tally->doomed_bytes);
    SET(account->fragmented_bytes, tally->fragmented_bytes);
    SET(account->kept_bytes,
        wisp__less(tally->live_bytes + tally->doomed_bytes + tally->fragmented_bytes,
                   GET(account->space->hole_bytes)));
}

void wisp__account_settle_external(struct wisp__account *account)
{
    SET(account->settled_external_bytes, GET(account->old_external_bytes));
}

void wisp__account_add(struct wisp__account *account, size_t bytes)
{
    ADD(account->new_bytes, bytes);
}

void wisp__account_add_external(struct wisp__account *account, size_t bytes)
{
    ADD(account->new_external_bytes, (int64_t)bytes);
}

/* What a finalizer frees was garbage at the last pause, so it must stop counting as live: otherwise
 * each cycle's garbage would lengthen the next cycle. Other threads most likely free new memory. */
void wisp__account_remove_external(struct wisp__account *account, size_t bytes, bool by_finalizer)
{
    uint64_t recent =
        by_finalizer ? 0 : wisp__min(bytes, positive(GET(account->new_external_bytes)));
    if (recent != 0)
        ADD(account->new_external_bytes, -(int64_t)recent);
    if (recent != bytes)
        ADD(account->old_external_bytes, -(int64_t)(bytes - recent));
}

uint64_t wisp__account_external_bytes(const struct wisp__account *account)
{
    return positive(GET(account->old_external_bytes) + GET(account->new_external_bytes));
}

uint64_t wisp__account_unsettled_external(const struct wisp__account *account)
{
    return wisp__less(positive(GET(account->old_external_bytes)),
                      positive(GET(account->settled_external_bytes)));
}

static uint64_t off_heap_bytes(const struct wisp__account *account)
{
    return wisp__offheap_bytes() + wisp__account_external_bytes(account);
}

uint64_t wisp__account_footprint(const struct wisp__account *account)
{
    return wisp__space_footprint(account->space, GET(account->space->resident_pages)) +
           off_heap_bytes(account);
}

/* The footprint of a page, with an average share of the side tables. */
static uint64_t charge_per_page(const struct wisp__space *space)
{
    uint64_t pages = wisp__max(GET(space->resident_pages), 1);
    return (wisp__space_footprint(space, pages) + GET(space->hole_bytes)) / pages;
}

struct wisp__load wisp__account_load(const struct wisp__account *account)
{
    const struct wisp__space *space = account->space;
    uint64_t new_external =
        positive(GET(account->new_external_bytes)) + GET(account->awaited_external_bytes);
    uint64_t live_external = wisp__min(positive(GET(account->old_external_bytes)),
                                       positive(GET(account->settled_external_bytes)));
    uint64_t new_bytes = GET(account->new_bytes) + GET(account->awaited_bytes);
    uint64_t used_pages = GET(space->used_pages);
    uint64_t hole_bytes = GET(space->hole_bytes);
    uint64_t fragmented_bytes = GET(account->fragmented_bytes);
    uint64_t new_page_bytes =
        wisp__min(new_bytes,
                  wisp__less(used_pages * WISP__PAGE_BYTES, GET(account->kept_bytes) + hole_bytes));
    uint64_t charge = charge_per_page(space);
    return (struct wisp__load){
        .growth_percent = GET(account->growth_percent),
        .floor_bytes = GET(account->floor_bytes),
        .soft_limit_bytes = GET(account->soft_limit_bytes),
        .cost_bytes = GET(account->live_bytes) + live_external + GET(account->root_cost),
        .is_concurrent = GET(account->is_concurrent),
        .tracing_bytes = GET(account->tracing_bytes),
        .fragmented_bytes = fragmented_bytes,
        .grown_bytes = new_bytes + new_external,
        .busy_bytes = wisp__space_footprint(space, used_pages) + off_heap_bytes(account),
        .reusable_bytes = wisp__less(fragmented_bytes * charge / WISP__PAGE_BYTES, hole_bytes),
        .taken_bytes = new_bytes * charge / WISP__PAGE_BYTES + new_external,
        .busy_grown_bytes = new_page_bytes * charge / WISP__PAGE_BYTES + new_external};
}

uint64_t wisp__account_rest_ends_at(const struct wisp__account *account)
{
    return GET(account->pause_ended_at) +
           wisp__policy_rest(GET(account->pause_ns), GET(account->was_full));
}

/* The side tables shrink with the objects that they describe, so they count as a share of those. */
uint64_t wisp__account_bytes_to_drop(const struct wisp__account *account)
{
    uint64_t live = GET(account->live_bytes) * charge_per_page(account->space) / WISP__PAGE_BYTES;
    return wisp__policy_bytes_to_drop(GET(account->soft_limit_bytes),
                                      live + off_heap_bytes(account),
                                      GET(account->fragmented_bytes));
}
