/* Each ball hangs from one pointer, which threads keep moving among every kind of place, beside a
 * concurrent mark. No ball is ever dropped, so any that dies was missed. */
#include "stress/stress.h"

#include <sched.h>

enum {
    BALLS = 2048,
    TRAYS = 256,
    WIDTH = 8,
    SPACERS = 128, /* between two trays, so that the marker takes a while to reach the last */
    MOVES_PER_STEP = 64
};

/* Its core shows whether a ball that was marked was also scanned. */
typedef struct Ball {
    stress_canary canary;
    WISP_GUARDED(struct Ball *) core;
} Ball;
WISP_STATIC_TYPE(Ball, WISP_FIELDS(WISP_REF(Ball, core, Ball)), .guarded = true);

typedef struct PlainBall {
    Ball ball;
} PlainBall;
WISP_STATIC_TYPE(PlainBall, WISP_BASE(PlainBall, ball, Ball));

typedef struct Rack {
    WISP_GUARDED(Ball *) balls[WIDTH];
} Rack;
WISP_STATIC_TYPE(Rack, WISP_FIELDS(WISP_REFS(Rack, balls, Ball)), .guarded = true);

typedef struct Basket {
    Ball *ball;
} Basket;
WISP_STATIC_TYPE(Basket, WISP_FIELDS(WISP_REF(Basket, ball, Ball)));

typedef struct Pocket {
    Ball **ball;
} Pocket;

static void trace_pocket(wisp_tracer *tracer, void *self)
{
    const Pocket *pocket = self;
    if (pocket->ball)
        wisp_trace(tracer, *pocket->ball);
}

WISP_STATIC_TYPE(Pocket, .trace = trace_pocket);

typedef struct Tray {
    WISP_GUARDED(struct Tray *) next;
    WISP_GUARDED(Rack *) rack;
    WISP_GUARDED(Basket *) basket;
    WISP_GUARDED(Pocket *) pocket;
} Tray;
WISP_STATIC_TYPE(Tray,
                 WISP_FIELDS(WISP_REF(Tray, next, Tray), WISP_REF(Tray, rack, Rack),
                             WISP_REF(Tray, basket, Basket), WISP_REF(Tray, pocket, Pocket)),
                 .guarded = true);

/* A thread that has set `is_taken` may change any of the station's places. */
typedef struct Station {
    atomic_bool is_taken;
    Tray *tray;
    wisp_root *root;
    Ball *in_pocket;
} Station;

static Station stations[TRAYS];
static Ball *in_range[TRAYS];
static wisp_root_source *range;
static wisp_weak cores[BALLS];
static atomic_bool saw_concurrent_mark;

typedef enum Place {
    STORED,
    EXCHANGED,
    SWAPPED,
    SHIFTED,
    NEW_RACK,
    BASKET,
    NEW_BASKET,
    POCKET,
    SET_ROOT,
    NEW_ROOT,
    RANGE,
    PLACES
} Place;

static Ball *swap_plainly(Ball **place, Ball *ball)
{
    Ball *old = *place;
    *place = ball;
    return old;
}

/* Puts a ball, or none, in a place, and gives what was there. */
static Ball *swap(stress_worker *w, Station *station, Place place, Ball *ball)
{
    wisp_thread *t = w->t;
    Tray *tray = station->tray;
    Rack *rack = tray->rack;
    size_t at = stress_below(w, WIDTH);
    Ball *old = rack->balls[at];
    switch (place) {
    case STORED:
        WISP_STORE(t, rack->balls[at], ball);
        return old;
    case EXCHANGED:
        return WISP_EXCHANGE(t, rack->balls[at], ball);
    case SWAPPED:
        STRESS_CHECK(WISP_CAS(t, rack->balls[at], &old, ball), "a field changed by itself");
        return old;
    case SHIFTED:
        WISP_COPY(t, rack->balls + 1, rack->balls, at);
        WISP_COPY(t, rack->balls, &ball, 1);
        return old;
    case NEW_RACK:
        WISP_STORE(t, tray->rack, STRESS_NEED(WISP_NEW(t, Rack)));
        WISP_COPY(t, tray->rack, rack, 1);
        return WISP_EXCHANGE(t, tray->rack->balls[at], ball);
    case BASKET:
        return swap_plainly(&tray->basket->ball, ball);
    case NEW_BASKET:
        old = tray->basket->ball;
        WISP_STORE(t, tray->basket, STRESS_NEED(WISP_NEW(t, Basket)));
        tray->basket->ball = ball;
        return old;
    case POCKET:
        return swap_plainly(tray->pocket->ball, ball);
    case SET_ROOT:
        old = wisp_root_get(station->root);
        wisp_root_set(t, station->root, ball);
        return old;
    case NEW_ROOT:
        old = wisp_root_get(station->root);
        wisp_root_free(station->root);
        station->root = STRESS_NEED(wisp_root_new(t, ball));
        return old;
    default:
        return swap_plainly(&in_range[station - stations], ball);
    }
}

static Ball *swap_anywhere(stress_worker *w, Ball *ball)
{
    Station *station = &stations[stress_below(w, TRAYS)];
    if (atomic_exchange_explicit(&station->is_taken, true, memory_order_acquire))
        return ball;
    ball = swap(w, station, (Place)stress_below(w, PLACES), ball);
    atomic_store_explicit(&station->is_taken, false, memory_order_release);
    if (ball) {
        stress_check_alive(w->t, ball);
        stress_check_alive(w->t, ball->core);
    }
    return ball;
}

/* Meanwhile only a local holds the ball. */
static void put_down(stress_worker *w, Ball *ball)
{
    while (ball) {
        if (stress_one_in(w, 512)) {
            wisp_blocking_begin(w->t);
            sched_yield();
            wisp_blocking_end(w->t);
        }
        wisp_poll(w->t);
        ball = swap_anywhere(w, ball);
    }
}

static void configure(wisp_config *config)
{
    config->concurrent = 1;
}

static void setup(stress_worker *w)
{
    wisp_thread *t = w->t;
    range = STRESS_NEED(wisp_root_source_range(w->heap, "balls", in_range, TRAYS));
    wisp_enter(t);
    Tray *first = NULL;
    for (size_t i = 0; i < (size_t)TRAYS * SPACERS; i++) {
        Tray *tray = STRESS_NEED(WISP_NEW(t, Tray));
        WISP_STORE(t, tray->next, first);
        first = tray;
        if (i % SPACERS != 0)
            continue;
        Station *station = &stations[i / SPACERS];
        station->tray = tray;
        station->root = STRESS_NEED(wisp_root_new(t, NULL));
        WISP_STORE(t, tray->rack, STRESS_NEED(WISP_NEW(t, Rack)));
        WISP_STORE(t, tray->basket, STRESS_NEED(WISP_NEW(t, Basket)));
        WISP_STORE(t, tray->pocket, STRESS_NEED(WISP_NEW(t, Pocket)));
        tray->pocket->ball = &station->in_pocket;
    }
    WISP_STORE(t, w->shared->strong[0], first);
    for (size_t i = 0; i < BALLS; i++) {
        Ball *ball = i % 8 ? STRESS_NEW(w, Ball) : &STRESS_NEW(w, PlainBall)->ball;
        WISP_STORE(t, ball->core, STRESS_NEW(w, Ball));
        cores[i] = ball->core->canary.self;
        put_down(w, ball);
    }
    wisp_leave(t);
}

static void step(stress_worker *w)
{
    wisp_enter(w->t);
    for (int i = 0; i < MOVES_PER_STEP; i++)
        put_down(w, swap_anywhere(w, NULL));
    stress_litter(w, 2);
    wisp_leave(w->t);
}

static void count_the_balls(stress_worker *w)
{
    wisp_enter(w->t);
    for (size_t i = 0; i < BALLS; i++)
        STRESS_CHECK(stress_resolve(w->t, cores[i]), "ball %zu has been lost", i);
    wisp_leave(w->t);
    if (stress_stats(w->heap).concurrent_collections > 0)
        atomic_store(&saw_concurrent_mark, true);
}

static bool has_marked_concurrently(void)
{
    return atomic_load(&saw_concurrent_mark);
}

static void finish(stress_worker *w)
{
    stress_collect(w->t);
    count_the_balls(w);
    wisp_root_source_free(range);
    for (size_t i = 0; i < TRAYS; i++)
        wisp_root_free(stations[i].root);
}

STRESS_SCENARIO(.name = "juggle", .summary = "each object hangs from one pointer that keeps moving",
                .configure = configure, .setup = setup, .step = step, .tick = count_the_balls,
                .has_shown_enough = has_marked_concurrently, .finish = finish);
