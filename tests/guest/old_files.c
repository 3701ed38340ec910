/* A snapshot or a timeline that does not come about leaves the old file as it was. */
#include "../core/fixture.h"
#include "../json/folder.h"
#include "base/testing.h"

static char old_text[256 * KIB];

static const char *text_of(const char *name)
{
    static char text[2 * sizeof old_text];
    FILE *file = fopen(scratch(name), "re");
    REQUIRE(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

static bool is_untouched(const char *name)
{
    return strcmp(text_of(name), old_text) == 0;
}

static bool is_replaced(const char *name)
{
    const char *text = text_of(name);
    return strstr(text, "\"name\"") && !strchr(text, old_text[0]);
}

static atomic_int sleeper_step;

static void *sleep_in_a_scope(void *heap)
{
    wisp_thread *t = wisp_current(heap);
    wisp_enter(t);
    sleeper_step = 1;
    WAIT_UNTIL(sleeper_step == 2);
    wisp_leave(t);
    return NULL;
}

static void a_postponed_snapshot_keeps_the_old_file(void)
{
    write_file("snapshot", old_text);
    wisp_config config = WISP_CONFIG_INIT;
    config.collect_wait_ms = 20;
    wisp_thread *t = open_heap(&config);
    pthread_t sleeper = start_thread(sleep_in_a_scope, wisp_thread_heap(t));
    WAIT_UNTIL(sleeper_step == 1);
    CHECK(wisp_snapshot_write(t, scratch("snapshot"), 0) != 0);
    CHECK(is_untouched("snapshot"));
    sleeper_step = 2;
    join_thread(sleeper);
    close_heap(t);
}

static atomic_long uses_left = LONG_MAX;

static bool when_used_up(const char *resource)
{
    return strcmp(resource, "membarrier") != 0 && uses_left-- <= 0;
}

static void a_snapshot_without_memory_keeps_the_old_file(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Node *list = new_list(t, 100);
    write_file("snapshot", old_text);
    int error = ENOMEM;
    long uses = 0;
    for (; error == ENOMEM; uses++) {
        CHECK(is_untouched("snapshot"));
        uses_left = uses;
        error = wisp_snapshot_write(t, scratch("snapshot"), WISP_SNAPSHOT_VALUES);
        uses_left = LONG_MAX;
    }
    CHECK(error == 0 && uses > 1 && is_replaced("snapshot"));
    CHECK_EQ(wisp_snapshot_write(t, "/dev/null", 0), 0);
    WISP_KEEP(list);
    wisp_leave(t);
    close_heap(t);
}

static void ignore_line(const char *line, void *arg)
{
    (void)line, (void)arg;
}

static void a_heap_that_cannot_start_keeps_the_old_timeline(void)
{
    write_file("timeline", old_text);
    wisp_config config = WISP_CONFIG_INIT;
    config.on_log = ignore_line;
    wisp_heap *heap = NULL;
    long uses = 0;
    for (; !heap && CHECK(is_untouched("timeline")); uses++) {
        config.timeline = scratch("timeline");
        uses_left = uses;
        heap = wisp_heap_create(&config);
        uses_left = LONG_MAX;
    }
    CHECK_EQ(wisp_heap_destroy(heap), 0);
    CHECK(uses > 1 && is_replaced("timeline"));
}

int main(void)
{
    ignore_verify_and_torture();
    make_scratch_folder();
    memset(old_text, '~', sizeof old_text - 1);
    wisp__test_should_fail = when_used_up;
    TAP_RUN(a_postponed_snapshot_keeps_the_old_file);
    TAP_RUN(a_snapshot_without_memory_keeps_the_old_file);
    TAP_RUN(a_heap_that_cannot_start_keeps_the_old_timeline);
    return tap_done();
}
