/* Graphs survive saving and loading, and lack of memory is an error. */
#include <math.h>

#include "../support.h"
#include "base/testing.h"
#include "types.h"

static wisp_thread *t;

static All *load_version_1(void)
{
    char file[4096];
    const char *top = getenv("top_srcdir");
    snprintf(file, sizeof file, "%s/tests/json/corpus/graph/version1.json", top ? top : ".");
    wisp_json_options options = options_for(WISP_TYPEOF(All));
    return wisp_json_load(t, file, &options);
}

static bool holds(const wisp_string *string, const char *bytes, size_t length)
{
    return wisp_string_equal(string, wisp_string_new(t, bytes, length));
}

static void check_values(All *all)
{
    CHECK(all->flag && all->small == -128 && all->port == 80);
    CHECK(all->lowest == INT64_MIN && all->highest == UINT64_MAX && all->ratio == 0.1F);
    CHECK(isnan(all->reals[0]) && all->reals[1] == -INFINITY && signbit(all->reals[2]));
    CHECK(all->reals[3] == 5e-324 && all->reals[4] == 0.30000000000000004);
    CHECK(all->color == 2 && all->mixed == 3 && all->letter == 'x' && !strcmp(all->name, "café"));
    CHECK(memcmp(all->opaque.bytes, "\0\xff\x10", 3) == 0);
    CHECK(holds(all->text, "a\0\"\n😀", 8) && holds(all->binary, "\xff\0", 2));
    size_t length;
    CHECK(memcmp(wisp_buffer_peek(t, all->buffer, &length), "queued", 6) == 0 && length == 6);
    CHECK(strcmp(all->label->text, "hi") == 0);
    CHECK(strcmp(wisp_soft_path(all->soft), "nodes/one") == 0);
    CHECK(strcmp(wisp_soft_class_path(all->kind), "Special") == 0);
}

static void check_graph(All *all)
{
    Node *one = all->node, *two = one->next;
    CHECK(one == all->same && one->id == 1 && two->next == one && two->id == 2);
    CHECK_EQ(WISP_CAST(t, Special, two)->id, 22);
    CHECK(all->any[0] == all && holds(all->any[1], "plain", 5));
    CHECK(wisp_array_length(all->any[2]) == 2 &&
          wisp_map_contains(t, all->any[3], wisp_key_int(5)));
    CHECK(wisp_weak_get(t, all->weak) == two && all->edge.to == two && all->edge.weight == 7);
    CHECK(all->row->items[0] == one && !all->row->items[39]);
    CHECK(wisp_size_of(t, all->row) >= sizeof(Row) + 40 * sizeof(Node *));

    int number = 0;
    Edge edge = {0};
    wisp_weak weak = {0};
    wisp_soft soft = {0};
    CHECK(!wisp_array_get(t, all->numbers, 1, WISP_OF_VALUES(int), &number) && number == -2);
    CHECK(!wisp_array_get(t, all->edges, 1, WISP_OF_STRUCTS(Edge), &edge));
    CHECK(edge.to == two && edge.weight == 7);
    CHECK(!wisp_array_get(t, all->watchers, 1, WISP_OF_WEAKS, &weak) &&
          wisp_weak_get(t, weak) == one);
    wisp_array *row = wisp_array_get_ref(t, all->grid, 0);
    CHECK(!wisp_array_get(t, row, 0, WISP_OF_ENUMS(int, &colors), &number) && number == 1);
    CHECK(!wisp_array_get(t, all->softs, 0, WISP_OF_SOFTS(Node), &soft));
    CHECK(strcmp(wisp_soft_path(soft), "a/b#c") == 0);

    CHECK_EQ(((Node *)wisp_map_get(t, all->by_name, wisp_key_text("$cost")))->id, 3);
    CHECK_EQ(((Node *)wisp_map_get(t, all->by_name, wisp_key_text("")))->id, 4);
    CHECK(wisp_map_get(t, all->by_name, wisp_key_bytes("a", 2)) == one);
    CHECK(wisp_map_get(t, all->by_number, wisp_key_int(UINT64_MAX)) == two);
    CHECK(wisp_map_contains(t, all->tags, wisp_key_text("\xfe")));
    soft.entry = wisp_map_get(t, all->routes, wisp_key_text("home"));
    CHECK(strcmp(wisp_soft_path(soft), "pages/home") == 0);
    CHECK_EQ(((Node *)wisp_ephemeron_map_get(t, all->notes, two))->id, 5);
}

static void version_1_opens_and_every_kind_survives_a_save(void)
{
    All *all = load_version_1();
    for (int round = 0; round < 3; round++) {
        if (!all)
            printf("# %s\n", wisp_last_error());
        REQUIRE(all);
        check_values(all);
        check_graph(all);
        all = saved_and_loaded(t, all);
    }
}

static void what_the_graph_does_not_own_is_left_out(void)
{
    All *all = load_version_1();
    Node *outside = WISP_NEW(t, Node);
    all->raw = &all;
    all->event = wisp_event_new(t);
    all->weak = wisp_weak_of(t, outside);
    all->mortal = WISP_NEW(t, Node);
    wisp_kill(t, all->mortal);
    CHECK_EQ(wisp_map_put(t, all->by_number, wisp_key_int(1), outside, NULL), 0);
    CHECK_EQ(wisp_ephemeron_map_put(t, all->notes, outside, outside), 0);
    Node *note = wisp_ephemeron_map_get(t, all->notes, all->node->next);
    CHECK_EQ(wisp_ephemeron_map_put(t, all->notes, note, WISP_NEW(t, Node)), 0);
    All *copy = saved_and_loaded(t, all);
    REQUIRE(copy);
    CHECK(!copy->raw && !copy->event && !copy->weak.bits && !copy->mortal);
    CHECK_EQ(wisp_map_count(t, copy->by_number), 1);
    CHECK_EQ(wisp_ephemeron_map_count(t, copy->notes), 2);
    WISP_KEEP(outside);
}

static void a_soft_pointer_keeps_its_path_in_every_state(void)
{
    All *all = WISP_NEW(t, All);
    CHECK_EQ(wisp_soft_state_of(t, ((All *)saved_and_loaded(t, all))->soft), WISP_SOFT_NULL);
    CHECK_EQ(wisp_soft_from_path(t, "nodes/é", &all->soft), 0);
    All *pending = saved_and_loaded(t, all);
    CHECK_EQ(wisp_soft_state_of(t, pending->soft), WISP_SOFT_PENDING);
    Node *target = WISP_NEW(t, Node);
    CHECK_EQ(wisp_path_publish(t, "nodes/é", target, 0), 0);
    All *loaded = saved_and_loaded(t, all);
    CHECK(WISP_SOFT_GET(t, Node, loaded->soft) == target);
    CHECK(WISP_SOFT_GET(t, Node, pending->soft) == target);
    wisp_kill(t, target);
    CHECK(strcmp(wisp_soft_path(((All *)saved_and_loaded(t, loaded))->soft), "nodes/é") == 0);
}

/* wisp-bench loads a million. Recursion would overflow this thread's stack at a few thousand. */
static void *save_and_load_a_long_list(void *heap)
{
#ifdef SANITIZED
    const int length = 30000;
#else
    const int length = getenv("WISP_TEST_RUNNER") || getenv("WISP_OPTIONS") ? 30000 : 1000000;
#endif
    wisp_thread *own = wisp_attach(heap, "small stack");
    wisp_enter(own);
    Node *head = NULL;
    for (int id = length; id-- > 0;) {
        Node *node = WISP_NEW(own, Node);
        *node = (Node){.id = id, .next = head};
        head = node;
    }
    int seen = 0;
    for (Node *node = saved_and_loaded(own, head); node && node->id == seen; node = node->next)
        seen++;
    CHECK_EQ(seen, length);
    wisp_leave(own);
    wisp_detach(own);
    return NULL;
}

static void a_long_list_needs_no_deep_stack(void)
{
    pthread_attr_t small;
    pthread_t thread;
    REQUIRE(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 256 * KIB));
    REQUIRE(!pthread_create(&thread, &small, save_and_load_a_long_list, wisp_thread_heap(t)));
    wisp_blocking_begin(t);
    join_thread(thread);
    wisp_blocking_end(t);
    pthread_attr_destroy(&small);
}

enum {
    NODES = 60
};

/* Whether `copy` is the one twin of `node`, and likewise all that they hold. */
static bool is_twin(const Node *node, Node *copy, Node *twins[NODES])
{
    if (!node || !copy || twins[node->id])
        return node ? copy && twins[node->id] == copy : !copy;
    twins[node->id] = copy;
    return node->id == copy->id && is_twin(node->next, copy->next, twins) &&
           is_twin(node->other, copy->other, twins);
}

static atomic_bool collecting;

static void *collect_all_the_time(void *heap)
{
    for (; atomic_load(&collecting); sleep_us(2000))
        wisp_request_collect(heap);
    return NULL;
}

static void random_graphs_keep_their_shape_during_collections(void)
{
    uint64_t random = tap_seed();
    atomic_store(&collecting, true);
    pthread_t collector = start_thread(collect_all_the_time, wisp_thread_heap(t));
    for (int round = 0; round < 30; round++) {
        Node *nodes[2 * NODES] = {0}, *twins[NODES] = {0};
        for (int i = 0; i < NODES; i++)
            (nodes[i] = WISP_NEW(t, Node))->id = i;
        for (int i = 0; i < NODES; i++) {
            nodes[i]->next = nodes[round % 2 ? (uint64_t)i + 1 : tap_random(&random) % NODES];
            nodes[i]->other = round % 3 ? nodes[tap_random(&random) % COUNT_OF(nodes)] : NULL;
            nodes[i]->weak = wisp_weak_of(t, round % 5 ? nodes[tap_random(&random) % NODES] : NULL);
        }
        CHECK(is_twin(nodes[0], saved_and_loaded(t, nodes[0]), twins));
        for (int i = 0; i < NODES; i++) {
            Node *target = wisp_weak_get(t, nodes[i]->weak);
            CHECK(!twins[i] ||
                  wisp_weak_get(t, twins[i]->weak) == (target ? twins[target->id] : NULL));
        }
        check_graph(saved_and_loaded(t, load_version_1()));
    }
    atomic_store(&collecting, false);
    wisp_blocking_begin(t);
    join_thread(collector);
    wisp_blocking_end(t);
}

static void random_floats_keep_every_bit(void)
{
    uint64_t random = tap_seed();
    All *all = WISP_NEW(t, All);
    for (int round = 0; round < 500; round++) {
        all->highest = tap_random(&random);
        memcpy(&all->reals[0], &all->highest, sizeof(double));
        memcpy(&all->ratio, &all->highest, sizeof(float));
        All *copy = saved_and_loaded(t, all);
        CHECK(copy->highest == all->highest && (isnan(all->ratio) || copy->ratio == all->ratio));
        CHECK(isnan(all->reals[0]) || copy->reals[0] == all->reals[0]);
    }
}

static void trace_nothing(wisp_tracer *tracer, void *self)
{
    (void)tracer, (void)self;
}

typedef struct {
    uintptr_t tagged;
} Traced;
WISP_STATIC_TYPE(Traced, WISP_FIELDS(WISP_VALUE(Traced, tagged)), .trace = trace_nothing);
typedef struct {
    int unused;
} Unlisted;
WISP_STATIC_TYPE(Unlisted);

static bool is_refused(const void *obj, int error, const char *words)
{
    return !wisp_json_format(t, obj, NULL) && errno == error && strstr(wisp_last_error(), words);
}

static void what_would_not_load_is_not_saved(void)
{
    All *all = WISP_NEW(t, All);
    all->any[1] = WISP_NEW(t, Traced);
    CHECK(is_refused(all, ENOTSUP, "any[1]: a file cannot hold Traced"));
    CHECK(!parse_as(t, WISP_TYPEOF(Traced), "{}") && errno == ENOTSUP);
    all->any[1] = WISP_NEW(t, Unlisted);
    CHECK(is_refused(all, EINVAL, "wisp_type_register"));
    all->any[1] = NULL;
    all->numbers = wisp_array_new(t, WISP_OF_REFS_ANY);
    CHECK(is_refused(all, EINVAL, "numbers: it holds other elements"));
    memset(all->name, 'x', sizeof all->name);
    CHECK(is_refused(all, ERANGE, "name: the text has no terminator"));
    CHECK(is_refused(NULL, EINVAL, "not an object"));
}

static long allowed;
static bool stays_failed;

static bool is_past_the_budget(const char *resource)
{
    return strcmp(resource, "json") == 0 && (allowed-- == 0 || (allowed < 0 && stays_failed));
}

static void each_allocation_can_fail(void)
{
    wisp__test_should_fail = is_past_the_budget;
    for (int mode = 0; mode < 2; mode++) {
        stays_failed = mode;
        for (long budget = 0, left = -1; left < 0; budget++) {
            allowed = budget;
            All *all = load_version_1();
            bool worked = all && wisp_json_format(t, all, NULL);
            if (!CHECK(worked || errno == ENOMEM))
                printf("# at %ld: %s\n", budget, wisp_last_error());
            left = allowed;
            CHECK(worked || left < 0);
        }
    }
    wisp__test_should_fail = (bool (*)(const char *))0;
}

static void a_full_heap_is_an_error(void)
{
    wisp_thread *roomy = t;
    int failures = 0, successes = 0;
    for (size_t pages = 4; successes < 2; pages++) {
        REQUIRE(pages < 1000);
        wisp_config config = WISP_CONFIG_INIT;
        config.max_bytes = pages * 32 * KIB;
        config.alloc_wait_ms = 1;
        t = open_heap(&config);
        wisp_enter(t);
        All *all = load_version_1();
        bool worked = all && wisp_json_format(t, all, NULL);
        CHECK(worked || errno == ENOMEM);
        ++*(worked ? &successes : &failures);
        wisp_leave(t);
        close_heap(t);
    }
    t = roomy;
    CHECK(failures > 0);
}

int main(void)
{
    t = open_heap(NULL);
    REQUIRE(wisp_type_register(WISP_TYPEOF(Special)) == 0);
    wisp_enter(t);
    TAP_RUN(version_1_opens_and_every_kind_survives_a_save);
    TAP_RUN(what_the_graph_does_not_own_is_left_out);
    TAP_RUN(a_soft_pointer_keeps_its_path_in_every_state);
    TAP_RUN(random_graphs_keep_their_shape_during_collections);
    TAP_RUN(a_long_list_needs_no_deep_stack);
    TAP_RUN(random_floats_keep_every_bit);
    TAP_RUN(what_would_not_load_is_not_saved);
    TAP_RUN(each_allocation_can_fail);
    wisp_leave(t);
    TAP_RUN(a_full_heap_is_an_error);
    close_heap(t);
    return tap_done();
}
