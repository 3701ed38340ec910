/* Loading takes a bounded number of steps for each asset and dependency, whatever the shape of the
 * graph and the order of its loads. One search of the graph for each load would take hundreds. */
#include "graph.h"

enum {
    NODES = 1600,
    MOST_STEPS = 64,
    FAN = 1000,
    SIDE = 40 /* of the square that NODES make */
};

static size_t steps;
static uint64_t random_state;

static void count_step(const char *step)
{
    if (strcmp(step, "load.graph_step") == 0)
        steps++;
}

/* In every shape node 0 reaches all others, and the last is as far from it as any. */

static long if_a_node(long node)
{
    return node < graph.count ? node : NO_MORE;
}

static long chain(long node, long nth)
{
    return nth == 0 ? if_a_node(node + 1) : NO_MORE;
}

static long ring(long node, long nth)
{
    return nth == 0 ? (node + 1) % graph.count : NO_MORE;
}

static long two_way_chain(long node, long nth)
{
    return node > 0 && nth == 0 ? node - 1 : chain(node, nth - (node > 0));
}

static long fan(long node, long nth)
{
    return node == 0 ? if_a_node(nth + 1) : NO_MORE;
}

static long index_and_children(long node, long nth)
{
    return node > 0 && nth == 0 ? 0 : fan(node, nth);
}

/* An index of the links of a chain. */
static long fan_over_chain(long node, long nth)
{
    return node == 0 ? fan(node, nth) : chain(node, nth);
}

static long diamonds(long node, long nth)
{
    return nth < 2 ? if_a_node(node + 1 + nth) : NO_MORE;
}

static long chain_of_small_cycles(long node, long nth)
{
    return node % 4 == 3 && nth == 0 ? node - 3 : chain(node, nth - (node % 4 == 3));
}

static long chain_with_edges_back_to_the_top(long node, long nth)
{
    return nth == 0 ? 0 : chain(node, nth - 1);
}

static long torus(long node, long nth)
{
    return nth < 2 ? (node + (nth ? SIDE : 1)) % graph.count : NO_MORE;
}

static long tangle(long node, long nth)
{
    uint64_t state = (uint64_t)(node * 4 + nth + 1);
    return nth < 2 ? (long)(tap_random(&state) % (uint64_t)graph.count) : chain(node, nth - 2);
}

static const struct shape {
    const char *name;
    need_fn *need;
} shapes[] = {{"chain", chain},
              {"ring", ring},
              {"two-way chain", two_way_chain},
              {"fan", fan},
              {"index and children", index_and_children},
              {"fan over a chain", fan_over_chain},
              {"diamonds", diamonds},
              {"small cycles", chain_of_small_cycles},
              {"edges back to the top", chain_with_edges_back_to_the_top},
              {"torus", torus},
              {"tangle", tangle}};

static void measure(const struct shape *shape, long count, void (*load)(void))
{
    open_graph(count, shape->need);
    steps = 0;
    wisp__test_on_step = count_step;
    load();
    wisp__test_on_step = (void (*)(const char *))0;
    size_t each = steps / ((size_t)count + graph.edges);
    if (!CHECK(each >= 1 && each <= MOST_STEPS))
        printf("# %s: %zu steps for each asset and dependency\n", shape->name, each);
    close_graph();
}

static void with_every_shape(void (*load)(void))
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        measure(&shapes[i], NODES, load);
}

static void check_all_loaded(void)
{
    long loaded = 0;
    for (long node = 0; node < graph.count; node++)
        loaded += is_loaded(node);
    CHECK_EQ(loaded, graph.count);
}

static void check_no_load_is_left(void)
{
    long left = 0;
    for (long node = 0; node < graph.count; node++)
        left += load_of(node) != NULL;
    CHECK_EQ(left, 0);
}

static void run_upwards(long first, long end)
{
    for (long node = first; node < end; node++)
        run_node(node);
}

static void load_from_the_top(void)
{
    ask_for_nodes(0, 1, WISP_PRIORITY_NORMAL);
    run_upwards(0, graph.count);
    check_all_loaded();
}

static void load_backwards_with_the_last_slow(void)
{
    ask_for_nodes(0, graph.count, WISP_PRIORITY_NORMAL);
    for (long node = graph.count - 2; node >= 0; node--)
        run_node(node);
    run_node(graph.count - 1);
    check_all_loaded();
}

static void load_at_random(void)
{
    ask_for_nodes(0, graph.count, WISP_PRIORITY_NORMAL);
    for (long ran = 0; ran < graph.count;)
        ran += run_node((long)(tap_random(&random_state) % (uint64_t)graph.count));
    check_all_loaded();
}

static void load_synchronously(void)
{
    CHECK(wisp_soft_load(graph.t, graph.softs[0], NULL));
    check_all_loaded();
}

/* All but the last are built. Each is then asked for again, the farthest first, and more urgently.
 */
static void raise_one_by_one(void)
{
    ask_for_nodes(0, graph.count, WISP_PRIORITY_LOW);
    run_upwards(0, graph.count - 1);
    for (long node = graph.count - 1; node >= 0; node--)
        ask_for_nodes(node, 1, WISP_PRIORITY_HIGH);
    CHECK_EQ(load_of(graph.count - 1)->priority, WISP_PRIORITY_HIGH);
    run_node(graph.count - 1);
    check_all_loaded();
}

static void fail_the_last(void)
{
    graph.fails[graph.count - 1] = true;
    wisp_request *request = ask_for_nodes(0, graph.count, WISP_PRIORITY_NORMAL);
    run_upwards(0, graph.count);
    CHECK(!wisp_request_result(graph.t, request, 0, NULL) && errno == EIO);
    check_no_load_is_left();
}

static void cancel_one_by_one(void)
{
    static wisp_request *requests[NODES];
    for (long node = 0; node < NODES; node++)
        requests[node] = ask_for_nodes(node, 1, WISP_PRIORITY_NORMAL);
    run_upwards(0, NODES - 1);
    for (long node = NODES - 1; node >= 0; node--)
        wisp_request_cancel(graph.t, requests[node]);
    run_node(NODES - 1);
    CHECK_EQ(wisp_request_state_of(requests[0]), WISP_REQUEST_CANCELLED);
    check_no_load_is_left();
}

static void loads_in_any_order(void)
{
    with_every_shape(load_from_the_top);
    with_every_shape(load_backwards_with_the_last_slow);
    with_every_shape(load_at_random);
}

static void a_waiter_finds_each_next_load(void)
{
    with_every_shape(load_synchronously);
}

static void raises_failures_and_cancels(void)
{
    with_every_shape(raise_one_by_one);
    with_every_shape(fail_the_last);
    with_every_shape(cancel_one_by_one);
}

/* An index and its children, each of which also has a leaf of its own. */
static long children_with_leaves(long node, long nth)
{
    long children = graph.count / 2;
    if (node == 0)
        return nth < children ? nth + 1 : NO_MORE;
    if (node > children || nth > 1)
        return NO_MORE;
    return nth ? node + children : 0;
}

static void alias_each_child_to_its_leaf(void)
{
    long children = graph.count / 2;
    ask_for_nodes(0, graph.count, WISP_PRIORITY_NORMAL);
    run_upwards(0, children + 1);
    for (long child = 1; child <= children; child++) {
        alias_node(child, child + children);
        run_node(child + children);
    }
    check_all_loaded();
    check_no_load_is_left();
}

static void aliases_in_a_cycle(void)
{
    measure(&(struct shape){"children with leaves", children_with_leaves}, NODES + 1,
            alias_each_child_to_its_leaf);
}

static void *open_gate_when_the_rest_is_built(void *unused)
{
    WAIT_UNTIL(assets.runs == 1 + FAN);
    atomic_store(&assets.gate_is_open, true);
    return unused;
}

static int load_fan(wisp_thread *t, wisp_load *load, void *arg)
{
    (void)arg;
    wisp_enter(t);
    REQUIRE(wisp_load_set_result(t, load, WISP_NEW(t, Other)) == 0);
    for (int child = -1; child < FAN; child++) {
        char path[32];
        snprintf(path, sizeof path, child < 0 ? "a/slow" : "a/%d", child);
        REQUIRE(wisp_load_depend(t, load, soft(t, path)) == 0);
    }
    wisp_leave(t);
    return 0;
}

/* The pool's only thread is held in the first dependency until all others have run. */
static void a_waiter_works_beside_a_slow_load(void)
{
    wisp_thread *t = open_assets(1);
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_fan;
    REQUIRE(wisp_mount(t, "fan", &loader) == 0);
    ask(t, "a/slow", NULL);
    WAIT_UNTIL(assets.at_gate == 1);
    pthread_t opener = start_thread(open_gate_when_the_rest_is_built, NULL);
    wisp_enter(t);
    CHECK(wisp_soft_load(t, soft(t, "fan"), NULL));
    wisp_leave(t);
    join_thread(opener);
    close_heap(t);
}

static void *load_deep_graphs(void *unused)
{
#ifdef SANITIZED
    const long count = 16000;
#else
    const long count = runs_under("valgrind") ? 16000 : 160000;
#endif
    measure(&shapes[0], count, load_synchronously);
    measure(&shapes[1], count, fail_the_last);
    measure(&shapes[2], count, load_at_random);
    return unused;
}

static void depth_takes_no_stack(void)
{
    pthread_attr_t small;
    pthread_t thread;
    REQUIRE(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, MIB) == 0);
    REQUIRE(pthread_create(&thread, &small, load_deep_graphs, NULL) == 0);
    join_thread(thread);
    pthread_attr_destroy(&small);
}

int main(void)
{
    ignore_verify_and_torture();
    random_state = tap_seed();
    TAP_RUN(loads_in_any_order);
    TAP_RUN(a_waiter_finds_each_next_load);
    TAP_RUN(a_waiter_works_beside_a_slow_load);
    TAP_RUN(raises_failures_and_cancels);
    TAP_RUN(aliases_in_a_cycle);
    TAP_RUN(depth_takes_no_stack);
    return tap_done();
}
