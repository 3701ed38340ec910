/* The one account of a heap's memory: the counts from which the policy gets its numbers.
 *
 * The figures only steer, so all are relaxed. What must be exact, max_bytes, is the space's. */
#ifndef WISP_COLLECT_ACCOUNT_H
#define WISP_COLLECT_ACCOUNT_H

#include "collect/policy.h"
#include "collect/sweep.h"
#include "world/stop.h"

struct wisp__account {
    const struct wisp__space *space;
    uint64_t min_growth_bytes; /* zero for the default */
    /* The program may change these two while it runs. */
    _Atomic uint64_t growth_percent;
    _Atomic uint64_t soft_limit_bytes;

    /* As of the last collection. */
    _Atomic bool is_concurrent; /* the next mark is expected to be */
    _Atomic uint64_t floor_bytes;
    _Atomic uint64_t root_cost;
    _Atomic uint64_t live_bytes;
    _Atomic uint64_t doomed_bytes;
    _Atomic uint64_t fragmented_bytes;
    _Atomic uint64_t kept_bytes; /* of the pages that it left in use, without their holes */
    _Atomic uint64_t pause_ended_at;
    _Atomic uint64_t pause_ns;
    _Atomic uint64_t floating_bytes; /* allocated during its tracing, and kept without a look */
    _Atomic uint64_t swept_floating_bytes; /* the same, until the next sweep */
    _Atomic uint64_t tracing_bytes;        /* all that was allocated during its tracing */
    /* While a mark is tracing: what had been allocated before it began, which it is to free. */
    _Atomic uint64_t awaited_bytes;
    _Atomic uint64_t awaited_external_bytes;
    _Atomic bool was_full;          /* an allocation has failed since */
    _Atomic uint64_t earlier_bytes; /* allocated before it */

    _Alignas(WISP__CACHE_LINE) _Atomic uint64_t new_bytes; /* allocated since */
    /* External bytes, counted before and since the last pause. Their sum is exact. */
    _Atomic int64_t old_external_bytes;
    _Atomic int64_t new_external_bytes;
    /* The old ones, when last no finalizer was waiting. Those are known to have had live owners. */
    _Atomic int64_t settled_external_bytes;
};

void wisp__account_init(struct wisp__account *account, const struct wisp__space *space,
                        const wisp_config *config);

/* The steps of a collection, in order. */
void wisp__account_note_revocation(struct wisp__account *account,
                                   struct wisp__revocation revocation);
void wisp__account_begin_mark(struct wisp__account *account);
void wisp__account_end_tracing(struct wisp__account *account, struct wisp__root_costs roots,
                               bool is_concurrent);
void wisp__account_note_pause(struct wisp__account *account, uint64_t start, uint64_t end);
void wisp__account_note_sweep(struct wisp__account *account, const struct wisp__sweep_tally *tally);
/* No finalizer is waiting, so all external memory from before the last pause is live. */
void wisp__account_settle_external(struct wisp__account *account);

void wisp__account_add(struct wisp__account *account, size_t bytes);
void wisp__account_add_external(struct wisp__account *account, size_t bytes);
void wisp__account_remove_external(struct wisp__account *account, size_t bytes, bool by_finalizer);

uint64_t wisp__account_external_bytes(const struct wisp__account *account);
/* External bytes from before the last pause whose owners may be waiting for their finalizers. */
uint64_t wisp__account_unsettled_external(const struct wisp__account *account);
uint64_t wisp__account_footprint(const struct wisp__account *account);
struct wisp__load wisp__account_load(const struct wisp__account *account);
/* When a limit may next cause a pause. */
uint64_t wisp__account_rest_ends_at(const struct wisp__account *account);
uint64_t wisp__account_bytes_to_drop(const struct wisp__account *account);

#endif
