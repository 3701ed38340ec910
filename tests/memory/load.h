/* What the tests of memory under load share: garbage, a late thread, and the reports of slowing. */
#ifndef WISP_TESTS_MEMORY_LOAD_H
#define WISP_TESTS_MEMORY_LOAD_H

#include "../core/fixture.h"
#include "runtime/heap.h"

typedef struct Block {
    struct Block *next;
    unsigned char data[KIB - sizeof(void *)];
} Block;
WISP_STATIC_TYPE(Block, WISP_FIELDS(WISP_REF(Block, next, Block)));

enum {
    BLOCKS_PER_PAGE = WISP__PAGE_BYTES / sizeof(Block)
};

/* The defaults, but with no limit from a container, no idle collection, and a fresh log. */
static inline wisp_config quiet_config(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.soft_limit_bytes = SIZE_MAX;
    config.idle_collect_ms = WISP_OFF;
    config.alloc_wait_ms = 60000;
    config.on_log = keep_log_line;
    test_log.text[0] = '\0';
    return config;
}

static inline wisp_thread *open_with_soft_limit(size_t bytes)
{
    wisp_config config = quiet_config();
    config.soft_limit_bytes = bytes;
    return open_heap(&config);
}

static inline Block *new_blocks(wisp_thread *t, size_t bytes)
{
    Block *head = NULL;
    for (size_t made = 0; made < bytes; made += sizeof(Block)) {
        Block *block = WISP_NEW(t, Block);
        REQUIRE(block);
        block->next = head;
        head = block;
    }
    return head;
}

static inline wisp_root *keep_blocks(wisp_thread *t, size_t bytes)
{
    wisp_enter(t);
    wisp_root *root = new_root(t, new_blocks(t, bytes));
    wisp_leave(t);
    return root;
}

/* Leaves one block in `stride` on the list. */
static inline void thin_out(wisp_thread *t, wisp_root *list, size_t stride)
{
    wisp_enter(t);
    for (Block *kept = wisp_root_get(list); kept; kept = kept->next)
        for (size_t i = 1; i < stride && kept->next; i++)
            kept->next = kept->next->next;
    wisp_leave(t);
}

static inline void make_garbage(wisp_thread *t, size_t bytes)
{
    for (size_t made = 0; made < bytes; made += sizeof(Block)) {
        wisp_enter(t);
        REQUIRE(WISP_NEW(t, Block));
        wisp_leave(t);
    }
}

/* A thread that stays in one scope, asleep or computing, until it is told to leave. */
typedef struct Latecomer {
    wisp_heap *heap;
    bool computes;
    atomic_bool is_inside;
    atomic_bool may_leave;
    pthread_t thread;
} Latecomer;

static inline void *stay_in_scope(void *arg)
{
    Latecomer *late = arg;
    wisp_thread *t = wisp_attach(late->heap, "latecomer");
    REQUIRE(t);
    wisp_enter(t);
    atomic_store(&late->is_inside, true);
    while (!atomic_load(&late->may_leave))
        if (!late->computes)
            sleep_us(20000);
    wisp_leave(t);
    wisp_detach(t);
    return NULL;
}

static inline void start_latecomer(wisp_thread *t, Latecomer *late)
{
    late->heap = wisp_thread_heap(t);
    late->thread = start_thread(stay_in_scope, late);
    WAIT_UNTIL(atomic_load(&late->is_inside));
}

static inline void end_latecomer(Latecomer *late)
{
    atomic_store(&late->may_leave, true);
    join_thread(late->thread);
}

static inline double slowing_metric(wisp_thread *t, const char *cause)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    REQUIRE(out);
    wisp_heap *heap = wisp_thread_heap(t);
    CHECK_EQ(wisp_metrics_print(&heap, (const char *[]){"h"}, 1, out), 0);
    fclose(out);
    char name[96];
    snprintf(name, sizeof name, "slowed_by_%s_seconds_total{heap=\"h\"} ", cause);
    const char *found = strstr(text, name);
    REQUIRE(found);
    double seconds = strtod(found + strlen(name), NULL);
    free(text);
    return seconds;
}

/* The statistics gave `ns` for the cause, and nothing has been slowed since. The metric must agree,
 * and the log must say `words` once, however many waits there were. */
static inline void check_slowing_is_told(wisp_thread *t, const char *cause, uint64_t ns,
                                         const char *words)
{
    double error = slowing_metric(t, cause) - (double)ns / 1e9;
    if (!CHECK(ns > 0 && error > -1e-6 && error < 1e-6))
        return;
    char line[128];
    snprintf(line, sizeof line, "slowing allocation: %s", words);
    WAIT_UNTIL(log_has(line));
    pthread_mutex_lock(&test_log.lock);
    const char *first = strstr(test_log.text, line);
    CHECK(first && !strstr(first + 1, line));
    pthread_mutex_unlock(&test_log.lock);
}

#define CHECK_AT_MOST(got, most) check_at_most((got), (most), #got, __FILE__, __LINE__)

static inline bool check_at_most(uint64_t got, uint64_t most, const char *what, const char *file,
                                 int line)
{
    if (got > most && atomic_load(&tap.failed_checks) < 20)
        printf("# got %" PRIu64 ", want at most %" PRIu64 "\n", got, most);
    return tap_check(got <= most, what, file, line);
}

#endif
