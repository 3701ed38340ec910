/* verify=1 logs the globals that point to unreachable objects. tools.py has shared libraries and
 * stripped programs. */
#include <link.h>
#include <sys/mman.h>

#include "text.h"

#define REST " at /*globals+0x* points to an unreachable Node (0x*), which is about to be freed; *"

static wisp_thread *open_verified_heap(wisp_log_fn *on_log)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.verify = 1;
    config.idle_collect_ms = WISP_OFF;
    config.on_log = on_log;
    *test_log.text = '\0';
    return open_heap(&config);
}

/* Collects twice, and takes what that logs. */
static bool collecting_logs(wisp_thread *t, const char *pattern)
{
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(wisp_collect(t), 0);
    snprintf(printed, sizeof printed, "%s", test_log.text);
    *test_log.text = '\0';
    return printed_is(pattern);
}

static void point_to_garbage(wisp_thread *t, void *volatile *global, size_t offset)
{
    wisp_enter(t);
    *global = (char *)new_node(t, 1) + offset;
    wisp_leave(t);
}

static void *volatile lonely;
void *volatile exported = &test_log; /* so that it is in .data */

static void a_global_is_named_once(void)
{
    wisp_thread *t = open_verified_heap(keep_log_line);
    point_to_garbage(t, &lonely, 0);
    CHECK(collecting_logs(t, "verify: the global lonely*" REST "\n"));
    point_to_garbage(t, &lonely, 0);
    point_to_garbage(t, &exported, sizeof(Node) - 1);
    CHECK(collecting_logs(t, "verify: the global exported*" REST "\n"));
    lonely = exported = NULL;
    close_heap(t);
}

static struct {
    int number;
    void *volatile member;
} state;
static void *volatile table[100000];

static void members_have_offsets_and_a_table_is_cut_short(void)
{
    wisp_thread *t = open_verified_heap(keep_log_line);
    point_to_garbage(t, &state.member, 0);
    CHECK(collecting_logs(t, "verify: the global state+8" REST "\n"));
    state.member = NULL;
    wisp_enter(t);
    Node *node = new_node(t, 1);
    for (size_t i = 70000; i < 90000; i++)
        table[i] = node;
    wisp_leave(t);
    CHECK(collecting_logs(t, "verify: the global table+560000" REST "\n*+560008 *\n*+560016 *\n"
                             "*+560024 *; no more of it is reported\n"));
    point_to_garbage(t, &table[3], 0);
    CHECK(collecting_logs(t, ""));
    memset((void *)table, 0, sizeof table);
    close_heap(t);
}

static void *volatile partly_rooted[3];

static void a_global_whose_target_lives_is_not_named(void)
{
    wisp_thread *t = open_verified_heap(keep_log_line);
    wisp_root_source *source =
        wisp_root_source_range(wisp_thread_heap(t), "two", (void *const *)partly_rooted, 2);
    point_to_garbage(t, &partly_rooted[0], 0);
    point_to_garbage(t, &partly_rooted[1], 8);
    lonely = partly_rooted[0];
    CHECK(collecting_logs(t, ""));
    lonely = NULL;
    point_to_garbage(t, &partly_rooted[2], 0);
    CHECK(collecting_logs(t, "verify: the global partly_rooted+16" REST "\n"));
    wisp_root_source_free(source);
    CHECK(collecting_logs(t, "*partly_rooted+0 *\n*partly_rooted+8 *\n"));
    partly_rooted[0] = partly_rooted[1] = partly_rooted[2] = NULL;
    close_heap(t);
}

static void wisps_own_globals_hold_no_object(void)
{
    wisp_thread *t = open_verified_heap(keep_log_line);
    wisp_enter(t);
    Node *node = new_node(t, 1);
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = WISP_MAP_INT_KEYS;
    CHECK_EQ(wisp_map_put(t, need(wisp_map_new(t, &options)), wisp_key_int(1), node, NULL), 0);
    CHECK_EQ(wisp_array_push_ref(t, need(wisp_array_new(t, WISP_OF_REFS(Node))), node), 0);
    CHECK_EQ(wisp_ephemeron_map_put(t, need(wisp_ephemeron_map_new(t, NULL)), node, node), 0);
    CHECK_EQ(wisp_path_publish(t, "a/path", node, 0), 0);
    wisp_leave(t);
    CHECK(collecting_logs(t, ""));
    close_heap(t);
    CHECK(!*test_log.text);
}

static void a_guard_page_among_the_globals_is_passed_over(void)
{
    static char fiber_stack[3 << 16];
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *guard = fiber_stack + -(uintptr_t)fiber_stack % page;
    *guard = 1;
    REQUIRE(mprotect(guard, page, PROT_NONE) == 0);
    wisp_thread *t = open_verified_heap(keep_log_line);
    point_to_garbage(t, (void *)(guard + page), 0);
    CHECK(collecting_logs(t, "verify: the global *fiber_stack*" REST "\n"));
    memset(guard + page, 0, sizeof(void *));
    REQUIRE(mprotect(guard, page, PROT_READ | PROT_WRITE) == 0);
    close_heap(t);
}

static struct {
    wisp_heap *heap;
    pthread_mutex_t log_lock;
    atomic_bool has_locks;
} blocker = {.log_lock = PTHREAD_MUTEX_INITIALIZER};

static void log_under_a_lock(const char *line, void *arg)
{
    pthread_mutex_lock(&blocker.log_lock);
    keep_log_line(line, arg);
    pthread_mutex_unlock(&blocker.log_lock);
}

static int park_with_locks(struct dl_phdr_info *module, size_t size, void *arg)
{
    wisp_thread *t = arg;
    (void)module;
    (void)size;
    pthread_mutex_lock(&blocker.log_lock);
    atomic_store(&blocker.has_locks, true);
    while (stats_of(t).collections == 0) {
        wisp_poll(t);
        sched_yield();
    }
    pthread_mutex_unlock(&blocker.log_lock);
    return 1;
}

static void *hold_the_loaders_lock(void *arg)
{
    wisp_thread *t = need(wisp_attach(blocker.heap, "blocker"));
    wisp_enter(t);
    dl_iterate_phdr(park_with_locks, t);
    wisp_leave(t);
    wisp_detach(t);
    return arg;
}

static void a_stopped_thread_may_hold_the_locks_of_the_loader_and_the_log(void)
{
    wisp_thread *t = open_verified_heap(log_under_a_lock);
    blocker.heap = wisp_thread_heap(t);
    pthread_t thread = start_thread(hold_the_loaders_lock, NULL);
    WAIT_UNTIL(atomic_load(&blocker.has_locks));
    /* The blocker's stack may hold the address of the first slot, which is the heap's own. */
    for (int i = 0; i < 3; i++)
        point_to_garbage(t, &lonely, 0);
    CHECK(collecting_logs(t, "verify: the global lonely*" REST "\n"));
    join_thread(thread);
    lonely = NULL;
    close_heap(t);
}

static void a_failure_to_look_is_said_once_and_tried_again(void)
{
    wisp_thread *t = open_verified_heap(keep_log_line);
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}) == 0);
    CHECK(collecting_logs(t, "verify: globals are not checked, since *\n"));
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
    point_to_garbage(t, &lonely, 0);
    CHECK(collecting_logs(t, "verify: the global lonely*" REST "\n"));
    lonely = NULL;
    close_heap(t);
}

int main(void)
{
    ignore_verify_and_torture();
    if (runs_under("qemu")) {
        puts("1..0 # SKIP /proc describes qemu, and not its guest");
        return 0;
    }
    TAP_RUN(a_global_is_named_once);
    TAP_RUN(members_have_offsets_and_a_table_is_cut_short);
    TAP_RUN(a_global_whose_target_lives_is_not_named);
    TAP_RUN(wisps_own_globals_hold_no_object);
    TAP_RUN(a_guard_page_among_the_globals_is_passed_over);
    TAP_RUN(a_stopped_thread_may_hold_the_locks_of_the_loader_and_the_log);
    TAP_RUN(a_failure_to_look_is_said_once_and_tried_again);
    return tap_done();
}
