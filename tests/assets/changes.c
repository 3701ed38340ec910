/* Paths that change, and requests that end, while a load is under way. */
#include "fixture.h"

static void a_queued_load_follows_a_new_alias(void)
{
    wisp_thread *t = open_assets(1);
    ask(t, "a/slow", NULL);
    WAIT_UNTIL(assets.at_gate == 1);
    wisp_request *requests[] = {ask(t, "a/bad", NULL), ask(t, "a/bad#part", NULL)};
    wisp_enter(t);
    CHECK_EQ(wisp_path_alias(t, "a/bad", "a/new"), 0);
    wisp_leave(t);
    assets.gate_is_open = true;
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        CHECK_EQ(wait_for(t, requests[i]), WISP_REQUEST_LOADED);
    CHECK(assets.runs == 2 && number_at(t, "a/new") == 2);
    close_heap(t);
}

static void an_old_path_is_not_published_at_the_new_one(void)
{
    static const char *const old_paths[] = {"a/polite", "a/needs/a/polite",
                                            "a/needs/a/needs/a/polite"};
    for (size_t i = 0; i < COUNT_OF(old_paths); i++) {
        wisp_thread *t = open_assets(1);
        wisp_request *request = ask(t, old_paths[2], NULL);
        WAIT_UNTIL(assets.at_gate == 1);
        wisp_enter(t);
        CHECK_EQ(wisp_path_alias(t, old_paths[i], "a/new"), 0);
        wisp_leave(t);
        assets.gate_is_open = true;
        CHECK_EQ(wait_for(t, request), WISP_REQUEST_LOADED);
        CHECK_EQ(number_at(t, "a/new"), 4);
        wisp_enter(t);
        CHECK(wisp_soft_reload(t, soft(t, "a/new")));
        wisp_leave(t);
        collect_fully(t);
        CHECK_EQ(number_at(t, old_paths[i]), 5);
        close_heap(t);
    }
}

static void an_alias_can_close_a_cycle_of_loads(void)
{
    wisp_thread *t = open_assets(1);
    wisp_request *request = ask(t, "a/needs/a/polite", NULL);
    WAIT_UNTIL(assets.at_gate == 1);
    wisp_enter(t);
    CHECK_EQ(wisp_path_alias(t, "a/polite", "a/needs/a/polite"), 0);
    wisp_leave(t);
    assets.gate_is_open = true;
    CHECK_EQ(wait_for(t, request), WISP_REQUEST_LOADED);
    CHECK_EQ(number_at(t, "a/polite"), 1);
    close_heap(t);
}

static void a_part_keeps_the_name_that_it_was_asked_by(void)
{
    wisp_thread *t = open_assets(1);
    wisp_request *request = ask(t, "a/slow#none", NULL);
    WAIT_UNTIL(assets.at_gate == 1);
    wisp_enter(t);
    CHECK_EQ(wisp_path_alias(t, "a/slow#none", "a/x#part"), 0);
    wisp_leave(t);
    assets.gate_is_open = true;
    CHECK_EQ(wait_for(t, request), WISP_REQUEST_FAILED);
    close_heap(t);
}

static void a_reload_leaves_a_renamed_version_alive(void)
{
    wisp_thread *t = open_assets(1);
    assets.gate_is_open = true;
    wait_for(t, ask(t, "a/slow", NULL));
    wisp_enter(t);
    CHECK(wisp_soft_reload(t, soft(t, "a/slow")));
    wisp_leave(t);
    assets.gate_is_open = false;
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    options.reload = true;
    wisp_request *reload = ask(t, "a/slow#part", &options);
    WAIT_UNTIL(assets.at_gate == 3);
    wisp_enter(t);
    CHECK_EQ(wisp_path_rename(t, "a/slow", "kept", 0), 0);
    wisp_leave(t);
    assets.gate_is_open = true;
    CHECK_EQ(wait_for(t, reload), WISP_REQUEST_LOADED);
    collect_fully(t);
    CHECK(number_at(t, "kept") == 2 && number_at(t, "a/slow") == 3);
    close_heap(t);
}

static struct {
    wisp_request *_Atomic awaited[2];
    atomic_int inner_loaders;
    atomic_bool cancelled;
    atomic_int deadlocks;
} crossing;

/* "x/oI" waits for "x/iI", and so runs it. That waits for the other thread's "x/oJ". */
static int load_crossing(wisp_thread *t, wisp_load *load, void *arg)
{
    (void)arg;
    const char *name = wisp_load_relative_path(load);
    int side = name[1] - '0';
    if (name[0] == 'o') {
        atomic_fetch_add(&assets.at_gate, 1);
        WAIT_UNTIL(assets.at_gate == 2);
        crossing.awaited[side] = ask(t, side ? "x/i1" : "x/i0", NULL);
        (void)wisp_request_wait(t, crossing.awaited[side], WISP_WAIT_FOREVER);
        return EIO;
    }
    atomic_fetch_add(&crossing.inner_loaders, 1);
    WAIT_UNTIL(crossing.cancelled);
    if (wisp_request_wait(t, ask(t, side ? "x/o0" : "x/o1", NULL), WISP_WAIT_FOREVER) == EDEADLK)
        atomic_fetch_add(&crossing.deadlocks, 1);
    return EIO;
}

static void a_cycle_through_unwanted_loads_never_hangs(void)
{
    wisp_thread *t = open_assets(2);
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_crossing;
    REQUIRE(wisp_mount(t, "x", &loader) == 0);
    wisp_request *outer[] = {ask(t, "x/o0", NULL), ask(t, "x/o1", NULL)};
    WAIT_UNTIL(crossing.inner_loaders == 2);
    for (int side = 0; side < 2; side++)
        CHECK(wisp_request_cancel(t, crossing.awaited[side]));
    crossing.cancelled = true;
    for (int side = 0; side < 2; side++)
        CHECK_EQ(wait_for(t, outer[side]), WISP_REQUEST_FAILED);
    CHECK(crossing.deadlocks > 0);
    close_heap(t);
}

static wisp_request *ask_and_meddle(wisp_thread *t, uint64_t *random)
{
    static const char *const paths[] = {"a/ring3/0", "a/ring3/1",        "a/ring3/2", "a/ring1/0",
                                        "a/nest2/0", "a/nest2/1",        "a/chain/2", "a/chain/1",
                                        "a/bad",     "a/needs/a/ring3/1"};
    const char *a = paths[tap_random(random) % COUNT_OF(paths)];
    const char *b = paths[tap_random(random) % COUNT_OF(paths)];
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    options.reload = tap_random(random) % 2;
    options.priority = (wisp_priority)((int)(tap_random(random) % 4) + WISP_PRIORITY_LOW);
    wisp_enter(t);
    wisp_soft softs[] = {soft(t, a), soft(t, b)};
    wisp_request *request = wisp_request_load(t, softs, 2, &options);
    REQUIRE(request);
    switch (tap_random(random) % 8) {
    case 0:
    case 1:
        (void)wisp_path_withdraw(t, a);
        (void)wisp_path_alias(t, a, b);
        break;
    case 2:
        (void)wisp_path_rename(t, a, b, WISP_PATH_REPLACE | WISP_PATH_LEAVE_ALIAS);
        break;
    case 3:
        (void)wisp_request_cancel(t, request);
        break;
    case 4:
        (void)wisp_soft_reload(t, softs[0]);
        break;
    default:
        (void)wisp_path_unalias(t, a);
        (void)wisp_path_withdraw(t, b);
    }
    wisp_leave(t);
    return request;
}

static void every_request_ends_whatever_happens_to_its_paths(void)
{
    uint64_t random = tap_seed();
    wisp_thread *t = open_assets(2);
    for (int round = 0; round < 200; round++) {
        wisp_request *requests[12];
        for (size_t i = 0; i < COUNT_OF(requests); i++)
            requests[i] = ask_and_meddle(t, &random);
        for (size_t i = 0; i < COUNT_OF(requests); i++) {
            wisp_request_state state = wait_for(t, requests[i]);
            bool has_both = WISP_REQUEST_RESULT(t, Item, requests[i], 0) &&
                            WISP_REQUEST_RESULT(t, Item, requests[i], 1);
            CHECK(has_both == (state == WISP_REQUEST_LOADED));
            CHECK(state == WISP_REQUEST_CANCELLED || wisp_request_progress(requests[i]).done == 2);
            wisp_request_release(requests[i]);
        }
        wisp_request_collect(wisp_thread_heap(t));
    }
    close_heap(t);
}

int main(void)
{
    TAP_RUN(a_queued_load_follows_a_new_alias);
    TAP_RUN(an_old_path_is_not_published_at_the_new_one);
    TAP_RUN(an_alias_can_close_a_cycle_of_loads);
    TAP_RUN(a_part_keeps_the_name_that_it_was_asked_by);
    TAP_RUN(a_reload_leaves_a_renamed_version_alive);
    TAP_RUN(a_cycle_through_unwanted_loads_never_hangs);
    TAP_RUN(every_request_ends_whatever_happens_to_its_paths);
    return tap_done();
}
