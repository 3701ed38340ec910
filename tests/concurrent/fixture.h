/* Guarded types, and a concurrent mark that a test moves on from step to step.
 *
 * A "prize" is an object with a child. The test knows the child by a weak pointer, so it sees a
 * prize that was marked but never scanned, as well as one that was missed. */
#ifndef WISP_TESTS_CONCURRENT_FIXTURE_H
#define WISP_TESTS_CONCURRENT_FIXTURE_H

#include <sched.h>

#include "heap/marks.h"
#include "runtime/heap.h"

#include "../core/gates.h"

typedef struct Cell {
    WISP_GUARDED(struct Cell *) next;
    WISP_GUARDED(void *) item;
} Cell;
WISP_STATIC_TYPE(Cell, WISP_FIELDS(WISP_REF(Cell, next, Cell), WISP_REF_ANY(Cell, item)),
                 .guarded = true);

typedef struct Row {
    size_t length;
    WISP_GUARDED(void *) items[];
} Row;
WISP_STATIC_TYPE(Row, WISP_FIELDS(WISP_FLEX_REFS_ANY(Row, items)), .guarded = true);

typedef struct Plain {
    void *item;
} Plain;
WISP_STATIC_TYPE(Plain, WISP_FIELDS(WISP_REF_ANY(Plain, item)));

typedef struct Mortal {
    WISP_GUARDED(void *) item;
} Mortal;

static atomic_long mortals_finalized;

static inline void finalize_mortal(wisp_thread *t, void *self)
{
    (void)t, (void)self;
    atomic_fetch_add(&mortals_finalized, 1);
}

WISP_STATIC_TYPE(Mortal, WISP_FIELDS(WISP_REF_ANY(Mortal, item)), .finalize = finalize_mortal,
                 .guarded = true);

/* Memory that only a hook or a root callback knows. */
typedef struct Table {
    wisp_heap *heap;
    void *item;
    void *key, *value; /* an ephemeron */
    atomic_int reads;
} Table;

static inline void trace_table(wisp_tracer *tracer, void *arg)
{
    Table *table = arg;
    CHECK(wisp__is_stopped(&table->heap->space));
    atomic_fetch_add(&table->reads, 1);
    wisp_trace(tracer, table->item);
    wisp_trace_ephemeron(tracer, &table->key, &table->value);
}

typedef struct Hooked {
    Table *table;
} Hooked;

static inline void trace_hooked(wisp_tracer *tracer, void *self)
{
    if (((Hooked *)self)->table)
        trace_table(tracer, ((Hooked *)self)->table);
}

WISP_STATIC_TYPE(Hooked, .trace = trace_hooked);

static inline void *need(void *result)
{
    REQUIRE(result);
    return result;
}

#define NEW(t, T) ((T *)need(WISP_NEW(t, T)))

static inline Cell *new_cell(wisp_thread *t, Cell *next, void *item)
{
    Cell *cell = NEW(t, Cell);
    WISP_STORE(t, cell->next, next);
    WISP_STORE(t, cell->item, item);
    return cell;
}

static inline Cell *new_chain(wisp_thread *t, size_t length, Cell *end)
{
    while (length-- > 0)
        end = new_cell(t, end, NULL);
    return end;
}

static inline Row *new_row(wisp_thread *t, size_t length)
{
    Row *row = need(WISP_NEW_FLEX(t, Row, length));
    row->length = length;
    return row;
}

static inline Plain *new_plain(wisp_thread *t, void *item)
{
    Plain *plain = NEW(t, Plain);
    plain->item = item;
    return plain;
}

static inline Mortal *new_mortal(wisp_thread *t, void *item)
{
    Mortal *mortal = NEW(t, Mortal);
    WISP_STORE(t, mortal->item, item);
    return mortal;
}

static inline Hooked *new_hooked(wisp_thread *t, Table *table)
{
    Hooked *hooked = NEW(t, Hooked);
    table->heap = wisp_thread_heap(t);
    hooked->table = table;
    return hooked;
}

/* Roots an object until the heap is destroyed. */
static inline void *keep(wisp_thread *t, void *obj)
{
    new_root(t, obj);
    return obj;
}

typedef struct Prize {
    wisp_weak self, child;
} Prize;

/* Nothing holds it yet. The prize is the head of a chain, and its child the end. */
static inline Prize new_long_prize(wisp_thread *t, size_t length)
{
    wisp_enter(t);
    Cell *child = NEW(t, Cell);
    Prize prize = {wisp_weak_of(t, new_chain(t, length, child)), wisp_weak_of(t, child)};
    wisp_leave(t);
    return prize;
}

static inline Prize new_prize(wisp_thread *t)
{
    return new_long_prize(t, 1);
}

/* Needs a scope. */
static inline void *take(wisp_thread *t, Prize prize)
{
    return need(wisp_weak_get(t, prize.self));
}

static inline bool has_survived(wisp_thread *t, Prize prize)
{
    return is_alive(t, prize.self) && is_alive(t, prize.child);
}

static inline bool is_marked(wisp_thread *t, const void *obj)
{
    return wisp__mark(t->space, wisp__granule_of(t->space, obj)) & t->space->marked_colour;
}

/* As take, for a test that would prove nothing if the marker had been there. */
static inline void *take_unmarked(wisp_thread *t, Prize prize)
{
    void *obj = take(t, prize);
    CHECK(!is_marked(t, obj));
    return obj;
}

/* Gives the second pause more than it may trace, so that the mark goes on after it. */
static inline void add_ballast(wisp_thread *t)
{
    wisp_enter(t);
    keep(t, new_plain(t, new_chain(t, 5000, NULL)));
    wisp_leave(t);
}

/* One marker, and collections only when the test asks. */
static inline wisp_config concurrent_config(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.concurrent = 1;
    config.markers = 1;
    config.min_growth_bytes = 1024 * MIB;
    config.idle_collect_ms = WISP_OFF;
    config.soft_limit_bytes = SIZE_MAX;
    config.on_log = keep_log_line;
    return config;
}

static inline wisp_thread *open_concurrent_heap(void)
{
    wisp_config config = concurrent_config();
    return open_heap(&config);
}

static inline enum wisp__cycle_state state_of(wisp_thread *t)
{
    return wisp__cycle_state(&t->heap->collector.cycle);
}

/* Lets the held marker go on to another step. */
static inline void run_to(const char *step)
{
    close_gate(&gates[0], step);
    await_arrival(&gates[0]);
}

/* Holds the marker when it has scanned all that it can, before its second pause. */
static inline void hold_when_scanned(wisp_thread *t)
{
    hold_a_collection_at(t, "mark.ran_out");
}

/* Holds the marker inside a large array. A gate opens when its step is another pointer, even to
 * the same text. */
static inline void hold_after_pieces(wisp_thread *t, int pieces)
{
    static const char names[2][16] = {"mark.piece", "mark.piece"};
    hold_a_collection_at(t, names[0]);
    for (int i = 1; i <= pieces; i++)
        run_to(names[i % 2]);
}

static inline void finish_mark(wisp_thread *t)
{
    open_gate(&gates[0]);
    WAIT_UNTIL(state_of(t) == WISP__IDLE);
}

/* How often any thread has come to one step, and what the pauses have done. A pause's work is the
 * number of marks that it changes. */
static struct {
    const char *_Atomic step;
    atomic_long arrivals, arrivals_in_pauses;
    struct wisp__space *_Atomic space;
    uint8_t *marks;
    atomic_long pauses, most_work;
} watch;

static inline void weigh_pause(const struct wisp__space *space, const char *step)
{
    size_t count = wisp__granule_count(space);
    if (strcmp(step, "stop.stopped") == 0) {
        watch.marks = need(malloc(count + 1));
        for (size_t i = 0; i < count; i++)
            watch.marks[i] = wisp__mark(space, i);
    } else if (strcmp(step, "stop.releasing") == 0 && watch.marks) {
        long work = 0;
        for (size_t i = 0; i < count; i++)
            work += wisp__mark(space, i) != watch.marks[i] && wisp__mark(space, i);
        free(watch.marks);
        watch.marks = NULL;
        atomic_fetch_add(&watch.pauses, 1);
        if (work > atomic_load(&watch.most_work))
            atomic_store(&watch.most_work, work);
    }
}

static inline void watch_step(const char *step)
{
    const struct wisp__space *space = atomic_load(&watch.space);
    const char *counted = atomic_load(&watch.step);
    if (counted && strcmp(counted, step) == 0) {
        atomic_fetch_add(&watch.arrivals, 1);
        atomic_fetch_add(&watch.arrivals_in_pauses, space && wisp__is_stopped(space));
    }
    if (space)
        weigh_pause(space, step);
    wait_at_gates(step);
}

static inline void count_step(const char *step)
{
    watch.arrivals = watch.arrivals_in_pauses = 0;
    watch.step = step;
}

/* Until the heap is closed with close_watched_heap. */
static inline void watch_pauses(wisp_thread *t)
{
    watch.pauses = watch.most_work = 0;
    watch.space = t->space;
}

static inline void close_watched_heap(wisp_thread *t)
{
    watch.space = NULL;
    close_heap(t);
}

/* A pause's budget, with what the marker may finish before it looks at the budget again. */
enum {
    SHORT_PAUSE_WORK = 4096
};

static inline void begin_tests(void)
{
    verify_without_torture();
    install_gates();
    atomic_store(&wisp__test_on_step, watch_step);
}

#endif
