/* Both libraries at work under a seccomp filter that allows only the calls that the manual lists.
 * Each list has the C library's calls on wisp's behalf too, of glibc and of musl. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <wisp/json.h>

#include "../faults/process.h"
#include "../json/folder.h"

/* arm64 has only the newer form of these. */
#ifdef __x86_64__
#define OR_OLDER(name) SYS_##name,
#else
#define OR_OLDER(name)
#endif
/* Headers may be older than the C library or the kernel. */
enum {
    RSEQ =
#ifdef __x86_64__
        334,
#else
        293,
#endif
    CLONE3 = 435,
    OPENAT2 = 437,
    END = -1
};

/* clang-format off */
static const int for_any_heap[] = {
    SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_mremap, SYS_brk,
    SYS_clone, CLONE3, SYS_exit, SYS_set_robust_list, RSEQ, SYS_prctl, SYS_gettid, SYS_getpid,
    SYS_rt_sigprocmask, SYS_rt_sigaction,
    SYS_futex, SYS_membarrier, SYS_sched_yield,
    SYS_sched_getaffinity, SYS_prlimit64, SYS_getrandom, SYS_clock_gettime,
    SYS_openat, OR_OLDER(open) SYS_read, SYS_close, SYS_fstat, SYS_newfstatat, SYS_fcntl,
    SYS_write, SYS_exit_group, END};
static const int for_completions[] = {SYS_eventfd2, SYS_dup3, END};
static const int for_snapshots_and_timelines[] = {
    SYS_ftruncate, SYS_flock, SYS_rt_sigtimedwait, END};
static const int for_loading_json[] = {OPENAT2, SYS_getcwd, SYS_readlinkat, OR_OLDER(readlink)
    OR_OLDER(stat) END};
static const int for_saving_json[] = {
    SYS_getcwd, SYS_readlinkat, OR_OLDER(readlink) OR_OLDER(stat) OR_OLDER(lstat)
    SYS_listxattr, SYS_getxattr, SYS_fgetxattr, SYS_fsetxattr, SYS_fremovexattr, SYS_fchmod,
    SYS_fsync, SYS_renameat, SYS_unlinkat, END};
/* clang-format on */

static void name_the_call(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    char line[] = "# system call 000 is not on the list\n";
    for (int at = 16, number = info->si_syscall; number != 0; at--, number /= 10)
        line[at] = (char)('0' + number % 10);
    (void)!write(STDOUT_FILENO, line, sizeof line - 1);
    _exit(1);
}

static struct sock_filter filter[256] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
static unsigned short filter_length = 1;

static void allow(const int *calls)
{
    for (; *calls != END; calls++) {
        filter[filter_length++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)*calls, 0, 1);
        filter[filter_length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    }
}

static void forbid_all_but(const int *calls_or_null)
{
    allow(for_any_heap);
    if (calls_or_null)
        allow(calls_or_null);
    filter[filter_length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);
    struct sigaction action = {.sa_sigaction = name_the_call, .sa_flags = SA_SIGINFO};
    REQUIRE(sigaction(SIGSYS, &action, NULL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){filter_length, filter}) == 0);
}

static void check_in_child(void (*body)(void))
{
    if (runs_natively())
        CHECK(passes_in_child(body));
    else
        tap_skip("the tool makes calls of its own");
}

static atomic_int pressures;

static void note_pressure(wisp_thread *t, size_t bytes, void *arg)
{
    (void)t, (void)bytes, (void)arg;
    pressures++;
}

static void *allocate_much(void *heap)
{
    static Fate fate;
    wisp_thread *t = wisp_current(heap);
    for (size_t i = 0; i < 200; i++) {
        wisp_enter(t);
        wisp_weak_of(t, new_list(t, 1000));
        new_bytes(t, i * KIB);
        WISP_NEW(t, Resource)->fate = &fate;
        wisp_leave(t);
    }
    return NULL;
}

static void *make_heap(void *arg)
{
    (void)arg;
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = 3;
    config.soft_limit_bytes = 8 * MIB;
    config.on_pressure = note_pressure;
    config.collect_wait_ms = 60000;
    config.log = 1;
    return wisp_heap_create(&config);
}

static void live_a_heaps_life(void)
{
    REQUIRE(freopen("/dev/null", "w", stderr));
    forbid_all_but(NULL);
    /* Its maker ends, so the watcher of the last thread starts too. */
    void *heap;
    REQUIRE(pthread_join(start_thread(make_heap, NULL), &heap) == 0 && heap);
    wisp_thread *t = wisp_attach(heap, NULL);
    wisp_enter(t);
    wisp_root *root = wisp_root_new(t, new_list(t, 300000));
    wisp_leave(t);
    pthread_t other = start_thread(allocate_much, heap);
    allocate_much(heap);
    join_thread(other);
    collect_fully(t);
    for (int naps = 0; pressures == 0 && naps < 60000; naps++)
        wisp__sleep(WISP__MS);
    CHECK(pressures != 0 && stats_of(t).markers == 3);
    wisp_root_free(root);
    collect_fully(t);
    /* Past a tick of the background thread. */
    wisp__sleep(1100 * WISP__MS);
    close_heap(t);
}

static void a_heap_needs_only_the_listed_calls(void)
{
    check_in_child(live_a_heaps_life);
}

static void write_a_snapshot_and_a_timeline(void)
{
    write_file("snapshot", "old");
    write_file("timeline", "old");
    forbid_all_but(for_snapshots_and_timelines);
    wisp_config config = WISP_CONFIG_INIT;
    config.timeline = scratch("timeline");
    wisp_thread *t = open_heap(&config);
    CHECK_EQ(wisp_snapshot_write(t, scratch("snapshot"), WISP_SNAPSHOT_VALUES), 0);
    close_heap(t);
}

static void so_do_snapshots_and_timelines(void)
{
    check_in_child(write_a_snapshot_and_a_timeline);
}

static wisp_json_options node_options(void)
{
    wisp_json_options options = WISP_JSON_OPTIONS_INIT;
    options.type = WISP_TYPEOF(Node);
    return options;
}

static void load_json(void)
{
    write_file("a.json", "{\"id\": 4}");
    allow(for_completions);
    forbid_all_but(for_loading_json);
    wisp_thread *t = open_heap(NULL);
    wisp_json_options options = node_options();
    CHECK_EQ(wisp_json_mount(t, "m", scratch_folder, &options), 0);
    wisp_enter(t);
    CHECK(wisp_json_load(t, scratch("a.json"), &options));
    wisp_completions *completions = wisp_completions_new(t);
    wisp_soft soft = {0};
    CHECK(completions && wisp_soft_from_path(t, "m/a", &soft) == 0);
    wisp_request *request = wisp_request_load(t, &soft, 1, NULL);
    CHECK_EQ(wisp_request_wait(t, request, WISP_WAIT_FOREVER), 0);
    CHECK(wisp_request_result(t, request, 0, NULL));
    wisp_request_release(request);
    wisp_completions_free(t, completions);
    wisp_leave(t);
    close_heap(t);
}

static void so_does_loading(void)
{
    check_in_child(load_json);
}

static void save_json(void)
{
    forbid_all_but(for_saving_json);
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    for (uint64_t id = 0; id < 2; id++)
        CHECK_EQ(wisp_json_save(t, new_node(t, id), scratch("saved.json"), NULL), 0);
    wisp_leave(t);
    close_heap(t);
}

static void so_does_saving(void)
{
    check_in_child(save_json);
}

int main(void)
{
    ignore_verify_and_torture();
    make_scratch_folder();
    TAP_RUN(a_heap_needs_only_the_listed_calls);
    TAP_RUN(so_do_snapshots_and_timelines);
    TAP_RUN(so_does_loading);
    TAP_RUN(so_does_saving);
    return tap_done();
}
