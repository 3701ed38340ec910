/* Loads, requests, completions, dependencies and reloads. */
#include "fixture.h"

static void open_gate(void)
{
    atomic_store(&assets.gate_is_open, true);
}

static void count(wisp_thread *t, wisp_request *request, void *owner, void *arg)
{
    (void)t, (void)owner;
    CHECK(wisp_request_state_of(request) != WISP_REQUEST_PENDING);
    ++*(int *)arg;
}

static wisp_request_options counting(wisp_completions *queue, int *calls)
{
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    options.on_done = count;
    options.completions = queue;
    options.arg = calls;
    return options;
}

static void loads_and_reloads_synchronously(void)
{
    wisp_thread *t = open_assets(1);
    wisp_enter(t);
    wisp_soft x = soft(t, "a/x");
    wisp_soft part = soft(t, "old#part");
    CHECK_EQ(wisp_path_alias(t, "old", "a/x"), 0);
    Item *first = WISP_SOFT_LOAD(t, Item, x);
    CHECK(first && WISP_SOFT_LOAD(t, Item, x) == first &&
          WISP_SOFT_GET(t, Item, part)->number == 1);
    CHECK(!WISP_SOFT_LOAD(t, Other, x) && errno == EPROTOTYPE);
    CHECK(!wisp_soft_load(t, soft(t, "a/x#none"), NULL) && errno == ENOENT);
    CHECK(!wisp_soft_load(t, soft(t, "ab/x"), NULL) && errno == ENOENT);
    CHECK(!wisp_soft_load(t, (wisp_soft){0}, NULL) && errno == EINVAL);
    assets.failing = true;
    CHECK(!wisp_soft_reload(t, x) && errno == EIO);
    CHECK(strcmp(wisp_last_error(), "cannot load a/x: the disk\\x0ais on fire") == 0);
    CHECK(WISP_SOFT_GET(t, Item, x) == first);
    assets.failing = false;
    Item *second = wisp_soft_reload(t, x);
    REQUIRE(first && second);
    CHECK(WISP_SOFT_GET(t, Item, x) == second && first->number == 1);
    CHECK(WISP_SOFT_GET(t, Item, part)->number == second->number);
    assets.makes_other = true;
    void *third = wisp_soft_reload(t, x);
    CHECK(!WISP_SOFT_GET(t, Item, x) && WISP_SOFT_GET(t, Other, x) == third);
    CHECK(!WISP_SOFT_GET(t, Item, part));
    wisp_leave(t);
    CHECK_EQ(mount_items(t), EEXIST);
    CHECK_EQ(wisp_unmount(t, "a"), 0);
    CHECK_EQ(wisp_unmount(t, "a"), ENOENT);
    close_heap(t);
    CHECK_EQ(assets.releases, 1);
}

static struct asker {
    wisp_heap *heap;
    wisp_completions *queue;
    wisp_request *request;
    int calls;
} askers[16];

static void *ask_for_slow(void *arg)
{
    struct asker *asker = arg;
    wisp_thread *t = wisp_attach(asker->heap, "asker");
    wisp_request_options options = counting(asker->queue, &asker->calls);
    asker->request = ask(t, "a/slow", &options);
    WAIT_UNTIL(assets.at_gate == 1);
    if ((asker - askers) % 2)
        CHECK(wisp_request_cancel(t, asker->request) && !wisp_request_cancel(t, asker->request));
    wisp_detach(t);
    return NULL;
}

static void sixteen_ask_and_half_cancel(void)
{
    wisp_thread *t = open_assets(2);
    wisp_completions *queue = wisp_completions_new(t);
    pthread_t threads[16];
    for (int i = 0; i < 16; i++) {
        askers[i] = (struct asker){.heap = wisp_thread_heap(t), .queue = queue};
        threads[i] = start_thread(ask_for_slow, &askers[i]);
    }
    for (int i = 0; i < 16; i++)
        join_thread(threads[i]);
    CHECK_EQ(wisp_request_wait(t, askers[0].request, 1), ETIMEDOUT);
    CHECK(!wisp_request_result(t, askers[0].request, 0, NULL) && errno == EINPROGRESS);
    open_gate();
    for (int i = 0; i < 16; i++) {
        CHECK_EQ(wait_for(t, askers[i].request),
                 i % 2 ? WISP_REQUEST_CANCELLED : WISP_REQUEST_LOADED);
        void *result = wisp_request_result(t, askers[i].request, 0, NULL);
        CHECK(i % 2 ? !result && errno == ECANCELED
                    : result && result == wisp_request_result(t, askers[0].request, 0, NULL));
        CHECK_EQ(askers[i].calls, 0);
    }
    CHECK(is_readable(queue, 0));
    CHECK_EQ(wisp_completions_drain(t, queue), 16);
    CHECK(!is_readable(queue, 0));
    CHECK_EQ(assets.runs, 1);
    for (int i = 0; i < 16; i++)
        CHECK_EQ(askers[i].calls, 1);
    close_heap(t);
}

static void completions_wait_and_hold_owners_weakly(void)
{
    wisp_thread *t = open_assets(1);
    wisp_completions *queue = wisp_completions_new(t);
    int calls = 0;
    wisp_request_options options = counting(queue, &calls);
    wait_for(t, ask(t, "a/x", NULL));
    wisp_request_release(ask(t, "a/x", &options));
    wisp_enter(t);
    options.owner = WISP_NEW(t, Other);
    wisp_weak owner = wisp_weak_of(t, options.owner);
    wisp_request_release(ask(t, "a/x", &options));
    wisp_leave(t);
    WAIT_UNTIL(wisp_collect(t) == 0 && !is_alive(t, owner));
    CHECK_EQ(calls, 0);
    CHECK_EQ(wisp_completions_drain(t, queue), 1);
    CHECK_EQ(calls, 1);
    wisp_completions_free(t, queue);
    close_heap(t);
}

static void priorities_batches_and_cancelling(void)
{
    wisp_thread *t = open_assets(1);
    wisp_request *polite = ask(t, "a/polite", NULL);
    WAIT_UNTIL(assets.at_gate == 1);
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    wisp_enter(t);
    wisp_soft softs[] = {soft(t, "a/x"), soft(t, "a/bad"), soft(t, "a/raised"), soft(t, "a/slow")};
    wisp_request *batch = wisp_request_load(t, softs, 4, NULL);
    wisp_leave(t);
    options.priority = WISP_PRIORITY_HIGH;
    CHECK(wisp_request_cancel(t, ask(t, "a/never", &options)));
    ask(t, "a/high", &options);
    ask(t, "a/raised", &options);
    CHECK(wisp_request_cancel(t, polite));
    WAIT_UNTIL(assets.at_gate == 2);
    CHECK(number_at(t, "a/high") == 2 && number_at(t, "a/raised") == 3 && number_at(t, "a/x") == 4);
    CHECK(wisp_request_progress(batch).done == 3 && wisp_request_progress(batch).total == 4);
    open_gate();
    CHECK_EQ(wait_for(t, batch), WISP_REQUEST_FAILED);
    CHECK(!wisp_request_result(t, batch, 1, NULL) && errno == EIO);
    CHECK(WISP_REQUEST_RESULT(t, Item, batch, 3) && !wisp_request_result(t, batch, 4, NULL));
    close_heap(t);
}

static void a_reload_runs_after_the_load_and_stays_alive(void)
{
    wisp_thread *t = open_assets(2);
    wisp_request *first = ask(t, "a/slow", NULL);
    WAIT_UNTIL(assets.at_gate == 1);
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    options.reload = true;
    wisp_request *reloads[] = {ask(t, "a/slow", &options), ask(t, "a/slow", &options)};
    CHECK_EQ(wisp_request_wait(t, reloads[0], 10), ETIMEDOUT);
    CHECK_EQ(assets.runs, 1);
    open_gate();
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(wait_for(t, reloads[i]), WISP_REQUEST_LOADED);
        wisp_request_release(reloads[i]);
    }
    collect_fully(t);
    CHECK(assets.runs == 2 && number_at(t, "a/slow") == 2 && number_at(t, "a/slow#part") == 2);
    CHECK_EQ(WISP_REQUEST_RESULT(t, Item, first, 0)->number, 1);
    wisp_request_release(first);
    CHECK(is_collected(t, "a/slow"));
    close_heap(t);
}

static void dependencies_load_first_and_stay(void)
{
    wisp_thread *t = open_assets(2);
    wisp_request *chain = ask(t, "a/chain/2000", NULL);
    CHECK_EQ(wait_for(t, chain), WISP_REQUEST_LOADED);
    collect_fully(t);
    CHECK_EQ(number_at(t, "a/chain/0"), 2001);
    wisp_request_release(chain);
    CHECK(is_collected(t, "a/chain/0"));
    wisp_request *failing = ask(t, "a/needs/a/needs/a/bad", NULL);
    CHECK_EQ(wait_for(t, failing), WISP_REQUEST_FAILED);
    CHECK(!wisp_request_result(t, failing, 0, NULL) && strstr(wisp_last_error(), ": a/bad: the"));
    CHECK_EQ(number_at(t, "a/needs/a/bad"), 0);
    close_heap(t);
}

static void cycles_never_hang(void)
{
    for (unsigned round = 0; round < 40; round++) {
        wisp_thread *t = open_assets(1 + round % 2);
        wisp_request_options high = WISP_REQUEST_OPTIONS_INIT;
        high.priority = WISP_PRIORITY_HIGH;
        wisp_request *declared[] = {ask(t, "a/ring2/0", NULL), ask(t, "a/ring2/1", &high),
                                    ask(t, "a/ring1/0", NULL), ask(t, "a/ring9/0#part", NULL)};
        wisp_request *nested[] = {ask(t, "a/nest2/0", NULL), ask(t, "a/nest2/1", NULL),
                                  ask(t, "a/nest1/0", NULL)};
        for (size_t i = 0; i < COUNT_OF(declared); i++)
            CHECK_EQ(wait_for(t, declared[i]), WISP_REQUEST_LOADED);
        for (size_t i = 0; i < COUNT_OF(nested); i++) {
            CHECK_EQ(wait_for(t, nested[i]), WISP_REQUEST_FAILED);
            CHECK(!wisp_request_result(t, nested[i], 0, NULL) && errno == EDEADLK);
        }
        CHECK(number_at(t, "a/ring9/8"));
        wisp_enter(t);
        CHECK(!wisp_soft_load(t, soft(t, "a/nest100/0"), NULL) && errno == ELOOP);
        wisp_leave(t);
        close_heap(t);
    }
}

static void destroy_ends_pending_loads(void)
{
    wisp_thread *t = open_assets(1);
    ask(t, "a/polite", NULL);
    ask(t, "a/x", NULL);
    WAIT_UNTIL(assets.at_gate == 1);
    close_heap(t);
    CHECK(assets.runs == 1 && assets.releases == 1);
}

static bool refuse_threads(const char *resource)
{
    return strcmp(resource, "thread") == 0;
}

static void without_threads_only_requests_fail(void)
{
    wisp_thread *t = open_assets(2);
    wisp__test_should_fail = refuse_threads;
    wisp_enter(t);
    wisp_soft ring = soft(t, "a/ring5/0");
    CHECK(!wisp_request_load(t, &ring, 1, NULL) && errno == EAGAIN);
    CHECK(wisp_soft_load(t, ring, NULL));
    wisp_leave(t);
    bool (*never)(const char *) = NULL;
    wisp__test_should_fail = never;
    close_heap(t);
}

static void fork_with_a_pending_load(bool child_has_threads)
{
    wisp_thread *t = open_assets(1);
    wisp_completions *queue = wisp_completions_new(t);
    int calls = 0;
    wisp_request_options options = counting(queue, &calls);
    wisp_request *request = ask(t, "a/slow", &options);
    WAIT_UNTIL(assets.at_gate == 1);
    pid_t child = fork();
    if (child == 0) {
        if (!child_has_threads)
            wisp__test_should_fail = refuse_threads;
        open_gate();
        while (calls == 0 && is_readable(queue, 120000))
            wisp_completions_drain(t, queue);
        wisp_request_state expected = child_has_threads ? WISP_REQUEST_LOADED : WISP_REQUEST_FAILED;
        bool right = calls == 1 && wisp_request_state_of(request) == expected;
        /* Leaves its own descriptor raised, which the parent must not see. */
        if (child_has_threads)
            ask(t, "a/slow", &options);
        _exit(!right);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(!is_readable(queue, 0));
    open_gate();
    CHECK(is_readable(queue, 120000) && wisp_completions_drain(t, queue) == 1);
    close_heap(t);
}

static void a_child_without_threads_fails_its_loads(void)
{
    fork_with_a_pending_load(false);
}

static void a_child_runs_pending_loads_again(void)
{
#ifdef SANITIZED
    tap_skip("sanitizers do not support new threads in the child of a threaded process");
#else
    if (!children_cannot_start_threads())
        fork_with_a_pending_load(true);
#endif
}

int main(void)
{
    TAP_RUN(loads_and_reloads_synchronously);
    TAP_RUN(sixteen_ask_and_half_cancel);
    TAP_RUN(completions_wait_and_hold_owners_weakly);
    TAP_RUN(priorities_batches_and_cancelling);
    TAP_RUN(a_reload_runs_after_the_load_and_stays_alive);
    TAP_RUN(dependencies_load_first_and_stay);
    TAP_RUN(cycles_never_hang);
    TAP_RUN(destroy_ends_pending_loads);
    TAP_RUN(without_threads_only_requests_fail);
    TAP_RUN(a_child_without_threads_fails_its_loads);
    TAP_RUN(a_child_runs_pending_loads_again);
    return tap_done();
}
