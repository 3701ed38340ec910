/* The share of the machine that a heap takes: affinity, and cgroups in made-up file trees. */
#include <ftw.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/limits.h"
#include "process.h"

#define V2_MOUNT "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
#define V1_MOUNTS(shown)                                                                           \
    "31 24 0:27 " shown " /cg/cpuset rw - cgroup cgroup rw,cpuset\n"                               \
    "32 24 0:28 " shown " /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"                             \
    "33 24 0:29 " shown " /cg/memory rw - cgroup cgroup rw,memory\n"
#define NO_LIMIT UINT64_MAX

static const struct tree {
    const char *name;
    const char *groups;
    const char *mounts;
    const char *files[4][2];
    uint32_t cpus;
    uint64_t memory_bytes;
} trees[] = {
    {"v2, half a CPU",
     "0::/a\n",
     V2_MOUNT,
     {{"sys/fs/cgroup/a/cpu.max", "50000 100000\n"}, {"sys/fs/cgroup/a/memory.max", "1000000\n"}},
     1,
     1000000},
    {"v2, rounded up", "0::/\n", V2_MOUNT, {{"sys/fs/cgroup/cpu.max", "1001 1000\n"}}, 2, NO_LIMIT},
    {"v2, no limit",
     "0::/a\n",
     V2_MOUNT,
     {{"sys/fs/cgroup/a/cpu.max", "max 100000\n"}, {"sys/fs/cgroup/a/memory.max", "max\n"}},
     UINT32_MAX,
     NO_LIMIT},
    {"v2, a tighter parent",
     "0::/a/b\n",
     V2_MOUNT,
     {{"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"},
      {"sys/fs/cgroup/a/cpu.max", "100000 100000\n"},
      {"sys/fs/cgroup/a/b/memory.max", "9000\n"},
      {"sys/fs/cgroup/a/memory.high", "5000\n"}},
     1,
     5000},
    {"v2, a sibling's limit",
     "0::/a\n",
     V2_MOUNT,
     {{"sys/fs/cgroup/b/cpu.max", "1000 100000\n"}},
     UINT32_MAX,
     NO_LIMIT},
    {"v1",
     "5:cpuset:/x\n4:cpu,cpuacct:/a\n3:memory:/b\n0::/\n",
     V1_MOUNTS("/"),
     {{"cg/cpu/a/cpu.cfs_quota_us", "100000\n"},
      {"cg/cpu/a/cpu.cfs_period_us", "100000\n"},
      {"cg/memory/b/memory.limit_in_bytes", "7000\n"}},
     1,
     7000},
    {"v1, no limit",
     "4:cpu,cpuacct:/\n3:memory:/\n",
     V1_MOUNTS("/"),
     {{"cg/cpu/cpu.cfs_quota_us", "-1\n"},
      {"cg/cpu/cpu.cfs_period_us", "100000\n"},
      {"cg/memory/memory.limit_in_bytes", "9223372036854771712\n"}},
     UINT32_MAX,
     NO_LIMIT},
    {"v1, a container's view",
     "4:cpu,cpuacct:/docker/abc\n",
     V1_MOUNTS("/docker/abc"),
     {{"cg/cpu/cpu.cfs_quota_us", "20000\n"}, {"cg/cpu/cpu.cfs_period_us", "100000\n"}},
     1,
     NO_LIMIT},
    {"v1, names that mountinfo escapes",
     "4:cpu,cpuacct:/my\\x2djob/a\n",
     "32 24 0:28 /my\\134x2djob /c\\040g rw - cgroup cgroup rw,cpu,cpuacct\n",
     {{"c g/a/cpu.cfs_quota_us", "20000\n"}, {"c g/a/cpu.cfs_period_us", "100000\n"}},
     1,
     NO_LIMIT},
    {"nonsense",
     "\n:\n0::/a\n",
     "\n - \n" V2_MOUNT,
     {{"sys/fs/cgroup/a/cpu.max", "5 0\n"}, {"sys/fs/cgroup/cpu.max", ""}},
     UINT32_MAX,
     NO_LIMIT},
    {"no cgroups", "", "", {{NULL}}, UINT32_MAX, NO_LIMIT},
};

static void write_file(const char *root, const char *name, const char *text)
{
    char path[512];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static cpu_set_t allowed;

static void cgroup_limits_are_read(void)
{
    for (const struct tree *tree = trees; tree < trees + COUNT_OF(trees); tree++) {
        char root[] = "/tmp/wisp-cgroups-XXXXXX";
        REQUIRE(mkdtemp(root));
        write_file(root, "proc/self/cgroup", tree->groups);
        write_file(root, "proc/self/mountinfo", tree->mounts);
        for (size_t i = 0; i < COUNT_OF(tree->files) && tree->files[i][0]; i++)
            write_file(root, tree->files[i][0], tree->files[i][1]);
        struct wisp__limits limits = wisp__limits_read(root);
        if (!CHECK_EQ(limits.cpus, wisp__min(tree->cpus, (uint64_t)CPU_COUNT(&allowed))) ||
            !CHECK_EQ(limits.memory_bytes, tree->memory_bytes))
            printf("# in the tree \"%s\"\n", tree->name);
        CHECK_EQ(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    }
}

static void pin_to_this_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
}

static void unpin(void)
{
    REQUIRE(sched_setaffinity(0, sizeof allowed, &allowed) == 0);
}

static void mark_a_large_heap(wisp_thread *t)
{
    wisp_enter(t);
    Node *list = new_list(t, 100000);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(is_list(list, 100000));
    wisp_leave(t);
}

static void check_markers(uint32_t configured, uint64_t expected)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = configured;
    wisp_thread *t = open_heap(&config);
    CHECK_EQ(stats_of(t).markers, expected);
    mark_a_large_heap(t);
    /* The collecting thread is one of the markers. A thread names itself before it sleeps. */
    WAIT_UNTIL(threads_named("").awake == 0);
    CHECK_EQ(threads_named("wisp-marker").count, expected - 1);
    close_heap(t);
    WAIT_UNTIL(threads_named("wisp").count == 0);
}

static void the_marker_count_follows_affinity_and_can_be_overridden(void)
{
    check_markers(0, wisp__min(wisp__limits_read("").cpus, 16));
    pin_to_this_cpu();
    check_markers(0, 1);
    check_markers(3, 3);
    unpin();
}

static void markers_do_not_inherit_the_pin_of_a_collecting_thread(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = 2;
    wisp_thread *t = open_heap(&config);
    pin_to_this_cpu();
    mark_a_large_heap(t);
    unpin();
    WAIT_UNTIL(threads_named("wisp-marker").count == 1);
    cpu_set_t marker;
    REQUIRE(sched_getaffinity(threads_named("wisp-marker").last, sizeof marker, &marker) == 0);
    CHECK(CPU_EQUAL(&marker, &allowed));
    close_heap(t);
}

int main(void)
{
    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    TAP_RUN(cgroup_limits_are_read);
    TAP_RUN(the_marker_count_follows_affinity_and_can_be_overridden);
    TAP_RUN(markers_do_not_inherit_the_pin_of_a_collecting_thread);
    return tap_done();
}
