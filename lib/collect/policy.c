#include "collect/policy.h"

#define DEFAULT_FLOOR_BYTES (4 * WISP__MIB)
#define LEAST_STEP_BYTES (256 * WISP__KIB)
/* With no limit near, a small heap reaches the top level of debt after this much. */
#define LEAST_RUNWAY_BYTES (256 * WISP__MIB)
#define LEAST_MARKING_RUNWAY_BYTES (32 * WISP__MIB)
/* Some debts reach the top level this far along the way from the soft limit to the ceiling. */
#define EARLY_GAP_PERCENT 40
/* Allocating a KiB takes about this long, so level 1 halves a thread's speed. */
#define BASE_PRICE_NS_PER_KIB 100
#define DEFAULT_IDLE_NS (10 * WISP__SECOND)
#define BUSY_IDLE_NS (180 * WISP__SECOND)

/* The weights are such that allocating the distance takes longer than the work that it stands for,
 * even for a thread that does nothing else. */
uint64_t wisp__policy_root_cost(struct wisp__root_costs roots)
{
    return roots.threads * 4 * WISP__KIB + 6 * roots.stack_bytes + 32 * roots.source_pointers +
           roots.handle_bytes;
}

/* A stop costs more with each thread that has to be woken afterwards. */
uint64_t wisp__policy_floor(uint64_t min_growth_bytes_or_zero, uint64_t allocating_threads,
                            uint64_t unused_bytes)
{
    uint64_t floor = min_growth_bytes_or_zero;
    if (floor == 0)
        floor = DEFAULT_FLOOR_BYTES + wisp__min(wisp__less(allocating_threads, 1), 32) * WISP__MIB;
    return floor + unused_bytes;
}

/* Sparse pages cost a look at all their marks, and a cache miss for nearly every object. That does
 * not scale with growth_percent: more distance leaves more free slots, which would feed back. */
static uint64_t cost_of_sparse_pages(const struct wisp__load *load)
{
    return load->fragmented_bytes / 4;
}

static uint64_t distance(const struct wisp__load *load)
{
    uint64_t bytes = wisp__max(wisp__max(load->floor_bytes, cost_of_sparse_pages(load)),
                               load->cost_bytes / 100 * load->growth_percent);
    /* What is allocated beside a mark survives it, and takes up part of the next distance. */
    return bytes + (load->is_concurrent ? wisp__min(load->tracing_bytes, bytes / 4) : 0);
}

static uint64_t head_start(const struct wisp__load *load, uint64_t room)
{
    uint64_t expected = wisp__max(load->tracing_bytes + load->tracing_bytes / 4, room / 8);
    return load->is_concurrent ? wisp__min(expected, room - room / 4) : 0;
}

static bool has_limit(const struct wisp__load *load)
{
    return load->soft_limit_bytes < UINT64_MAX / 2;
}

/* Past the ceiling the gap widens again: the limit is lost, and throttling would not restore it. */
static uint64_t gap_to_ceiling(const struct wisp__load *load, uint64_t footprint)
{
    uint64_t ceiling = load->soft_limit_bytes + load->soft_limit_bytes / 3;
    return footprint < ceiling ? ceiling - footprint : footprint - ceiling;
}

/* The busy footprint that the last collection left. */
static uint64_t kept_bytes(const struct wisp__load *load)
{
    return wisp__less(load->busy_bytes, load->busy_grown_bytes);
}

/* How much may be added to `base_bytes` until the limit makes a collection due. */
static uint64_t room_above(const struct wisp__load *load, uint64_t base_bytes)
{
    uint64_t cost = wisp__max(load->cost_bytes, cost_of_sparse_pages(load));
    uint64_t step =
        wisp__min(wisp__max(gap_to_ceiling(load, kept_bytes(load)) / 2, cost / 32), cost / 8);
    return wisp__max(wisp__less(load->soft_limit_bytes, base_bytes),
                     wisp__max(step, LEAST_STEP_BYTES));
}

static unsigned level_on(uint64_t runway, uint64_t debt)
{
    return (unsigned)(wisp__min(debt, runway) * WISP__TOP_DEBT_LEVEL / runway);
}

/* `debt_past_limit` is the part that lies above the soft limit. Its runway is `gap_percent` of the
 * way to the ceiling. */
static unsigned level_of(const struct wisp__load *load, uint64_t debt, uint64_t debt_past_limit,
                         uint64_t gap_percent)
{
    unsigned level = level_on(wisp__max(distance(load), LEAST_RUNWAY_BYTES), debt);
    if (debt_past_limit == 0)
        return level;
    uint64_t gap = gap_to_ceiling(load, wisp__less(load->busy_bytes, debt_past_limit));
    uint64_t runway = wisp__max(gap / 100 * gap_percent, load->soft_limit_bytes / 32);
    return (unsigned)wisp__max(level, level_on(runway, debt_past_limit));
}

struct wisp__verdict wisp__policy_judge(const struct wisp__load *load, uint64_t upcoming_bytes)
{
    uint64_t allowed = distance(load);
    uint64_t due_at = allowed - head_start(load, allowed);
    bool by_growth = load->grown_bytes >= due_at;
    uint64_t percent = load->grown_bytes / wisp__max(due_at / 100, 1);
    bool by_limit = false;
    uint64_t past_limit = 0;
    if (has_limit(load)) {
        /* The first rule counts free slots as room. Without it they would grow by a step in each
         * cycle. The second is for free slots of types and sizes that are not being asked for. */
        uint64_t used[] = {load->taken_bytes, load->busy_grown_bytes};
        uint64_t bases[] = {wisp__less(kept_bytes(load), load->reusable_bytes), kept_bytes(load)};
        for (size_t rule = 0; rule < 2; rule++) {
            uint64_t growth = used[rule] + upcoming_bytes;
            uint64_t room = room_above(load, bases[rule]);
            due_at = room - head_start(load, room);
            by_limit |= growth >= due_at;
            past_limit = wisp__max(past_limit, wisp__less(growth, room));
            percent = wisp__max(percent, growth / (due_at / 100));
        }
    }
    if (!by_growth && !by_limit)
        return (struct wisp__verdict){.percent = (unsigned)wisp__min(percent, 99)};
    uint64_t debt = wisp__less(load->grown_bytes, allowed);
    unsigned level = level_of(load, debt, past_limit, 100);
    /* A marker that is behind is sure to finish, and sooner with help. So its runway is short. */
    uint64_t marking_level =
        wisp__max(level_on(wisp__max(allowed, LEAST_MARKING_RUNWAY_BYTES), debt),
                  level_of(load, debt, past_limit, EARLY_GAP_PERCENT));
    return (struct wisp__verdict){.is_due = true,
                                  .by_limit = !by_growth,
                                  .is_long_due = (by_limit && !load->is_concurrent) ||
                                                 past_limit != 0 || debt >= allowed,
                                  .level = level,
                                  .marking_level = (unsigned)marking_level,
                                  .percent = 100};
}

/* The top level comes well before the ceiling. Threads still add a little at that level, and the
 * memory behind finalizers is mostly malloc's, which takes more than is counted. */
unsigned wisp__policy_backlog_level(const struct wisp__load *load, uint64_t backlog_bytes)
{
    uint64_t past_limit = wisp__less(load->busy_bytes, load->soft_limit_bytes);
    return level_of(load, wisp__less(backlog_bytes, distance(load)),
                    wisp__min(backlog_bytes, past_limit), EARLY_GAP_PERCENT);
}

/* Such an object takes a new page, which its survivors then keep in use for many cycles. So the
 * debt is the free slots that have already piled up past the limit. */
unsigned wisp__policy_withheld_level(const struct wisp__load *load)
{
    uint64_t past_limit = wisp__less(load->busy_bytes, load->soft_limit_bytes);
    return level_of(load, 0, wisp__min(load->reusable_bytes, past_limit), EARLY_GAP_PERCENT);
}

uint64_t wisp__policy_price(unsigned level, uint64_t bytes)
{
    uint64_t per_kib = BASE_PRICE_NS_PER_KIB * (((uint64_t)1 << level) - 1);
    return wisp__min(wisp__min(bytes, 64 * WISP__GIB) * per_kib / WISP__KIB, WISP__SECOND);
}

uint64_t wisp__policy_busy_patience(unsigned level)
{
    return level == 0 ? 0 : wisp__min(16 * WISP__MS << level, WISP__SECOND);
}

/* The program keeps nearly half of the time, and three quarters while collecting is futile. */
uint64_t wisp__policy_rest(uint64_t pause_ns, bool heap_is_full)
{
    return heap_is_full ? 3 * pause_ns : pause_ns - pause_ns / 8;
}

/* Pages that the program will fill before the next collection are not worth giving back. */
uint64_t wisp__policy_free_allowance(const struct wisp__load *load)
{
    if (!has_limit(load))
        return UINT64_MAX;
    return wisp__less(room_above(load, kept_bytes(load)), load->busy_grown_bytes) +
           load->soft_limit_bytes / 64;
}

/* Live data may fill three quarters of the soft limit: the rest is room for garbage. */
uint64_t wisp__policy_bytes_to_drop(uint64_t soft_limit_bytes, uint64_t live_bytes,
                                    uint64_t fragmented_bytes)
{
    uint64_t excess = wisp__less(live_bytes, soft_limit_bytes - soft_limit_bytes / 4);
    /* Sparse pages empty only as their last objects go, so those are asked for gradually. */
    if (wisp__less(live_bytes + fragmented_bytes, soft_limit_bytes) > soft_limit_bytes / 4)
        excess = wisp__max(excess, live_bytes / 8);
    return excess;
}

bool wisp__policy_is_idle(struct wisp__idleness idleness)
{
    uint64_t wait = idleness.setting_ms ? idleness.setting_ms * WISP__MS : DEFAULT_IDLE_NS;
    /* What was kept for finalizers has sat out one wait already. */
    if (idleness.doomed_bytes >= 16 * WISP__MIB)
        wait /= 4;
    /* A pause would stall the requests of a server that is busy, even if it only reads. */
    if (idleness.setting_ms == 0 && idleness.since_scope_ns < wait / 2)
        wait = BUSY_IDLE_NS;
    return idleness.since_pause_ns >= wisp__max(wait, 10 * idleness.pause_ns);
}
