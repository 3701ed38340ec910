/* When to collect, how much to slow a thread, and how long to wait: functions of plain numbers.
 *
 * Terms:
 * - The footprint is the memory that the kernel charges for a heap. Its busy part leaves out the
 *   free pages that are still resident.
 * - The cost of a collection is its work, expressed as the live bytes that would take as long.
 * - The distance is how much may be allocated between two collections, far from the soft limit.
 * - The head start is how much earlier a concurrent mark begins, so as to end on time.
 * - The ceiling is a third above the soft limit, which by default is where the container ends.
 * - The step is how much the footprint may grow between two collections, past the soft limit.
 * - Debt is what has been allocated since a collection fell due, or has piled up behind the
 *   finalizers. Its level rises from 0 to WISP__TOP_DEBT_LEVEL, and each level doubles the price.
 */
#ifndef WISP_COLLECT_POLICY_H
#define WISP_COLLECT_POLICY_H

#include "base/os.h"

enum {
    WISP__TOP_DEBT_LEVEL = 15
};

struct wisp__root_costs {
    uint64_t threads;
    uint64_t stack_bytes;
    uint64_t source_pointers;
    uint64_t handle_bytes;
};

struct wisp__load {
    uint64_t growth_percent;
    uint64_t floor_bytes;
    uint64_t soft_limit_bytes; /* UINT64_MAX if there is none */
    uint64_t cost_bytes;       /* of the last collection, without its sweep */
    uint64_t fragmented_bytes; /* the free slots that it left in pages in use */
    bool is_concurrent;
    uint64_t tracing_bytes; /* allocated beside its mark */
    uint64_t grown_bytes;   /* allocated since then, off-heap bytes included */

    /* These are parts of the footprint, and so include their side tables. */
    uint64_t busy_bytes;
    uint64_t reusable_bytes;   /* the free slots that the last collection left */
    uint64_t taken_bytes;      /* what has been allocated since */
    uint64_t busy_grown_bytes; /* the part of that which found no free slot to fill */
};

struct wisp__verdict {
    bool is_due;
    bool by_limit;    /* it is due only because of the soft limit, and so must wait for a rest */
    bool is_long_due; /* twice the usual amount has been allocated */
    unsigned level;   /* of the debt, if the collection cannot run */
    unsigned marking_level; /* of the debt, if a concurrent mark is running */
    unsigned percent;       /* of the way to being due, at most 100 */
};

uint64_t wisp__policy_root_cost(struct wisp__root_costs roots);

/* The least distance. `unused_bytes` were counted as allocated, but the pause took them back. */
uint64_t wisp__policy_floor(uint64_t min_growth_bytes_or_zero, uint64_t allocating_threads,
                            uint64_t unused_bytes);

/* Whether to collect before the footprint grows by `upcoming_bytes` more. */
struct wisp__verdict wisp__policy_judge(const struct wisp__load *load, uint64_t upcoming_bytes);

/* The level of the debt that `backlog_bytes` behind the finalizers amount to. */
unsigned wisp__policy_backlog_level(const struct wisp__load *load, uint64_t backlog_bytes);

/* The level of the debt for a small object, while a concurrent mark withholds the free slots. */
unsigned wisp__policy_withheld_level(const struct wisp__load *load);

/* The time that a thread owes for allocating `bytes`. At most a second. */
uint64_t wisp__policy_price(unsigned level, uint64_t bytes);

/* How much processor time a late thread may use before a stop gives up on it. */
uint64_t wisp__policy_busy_patience(unsigned level);

/* How long the program runs after a pause, before a limit may cause the next. */
uint64_t wisp__policy_rest(uint64_t pause_ns, bool heap_is_full);

/* How much of the footprint may be free pages. The rest goes back at once. */
uint64_t wisp__policy_free_allowance(const struct wisp__load *load);

/* What on_pressure is asked for. `live_bytes` and `fragmented_bytes` are parts of the footprint. */
uint64_t wisp__policy_bytes_to_drop(uint64_t soft_limit_bytes, uint64_t live_bytes,
                                    uint64_t fragmented_bytes);

struct wisp__idleness {
    uint64_t setting_ms; /* idle_collect_ms, or zero for the default */
    uint64_t since_pause_ns;
    uint64_t since_scope_ns; /* since a thread of the program was last seen in a scope */
    uint64_t pause_ns;
    uint64_t doomed_bytes; /* that the last collection left to finalizers */
};

/* Whether a heap that has been used, but has not allocated enough, should be collected anyway. */
bool wisp__policy_is_idle(struct wisp__idleness idleness);

#endif
