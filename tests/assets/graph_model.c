/* Random graphs of dependencies under random requests, runs, failures, cancels and aliases. After
 * each, every load and request is in the state that a model gives, which searches the whole graph.
 */
#include "graph.h"

enum {
    NODES = 24,
    MOST_NEEDS = 3,
    ACTIONS = 150
};

enum state {
    ABSENT,
    QUEUED,
    BUILT,
    LOADED
};

static uint64_t random_state;

static struct {
    long needs[NODES][MOST_NEEDS + 1];
    long leads_to[NODES]; /* itself, unless it is an alias */
    enum state state[NODES];
    struct asked {
        wisp_request *request;
        long node;
        wisp_request_state state;
    } asked[ACTIONS];
    size_t asked_count;
} model;

static long below(long bound)
{
    return (long)(tap_random(&random_state) % (uint64_t)bound);
}

static long need_of(long node, long nth)
{
    return model.needs[node][nth];
}

static long follow(long node)
{
    while (model.leads_to[node] != node)
        node = model.leads_to[node];
    return node;
}

static bool waits_directly(long waiter, long node)
{
    for (const long *need = model.needs[waiter]; *need != NO_MORE; need++)
        if (follow(*need) == node)
            return model.state[waiter] == BUILT;
    return false;
}

/* Adds all that wait for a node of the set. */
static void add_dependents(bool set[NODES])
{
    for (bool grew = true; grew;) {
        grew = false;
        for (long node = 0; node < NODES; node++)
            for (const long *need = model.needs[node]; *need != NO_MORE; need++)
                if (!set[node] && model.state[node] == BUILT && set[follow(*need)])
                    grew = set[node] = true;
    }
}

static void end_requests(long node, wisp_request_state state)
{
    for (struct asked *asked = model.asked; asked < model.asked + model.asked_count; asked++)
        if (asked->state == WISP_REQUEST_PENDING && follow(asked->node) == node)
            asked->state = state;
}

static bool is_wanted(long node)
{
    for (struct asked *asked = model.asked; asked < model.asked + model.asked_count; asked++)
        if (asked->state == WISP_REQUEST_PENDING && follow(asked->node) == node)
            return true;
    for (long waiter = 0; waiter < NODES; waiter++)
        if (waits_directly(waiter, node))
            return true;
    return false;
}

static void settle_model(void)
{
    for (long node = 0; node < NODES; node++) {
        if (model.state[node] == ABSENT && is_wanted(node))
            model.state[node] = QUEUED;
        if ((model.state[node] == QUEUED || model.state[node] == BUILT) && !is_wanted(node)) {
            model.state[node] = ABSENT;
            node = -1; /* others may be unwanted now */
        }
    }
    bool waits[NODES];
    for (long node = 0; node < NODES; node++)
        waits[node] = model.state[node] == QUEUED;
    add_dependents(waits);
    for (long node = 0; node < NODES; node++) {
        if (model.state[node] == BUILT && !waits[node])
            model.state[node] = LOADED;
        if (model.state[node] == LOADED)
            end_requests(node, WISP_REQUEST_LOADED);
    }
}

static void fail_in_model(long failed)
{
    bool fails[NODES] = {false};
    fails[failed] = true;
    add_dependents(fails);
    for (long node = 0; node < NODES; node++) {
        if (fails[node]) {
            model.state[node] = ABSENT;
            end_requests(node, WISP_REQUEST_FAILED);
        }
    }
}

static void run_one(long node)
{
    long other = follow(below(NODES));
    graph.fails[node] = below(16) == 0;
    if (other != node && below(16) == 0) {
        alias_node(node, other);
        model.leads_to[node] = other;
        model.state[node] = ABSENT;
    } else if (graph.fails[node]) {
        fail_in_model(node);
    } else {
        model.state[node] = BUILT;
    }
    CHECK(run_node(node));
}

static void act(void)
{
    long node = below(NODES);
    if (model.state[node] == QUEUED) {
        run_one(node);
    } else if (below(4) == 0) {
        wisp_request *request = ask_for_nodes(node, 1, (wisp_priority)(below(4) - 1));
        model.asked[model.asked_count++] = (struct asked){request, node, WISP_REQUEST_PENDING};
    } else if (model.asked_count && below(8) == 0) {
        struct asked *asked = &model.asked[below((long)model.asked_count)];
        if (wisp_request_cancel(graph.t, asked->request))
            asked->state = WISP_REQUEST_CANCELLED;
    }
    settle_model();
}

static void compare(void)
{
    for (long node = 0; node < NODES; node++) {
        const wisp_load *load = load_of(node);
        bool is_own = follow(node) == node && is_loaded(node);
        enum state state = load ? (load->state == WISP__LOAD_BUILT ? BUILT : QUEUED) : ABSENT;
        REQUIRE((is_own ? LOADED : state) == model.state[node]);
        if (is_own)
            REQUIRE(wisp_root_new(graph.t, wisp_soft_get(graph.t, graph.softs[node], NULL)));
        for (const long *need = model.needs[node]; state == BUILT && *need != NO_MORE; need++)
            REQUIRE(!load_of(follow(*need)) || load_of(follow(*need))->priority >= load->priority);
    }
    for (struct asked *asked = model.asked; asked < model.asked + model.asked_count; asked++)
        REQUIRE(wisp_request_state_of(asked->request) == asked->state);
}

/* Near neighbours make many small cycles, and far ones a few large. */
static void open_random_graph(void)
{
    memset(&model, 0, sizeof model);
    long reach = below(2) ? 5 : NODES;
    for (long node = 0; node < NODES; node++) {
        long count = below(MOST_NEEDS + 1);
        for (long nth = 0; nth < count; nth++)
            model.needs[node][nth] = (node + NODES - 1 + below(reach)) % NODES;
        model.needs[node][count] = NO_MORE;
        model.leads_to[node] = node;
    }
    open_graph(NODES, need_of);
}

static int rounds(void)
{
    return runs_under_torture() ? 5 : 100;
}

static void loads_follow_the_model(void)
{
    for (int round = 0; round < rounds(); round++) {
        open_random_graph();
        for (int action = 0; action < ACTIONS; action++) {
            act();
            compare();
        }
        close_graph();
    }
}

/* When a built load notices its alias is not specified, so this checks only the end. */
static void aliases_of_built_loads_strand_nothing(void)
{
    for (int round = 0; round < rounds(); round++) {
        open_random_graph();
        wisp_request *request = ask_for_nodes(0, NODES, WISP_PRIORITY_NORMAL);
        for (int action = 0; action < ACTIONS / 3; action++) {
            long node = below(NODES);
            long other = follow(below(NODES));
            if (run_node(node) || !load_of(node) || other == node || below(2))
                continue;
            if (follow(node) == node) {
                alias_node(node, other);
                model.leads_to[node] = other;
            }
        }
        for (long node = 0; node < NODES; node++)
            run_node(node);
        CHECK_EQ(wisp_request_state_of(request), WISP_REQUEST_LOADED);
        for (long node = 0; node < NODES; node++)
            CHECK(is_loaded(node) && !load_of(node));
        close_graph();
    }
}

int main(void)
{
    random_state = tap_seed();
    TAP_RUN(loads_follow_the_model);
    TAP_RUN(aliases_of_built_loads_strand_nothing);
    return tap_done();
}
