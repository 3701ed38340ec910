/* The only pointer to an object moves from each kind of place to each other, at each moment of a
 * mark. */
#include "fixture.h"

typedef enum Kind {
    STORED,
    EXCHANGED,
    SWAPPED,
    COPIED,
    NEWBORN_GUARDED,
    UNGUARDED,
    NEWBORN_UNGUARDED,
    HOOK_MEMORY,
    NEW_ROOT,
    SET_ROOT,
    RANGE,
    CALLBACK,
    LOCAL,
    KINDS
} Kind;

static const char *const kind_names[KINDS] = {"a stored field",
                                              "an exchanged field",
                                              "a swapped field",
                                              "a copied field",
                                              "a new guarded one",
                                              "an unguarded field",
                                              "a new unguarded object",
                                              "a hook's memory",
                                              "a new root",
                                              "an old root",
                                              "a range of roots",
                                              "a root callback",
                                              "a local"};

/* One place of each kind. It is not on the stack, where it would keep the objects alive. */
typedef struct Places {
    Cell *cell; /* `next` leads nowhere, and `item` is the place or a newborn one */
    Plain *plain;
    Table hook_table, callback_table;
    wisp_root *root, *fresh_root;
    void *range;
    void *volatile *local;
    wisp_root *holders[3];
    wisp_root_source *sources[2];
} Places;

static Places from, to;

static void open_places(wisp_thread *t, Places *places, void *volatile *local)
{
    wisp_heap *heap = wisp_thread_heap(t);
    *places = (Places){.local = local, .callback_table.heap = heap};
    wisp_enter(t);
    places->holders[0] = new_root(t, places->cell = NEW(t, Cell));
    places->holders[1] = new_root(t, places->plain = NEW(t, Plain));
    places->holders[2] = new_root(t, new_hooked(t, &places->hook_table));
    places->root = new_root(t, NULL);
    wisp_leave(t);
    places->sources[0] = need(wisp_root_source_range(heap, "range", &places->range, 1));
    places->sources[1] =
        need(wisp_root_source_callback(heap, "callback", trace_table, &places->callback_table));
}

/* Its objects stay until the next collection ends, but the marker does not find them. */
static void hide_places(Places *places)
{
    for (size_t i = 0; i < COUNT_OF(places->holders); i++) {
        wisp_root_free(places->holders[i]);
        places->holders[i] = NULL;
    }
}

static void close_places(Places *places)
{
    hide_places(places);
    wisp_root_free(places->root);
    wisp_root_free(places->fresh_root);
    wisp_root_source_free(places->sources[0]);
    wisp_root_source_free(places->sources[1]);
}

/* Gives what the place held. */
static void *replace(wisp_thread *t, Places *places, Kind kind, void *obj)
{
    void *old = WISP_LOAD(places->cell->item);
    void **plain = NULL;
    switch (kind) {
    case STORED:
        WISP_STORE(t, places->cell->item, obj);
        return old;
    case EXCHANGED:
        return WISP_EXCHANGE(t, places->cell->item, obj);
    case SWAPPED:
        CHECK(WISP_CAS(t, places->cell->item, &old, obj));
        return old;
    case COPIED:
        WISP_COPY(t, &places->cell->item, &obj, 1);
        return old;
    case NEWBORN_GUARDED:
        WISP_STORE(t, places->cell->item, new_cell(t, NULL, obj));
        return old ? WISP_EXCHANGE(t, ((Cell *)old)->item, NULL) : NULL;
    case NEWBORN_UNGUARDED:
        WISP_STORE(t, places->cell->item, new_plain(t, obj));
        return old ? WISP_EXCHANGE(t, ((Plain *)old)->item, NULL) : NULL;
    case NEW_ROOT:
        old = wisp_root_get(places->fresh_root);
        wisp_root_free(places->fresh_root);
        places->fresh_root = new_root(t, obj);
        return old;
    case SET_ROOT:
        old = wisp_root_get(places->root);
        wisp_root_set(t, places->root, obj);
        return old;
    case LOCAL:
        old = *places->local;
        *places->local = obj;
        return old;
    case UNGUARDED:
        plain = &places->plain->item;
        break;
    case HOOK_MEMORY:
        plain = &places->hook_table.item;
        break;
    case CALLBACK:
        plain = &places->callback_table.item;
        break;
    default:
        plain = &places->range;
    }
    old = *plain;
    *plain = obj;
    return old;
}

/* A root handle treats the two kinds differently. */
static Prize new_prize_of_kind(wisp_thread *t, bool is_guarded)
{
    Prize prize = new_prize(t);
    wisp_enter(t);
    if (!is_guarded)
        prize.self = wisp_weak_of(t, new_plain(t, take(t, prize)));
    wisp_leave(t);
    return prize;
}

static NOINLINE void put(wisp_thread *t, Kind kind, Prize prize)
{
    wisp_enter(t);
    replace(t, &from, kind, take(t, prize));
    wisp_leave(t);
}

/* Whether the object was unmarked. */
static NOINLINE bool move(wisp_thread *t, Kind source, Kind destination)
{
    void *obj = need(replace(t, &from, source, NULL));
    bool was_unmarked = !is_marked(t, obj);
    replace(t, &to, destination, obj);
    return was_unmarked;
}

/* Holds the marker at the last of `steps`. Whether the marker had not yet seen the object. */
static bool play(wisp_thread *t, const char *const *steps, Kind source, Kind destination,
                 bool is_guarded)
{
    void *volatile locals[2] = {NULL, NULL};
    open_places(t, &from, &locals[0]);
    open_places(t, &to, &locals[1]);
    Prize prize = new_prize_of_kind(t, is_guarded);
    /* Each pause reads these, so they are unscanned only in what they have gained since. */
    bool is_read_in_pauses = source >= RANGE;
    if (!is_read_in_pauses)
        put(t, source, prize);
    hide_places(&from);
    hold_a_collection_at(t, *steps);
    while (*++steps)
        run_to(*steps);
    REQUIRE(state_of(t) == WISP__TRACING);
    if (is_read_in_pauses)
        put(t, source, prize);

    wisp_enter(t);
    bool was_unmarked = move(t, source, destination);
    /* Without a scope, no stale word on the stack can save the object. */
    if (destination == LOCAL) {
        wisp_blocking_begin(t);
        finish_mark(t);
        wisp_blocking_end(t);
    }
    wisp_leave(t);
    finish_mark(t);
    if (!CHECK(has_survived(t, prize)))
        printf("# from %s to %s\n", kind_names[source], kind_names[destination]);
    close_places(&from);
    close_places(&to);
    return was_unmarked;
}

static void play_every_pair(const char *const *steps, bool has_read_handles)
{
    wisp_thread *t = open_concurrent_heap();
    add_ballast(t);
    for (Kind source = 0; source < KINDS; source++)
        for (Kind destination = 0; destination < KINDS; destination++)
            for (int is_guarded = 0; is_guarded < 2; is_guarded++)
                CHECK(play(t, steps, source, destination, is_guarded) ||
                      (has_read_handles && (source == NEW_ROOT || source == SET_ROOT)));
    close_heap(t);
}

static void after_the_first_pause(void)
{
    play_every_pair((const char *[]){"cycle.released", NULL}, false);
}

static void after_the_handles_are_read(void)
{
    play_every_pair((const char *[]){"mark.handles_read", NULL}, true);
}

static void after_the_guarded_objects_are_scanned(void)
{
    play_every_pair((const char *[]){"mark.ran_out", NULL}, true);
}

static void after_a_pause_has_read_the_unguarded_objects(void)
{
    play_every_pair((const char *[]){"mark.ran_out", "cycle.released", NULL}, true);
}

int main(void)
{
    begin_tests();
    TAP_RUN(after_the_first_pause);
    TAP_RUN(after_the_handles_are_read);
    TAP_RUN(after_the_guarded_objects_are_scanned);
    TAP_RUN(after_a_pause_has_read_the_unguarded_objects);
    return tap_done();
}
