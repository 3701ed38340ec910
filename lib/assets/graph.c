/* The types of the graph of loads, and walking it without recursion or allocation. */
#include "assets/load.h"
#include "base/testing.h"

enum {
    /* How many wants a search for work looks at besides those that it must. A waiter searches after
     * every change, so this has to be a constant. */
    SPARE_WANTS = 128
};

WISP_STATIC_TYPE(wisp__outcome, WISP_FIELDS(WISP_REF(wisp__outcome, message, wisp_string),
                                            WISP_REF(wisp__outcome, culprit, wisp_path_entry)));

WISP_TYPE(wisp__want,
          WISP_FIELDS(
              WISP_REF(wisp__want, entry, wisp_path_entry),
              WISP_REF(wisp__want, resolved, wisp_path_entry),
              WISP_REF(wisp__want, request, wisp_request),
              WISP_REF(wisp__want, dependent, wisp_load), WISP_REF(wisp__want, next, wisp__want),
              WISP_REF(wisp__want, spare, wisp_load), WISP_REF(wisp__want, holder, wisp__keeper),
              WISP_REF(wisp__want, load, wisp_load),
              WISP_REF(wisp__want, previous_waiter, wisp__want),
              WISP_REF(wisp__want, next_waiter, wisp__want), WISP_REF_ANY(wisp__want, result),
              WISP_STRUCT(wisp__want, outcome, wisp__outcome), WISP_RAW(wisp__want, next_pending)),
          .guarded = true);

WISP_TYPE(
    wisp_load,
    WISP_FIELDS(WISP_REF(wisp_load, entry, wisp_path_entry), WISP_REF(wisp_load, held, wisp_load),
                WISP_REF(wisp_load, previous, wisp_load), WISP_REF(wisp_load, next, wisp_load),
                WISP_REF(wisp_load, waiters, wisp__want), WISP_REF(wisp_load, mount, wisp__mount),
                WISP_REF(wisp_load, awaited, wisp_request), WISP_REF_ANY(wisp_load, result),
                WISP_REF(wisp_load, parts, wisp__parts), WISP_REF(wisp_load, kept, wisp__keeper),
                WISP_REF(wisp_load, needs, wisp__want), WISP_REF(wisp_load, last_need, wisp__want),
                WISP_STRUCT(wisp_load, outcome, wisp__outcome), WISP_RAW(wisp_load, assets),
                WISP_RAW(wisp_load, nested), WISP_RAW(wisp_load, relative_path),
                WISP_RAW(wisp_load, group), WISP_RAW(wisp_load, node),
                WISP_RAW(wisp_load, next_due), WISP_RAW(wisp_load, next_found)),
    .guarded = true);

/* A breadth-first walk. What it has found is linked by next_found. */
struct search {
    wisp_load *first;
    wisp_load *last;
    uint64_t number;
    int below; /* it passes over loads of this priority or more */
    size_t spare_wants;
    const struct wisp__host *worker; /* if set, it ends at the first load that is work for this */
    wisp_load *work;
};

static uint64_t next_number(wisp_thread *t)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    return ++wisp__assets_if_any(t)->searches;
}

/* NULL is ignored. */
static void visit(struct search *search, wisp_load *load)
{
    wisp__step("load.graph_step");
    if (!load || load->found_in == search->number || load->priority >= search->below)
        return;
    load->found_in = search->number;
    load->next_found = NULL;
    *(search->last ? &search->last->next_found : &search->first) = load;
    search->last = load;
    bool is_work = load->state == WISP__LOAD_QUEUED ||
                   (load->state == WISP__LOAD_RUNNING && load->runner == search->worker);
    if (search->worker && is_work && !search->work)
        search->work = load;
}

static bool spend_want(struct search *search)
{
    if (search->spare_wants == 0 || search->work)
        return false;
    search->spare_wants--;
    return true;
}

/* Always visits the first open want. Drops the settled ones, so that no search reads them again. */
static void visit_request(wisp_thread *t, struct search *search, wisp_request *request)
{
    for (wisp__want *const *link = &request->open; *link;) {
        visit(search, (*link)->load);
        if (!(*link)->load)
            WISP_STORE(t, *link, (*link)->next);
        else if (spend_want(search))
            link = &(*link)->next;
        else
            return;
    }
}

/* What a load that is not BUILT waits for. */
static void visit_awaited(wisp_thread *t, struct search *search, const wisp_load *load)
{
    if (load->state == WISP__LOAD_HELD)
        visit(search, load->entry->load);
    else if (load->awaited)
        visit_request(t, search, load->awaited);
    visit(search, load->nested);
}

wisp_load *wisp__search_below(wisp_thread *t, wisp_load *load, wisp_priority priority)
{
    struct search search = {.number = next_number(t), .below = priority, .spare_wants = SIZE_MAX};
    visit(&search, load);
    for (const wisp_load *found = search.first; found; found = found->next_found) {
        if (found->state != WISP__LOAD_BUILT)
            visit_awaited(t, &search, found);
        else
            for (const wisp__want *need = found->needs; need; need = need->next)
                visit(&search, need->load);
    }
    return search.first;
}

/* Following first wants and blockers is enough for progress, and finds every deadlock once nothing
 * else can run. The spare wants let the waiter work beside a load that another thread runs. */
wisp_load *wisp__search_for_work(wisp_thread *t, wisp_request *request)
{
    struct search search = {.number = next_number(t),
                            .below = WISP_PRIORITY_URGENT + 1,
                            .spare_wants = SPARE_WANTS,
                            .worker = t->host};
    visit_request(t, &search, request);
    for (wisp_load *found = search.first; found && !search.work; found = found->next_found) {
        if (found->state != WISP__LOAD_BUILT) {
            visit_awaited(t, &search, found);
            continue;
        }
        visit(&search, wisp__group_awaited(found));
        for (wisp__want *need = NULL;
             spend_want(&search) && (need = wisp__group_next_need(found, need));)
            visit(&search, need->load);
    }
    return search.work;
}
