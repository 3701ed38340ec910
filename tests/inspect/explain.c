/* The census, why-alive, open roots, and the failures of a snapshot. tools.py reads snapshots. */
#include "base/testing.h"
#include "text.h"

static void a_census_counts_by_type(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_census *empty = wisp_census_take(t);
    CHECK(empty && !wisp_census_at(empty, 0));
    wisp_enter(t);
    Node *list = new_list(t, 1000);
    wisp_root *nodes = new_root(t, list);
    new_list(t, 500);
    wisp_kill(t, list->left);
    new_root(t, new_vector(t, 1));
    wisp_leave(t);
    wisp_census *before = wisp_census_take(t);
    wisp_root_free(nodes);
    wisp_enter(t);
    new_root(t, new_bytes(t, 8));
    new_root(t, new_bytes(t, 100008));
    wisp_leave(t);
    wisp_census *after = wisp_census_take(t);
    CHECK_EQ(wisp_census_find(after, WISP_TYPEOF(Bytes))->bytes + 16, stats_of(t).live_bytes);
    close_heap(t);

    CHECK_EQ(wisp_census_print(before, capture()), 0);
    CHECK(printed_is("     objects          bytes     killed  type\n"
                     "        1000          32000          1  Node\n"
                     "           1             16          0  Vector\n"
                     "        1001          32016          1  (total)\n"));
    wisp_census *change = wisp_census_diff(before, after);
    CHECK_EQ(wisp_census_print(change, capture()), 0);
    CHECK(printed_is("*\n* 2 * 100032 * 0  Bytes\n* -1000 * -32000 * -1  Node\n* -998 *\n"));
    CHECK(!wisp_census_find(change, WISP_TYPEOF(Vector)) && !wisp_census_at(change, 2));
    CHECK(!wisp_census_diff(NULL, after) && errno == EINVAL);
    wisp_census_free(empty);
    wisp_census_free(before);
    wisp_census_free(after);
    wisp_census_free(change);
}

static void a_chain_names_roots_types_and_fields(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Vector *vector = new_vector(t, 100);
    Node *list = new_list(t, 3);
    vector->items[77] = list;
    list->right = list->left->left;
    wisp_weak last = wisp_weak_of(t, list->right);
    wisp_root *root = named_root(t, vector, ODD_NAME);
    /* The caller's own locals do not hide the root. */
    CHECK_EQ(wisp_why_alive(t, last, capture()), 0);
    CHECK(printed_is("1 Node held by Node.right under Vector.items[], keeping 32 bytes\n"
                     "  root \"" ODD_NAME_SHOWN "\" -> Vector 0x*\n"
                     "    .items[77] -> Node 0x*\n    .right -> Node 0x*\n"));
    wisp_root_free(root);
    CHECK_EQ(wisp_why_alive(t, wisp_weak_of(t, vector), capture()), 0);
    CHECK(printed_is("1 Vector held by *\n  a local of thread \"main\" -> Vector 0x*\n"));
    WISP_KEEP(vector);
    wisp_leave(t);
    CHECK_EQ(wisp_why_alive(t, last, capture()), ENOENT);
    CHECK_EQ(wisp_why_alive(t, (wisp_weak){UINT64_MAX / 2}, capture()), ENOENT);
    CHECK(printed_is(""));
    close_heap(t);
}

static void chains_are_as_short_as_a_model_says(void)
{
    enum {
        NODES = 60,
        UNREACHED = 1000
    };
    uint64_t random = tap_seed();
    wisp_thread *t = open_manual_heap();
    Node *nodes[NODES];
    wisp_weak weaks[NODES];
    size_t edges[NODES][2];
    int depth[NODES];
    wisp_enter(t);
    for (size_t i = 0; i < NODES; i++) {
        nodes[i] = new_node(t, i);
        weaks[i] = wisp_weak_of(t, nodes[i]);
        depth[i] = i < 2 && new_root(t, nodes[i]) ? 1 : UNREACHED;
    }
    for (size_t i = 0; i < NODES; i++) {
        nodes[i]->left = nodes[edges[i][0] = tap_random(&random) % NODES];
        nodes[i]->right = nodes[edges[i][1] = tap_random(&random) % NODES];
    }
    wisp_leave(t);
    for (size_t step = 0; step < (size_t)2 * NODES * NODES; step++) {
        size_t from = step / 2 % NODES;
        size_t to = edges[from][step % 2];
        depth[to] = depth[from] + 1 < depth[to] ? depth[from] + 1 : depth[to];
    }
    for (size_t i = 0; i < NODES; i++) {
        CHECK_EQ(wisp_why_alive(t, weaks[i], capture()), depth[i] == UNREACHED ? ENOENT : 0);
        int links = 0;
        for (const char *at = printed; (at = strstr(at, " -> ")); at++)
            links++;
        CHECK_EQ(links, depth[i] % UNREACHED);
    }
    close_heap(t);
}

static void a_long_chain_shows_its_ends(void)
{
    static void *global;
    wisp_thread *t = open_manual_heap();
    wisp_root_source_range(wisp_thread_heap(t), "globals", &global, 1);
    wisp_enter(t);
    Node *node = global = new_list(t, 100000);
    while (node->left)
        node = node->left;
    wisp_weak last = wisp_weak_of(t, node);
    wisp_leave(t);
    CHECK_EQ(wisp_why_alive(t, last, capture()), 0);
    CHECK(strstr(printed, "root source \"globals\"") && strstr(printed, "... 99976 more links\n"));
    CHECK_EQ(wisp_why_type_alive(t, WISP_TYPEOF(Node), capture()), 0);
    CHECK(printed_is("99999 Node held by Node.left under root source \"globals\", *\n*\n*\n1 Node "
                     "held by root source *\n*\n"));
    close_heap(t);
}

static void a_chain_is_cut_only_past_25_links(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Node *nodes[40] = {new_list(t, COUNT_OF(nodes))};
    new_root(t, nodes[0]);
    for (size_t last = 0; last < COUNT_OF(nodes); last++) {
        nodes[last] = last ? nodes[last - 1]->left : nodes[0];
        CHECK_EQ(wisp_why_alive(t, wisp_weak_of(t, nodes[last]), capture()), 0);
        const char *at = printed;
        for (size_t i = 0; i <= last; i++) {
            char link[64];
            snprintf(link, sizeof link, "-> Node %p\n", (void *)nodes[i]);
            const char *found = strstr(at, link);
            CHECK_EQ(found != NULL, last < 25 || i < 12 || last - i < 12);
            at = found ? found : at;
        }
    }
    wisp_leave(t);
    close_heap(t);
}

static void killed_objects_name_their_holders(void)
{
    wisp_thread *t = open_manual_heap();
    CHECK_EQ(wisp_why_killed_alive(t, capture()), ENOENT);
    wisp_enter(t);
    Vector *vector = new_vector(t, 10);
    named_root(t, vector, "table");
    for (size_t i = 0; i < 10; i++) {
        vector->items[i] = new_node(t, i);
        if (i >= 3)
            wisp_kill(t, vector->items[i]);
    }
    wisp_kill(t, new_node(t, 0));
    wisp_leave(t);
    CHECK_EQ(wisp_why_killed_alive(t, capture()), 0);
    CHECK(
        printed_is("7 killed Node held by Vector.items[] under root \"table\", keeping 224 bytes\n"
                   "  root \"table\" -> Vector 0x*\n"
                   "    .items[3] -> Node 0x* (killed)\n"));
    close_heap(t);
}

static void an_ephemeron_does_not_explain_its_own_key(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    wisp_ephemeron_map *map = wisp_ephemeron_map_new(t, NULL);
    named_root(t, map, "map");
    Node *key = new_list(t, 12);
    named_root(t, key, "far");
    while (key->left)
        key = key->left;
    Vector *value = new_vector(t, 1);
    value->items[0] = key;
    CHECK_EQ(wisp_ephemeron_map_put(t, map, key, value), 0);
    wisp_weak weak = wisp_weak_of(t, value);
    wisp_leave(t);
    CHECK_EQ(wisp_why_alive(t, weak, capture()), 0);
    CHECK(strstr(printed, "root \"far\"") && strstr(printed, "(as an ephemeron's key) -> Vector"));
    close_heap(t);
}

static struct {
    wisp_heap *heap;
    _Atomic uint64_t weak;
    atomic_bool release;
} holder;

static void *hold_in_a_local(void *arg)
{
    wisp_thread *t = wisp_attach(holder.heap, ODD_NAME);
    wisp_enter(t);
    Node *node = new_node(t, 1);
    atomic_store(&holder.weak, wisp_weak_of(t, node).bits);
    wisp_blocking_begin(t);
    WAIT_UNTIL(atomic_load(&holder.release));
    wisp_blocking_end(t);
    WISP_KEEP(node);
    wisp_leave(t);
    wisp_detach(t);
    return arg;
}

static void another_thread_is_named(void)
{
    wisp_thread *t = open_manual_heap();
    holder.heap = wisp_thread_heap(t);
    pthread_t thread = start_thread(hold_in_a_local, NULL);
    WAIT_UNTIL(atomic_load(&holder.weak));
    CHECK_EQ(wisp_why_alive(t, (wisp_weak){atomic_load(&holder.weak)}, capture()), 0);
    CHECK(printed_is("*\n  a local of thread \"" ODD_NAME_SHOWN "\" -> Node 0x*\n"));
    atomic_store(&holder.release, true);
    join_thread(thread);
    close_heap(t);
}

static void open_roots_are_logged_at_destroy(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.log_open_roots = 1;
    config.on_log = keep_log_line;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    named_root(t, new_node(t, 1), ODD_NAME);
    wisp_root_free(named_root(t, new_node(t, 2), "closed"));
    CHECK_EQ(wisp_path_publish(t, "makes/the/root/of/paths", new_node(t, 3), 0), 0);
    wisp_leave(t);
    wisp_root_source_range(wisp_thread_heap(t), "globals", NULL, 0);
    close_heap(t);
    CHECK(matches(test_log.text, "root \"" ODD_NAME_SHOWN "\" is still open, and holds Node\n"
                                 "root source \"globals\" is still open\n"));
}

static void failed_writes_are_reported(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    new_root(t, new_list(t, 20000));
    wisp_leave(t);
    CHECK_EQ(wisp_snapshot_write(t, "/dev/full", 0), ENOSPC);
    CHECK(strstr(wisp_last_error(), "/dev/full: No space"));
    CHECK_EQ(wisp_snapshot_write(t, "/dev/null/x", 0), ENOTDIR);
    CHECK_EQ(wisp_snapshot_write(t, NULL, 0), EINVAL);
    CHECK_EQ(wisp_snapshot_write(t, "/dev/null", 2), EINVAL);
    FILE *full = fopen("/dev/full", "w");
    REQUIRE(full);
    CHECK_EQ(wisp_why_type_alive(t, WISP_TYPEOF(Node), full), ENOSPC);
    fclose(full);
    close_heap(t);
}

static void write_past_the_size_limit(void)
{
    char path[] = "/tmp/wisp-snapshot-XXXXXX";
    close(mkstemp(path));
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){500, 500});
    CHECK_EQ(wisp_snapshot_write(open_manual_heap(), path, 0), EFBIG);
    unlink(path);
}

static void a_failed_write_raises_no_signal(void)
{
    if (runs_under("qemu")) {
        tap_skip("qemu delivers a signal that sigtimedwait has taken");
        return;
    }
    char errors[256];
    CHECK_EQ(run_in_child(write_past_the_size_limit, errors, sizeof errors), 0);
}

static _Thread_local int mallocs_until_failure;

static bool fail_one_malloc(const char *resource)
{
    return strcmp(resource, "malloc") == 0 && mallocs_until_failure && !--mallocs_until_failure;
}

static int inspect(wisp_thread *t, int kind)
{
    if (kind == 0)
        return wisp_snapshot_write(t, "/dev/null", WISP_SNAPSHOT_VALUES);
    if (kind == 1)
        return wisp_why_type_alive(t, WISP_TYPEOF(Node), capture());
    wisp_census *census = kind == 2 ? wisp_census_take(t) : wisp_census_take_by_holder(t);
    int error = census ? wisp_census_print(census, capture()) : errno;
    wisp_census_free(census);
    return error;
}

static void any_allocation_may_fail(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    new_root(t, new_list(t, 10));
    wisp_leave(t);
    atomic_store(&wisp__test_should_fail, fail_one_malloc);
    for (int kind = 0; kind < 4; kind++) {
        int failures = 0;
        for (int nth = 1; mallocs_until_failure == 0; nth++) {
            mallocs_until_failure = nth;
            int error = inspect(t, kind);
            CHECK(error == 0 || (error == ENOMEM && mallocs_until_failure == 0));
            CHECK(error || kind == 0 ||
                  strstr(printed, kind == 2 ? " 320 " : " Node held by Node.left under root"));
            failures += error != 0;
        }
        mallocs_until_failure = 0;
        CHECK(failures >= 3);
    }
    atomic_store(&wisp__test_should_fail, NULL);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(a_failed_write_raises_no_signal);
    TAP_RUN(a_census_counts_by_type);
    TAP_RUN(a_chain_names_roots_types_and_fields);
    TAP_RUN(chains_are_as_short_as_a_model_says);
    TAP_RUN(a_long_chain_shows_its_ends);
    TAP_RUN(a_chain_is_cut_only_past_25_links);
    TAP_RUN(killed_objects_name_their_holders);
    TAP_RUN(an_ephemeron_does_not_explain_its_own_key);
    TAP_RUN(another_thread_is_named);
    TAP_RUN(open_roots_are_logged_at_destroy);
    TAP_RUN(failed_writes_are_reported);
    TAP_RUN(any_allocation_may_fail);
    return tap_done();
}
