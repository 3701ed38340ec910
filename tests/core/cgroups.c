/* Reading limits from cgroups v1 and v2, in a made-up /proc and /sys. */
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>

#include "../tap.h"
#include "base/limits.h"

#define V2_MOUNT "30 20 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"

static char root[64];

static void begin(void)
{
    snprintf(root, sizeof root, "cgroups-XXXXXX");
    REQUIRE(mkdtemp(root));
}

static void put(const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void end(void)
{
    CHECK_EQ(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static uint64_t memory(void)
{
    return wisp__limits_read(root).memory_bytes;
}

static void v2_takes_the_least_limit_up_to_the_root(void)
{
    begin();
    put("proc/self/cgroup", "0::/slice/service\n");
    put("proc/self/mountinfo", V2_MOUNT);
    put("cg/slice/service/memory.max", "max\n");
    put("cg/slice/other/memory.max", "1000\n");
    CHECK_EQ(memory(), UINT64_MAX);
    put("cg/slice/service/memory.max", "9000000000\n");
    CHECK_EQ(memory(), 9000000000);
    put("cg/slice/memory.max", "8000000\n");
    CHECK_EQ(memory(), 8000000);
    put("cg/slice/service/memory.high", "7000000\n");
    CHECK_EQ(memory(), 7000000);
    put("cg/slice/cpu.max", "50000 100000\n");
    CHECK_EQ(wisp__limits_read(root).cpus, 1);
    end();
}

/* As in a container, each mount shows only the process's own group. */
static void v1_reads_each_controller_from_its_own_mount(void)
{
    begin();
    put("proc/self/cgroup", "5:cpuset:/box\n4:memory:/box\n3:cpu,cpuacct:/box\n");
    put("proc/self/mountinfo", "31 20 0:27 /box /cg/memory rw - cgroup cgroup rw,memory\n"
                               "32 20 0:28 /box /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                               "33 20 0:29 /box /cg/cpuset rw - cgroup cgroup rw,cpuset\n");
    put("cg/cpuset/memory.limit_in_bytes", "1000\n");
    put("cg/memory/box/memory.limit_in_bytes", "1000\n");
    put("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
    CHECK_EQ(memory(), UINT64_MAX);
    put("cg/memory/memory.limit_in_bytes", "5000000\n");
    CHECK_EQ(memory(), 5000000);
    put("cg/cpu/cpu.cfs_period_us", "100000\n");
    put("cg/cpu/cpu.cfs_quota_us", "-1\n");
    CHECK_EQ(wisp__limits_read(root).cpus, wisp__limits_read("no-such-folder").cpus);
    put("cg/cpu/cpu.cfs_quota_us", "100000\n");
    CHECK_EQ(wisp__limits_read(root).cpus, 1);
    end();
}

/* As on ECS, where the limit is on the task's group, above the container's. */
static void v1_finds_the_limit_of_a_hidden_group(void)
{
    begin();
    put("proc/self/cgroup", "4:memory:/task/box\n");
    put("proc/self/mountinfo", "31 20 0:27 /task/box /cg rw - cgroup cgroup rw,memory\n");
    put("cg/memory.limit_in_bytes", "9223372036854771712\n");
    put("cg/memory.stat", "cache 4096\nhierarchical_memory_limit 9223372036854771712\n");
    CHECK_EQ(memory(), UINT64_MAX);
    put("cg/memory.stat", "cache 4096\nhierarchical_memory_limit 536870912\n"
                          "hierarchical_memsw_limit 1073741824\ntotal_cache 4096\n");
    CHECK_EQ(memory(), 536870912);
    put("cg/memory.limit_in_bytes", "5000000\n");
    CHECK_EQ(memory(), 5000000);
    end();
}

static void a_quota_is_rounded_up(void)
{
    begin();
    uint32_t allowed = wisp__limits_read(root).cpus;
    put("proc/self/cgroup", "0::/\n");
    put("proc/self/mountinfo", V2_MOUNT);
    put("cg/cpu.max", "100001 100000\n");
    CHECK_EQ(wisp__limits_read(root).cpus, allowed < 2 ? allowed : 2);
    put("cg/cpu.max", "max 100000\n");
    CHECK_EQ(wisp__limits_read(root).cpus, allowed);
    end();
}

static void paths_in_mountinfo_are_unescaped(void)
{
    begin();
    put("proc/self/cgroup", "0::/my\\x2djob/a\n");
    put("proc/self/mountinfo", "30 20 0:26 /my\\134x2djob /c\\040g rw - cgroup2 cgroup2 rw\n");
    put("c g/a/memory.max", "7000\n");
    CHECK_EQ(memory(), 7000);
    end();
}

static void missing_or_garbled_files_mean_no_limit(void)
{
    begin();
    CHECK_EQ(memory(), UINT64_MAX);
    put("proc/self/cgroup", "nonsense\n0::/\n");
    put("proc/self/mountinfo", "nonsense - \n" V2_MOUNT);
    put("cg/memory.max", "plenty\n");
    put("cg/cpu.max", "");
    CHECK_EQ(memory(), UINT64_MAX);
    CHECK(wisp__limits_read(root).cpus >= 1);
    end();
}

int main(void)
{
    TAP_RUN(v2_takes_the_least_limit_up_to_the_root);
    TAP_RUN(v1_reads_each_controller_from_its_own_mount);
    TAP_RUN(v1_finds_the_limit_of_a_hidden_group);
    TAP_RUN(a_quota_is_rounded_up);
    TAP_RUN(paths_in_mountinfo_are_unescaped);
    TAP_RUN(missing_or_garbled_files_mean_no_limit);
    return tap_done();
}
