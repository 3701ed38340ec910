/* The types of the graph of loads, and walking it without recursion or allocation. */
#include "assets/load.h"

WISP_STATIC_TYPE(wisp__outcome, WISP_FIELDS(WISP_REF(wisp__outcome, message, wisp_string),
                                            WISP_REF(wisp__outcome, culprit, wisp_path_entry)));

WISP_TYPE(
    wisp__want,
    WISP_FIELDS(WISP_REF(wisp__want, entry, wisp_path_entry),
                WISP_REF(wisp__want, resolved, wisp_path_entry),
                WISP_REF(wisp__want, request, wisp_request),
                WISP_REF(wisp__want, dependent, wisp_load), WISP_REF(wisp__want, next, wisp__want),
                WISP_REF(wisp__want, spare, wisp_load), WISP_REF(wisp__want, holder, wisp__keeper),
                WISP_REF(wisp__want, load, wisp_load),
                WISP_REF(wisp__want, previous_waiter, wisp__want),
                WISP_REF(wisp__want, next_waiter, wisp__want), WISP_REF_ANY(wisp__want, result),
                WISP_STRUCT(wisp__want, outcome, wisp__outcome)),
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
                WISP_RAW(wisp_load, next_due), WISP_RAW(wisp_load, next_found)),
    .guarded = true);

static void visit(struct wisp__search *search, wisp_load *load)
{
    if (load->found_in == search->number)
        return;
    load->found_in = search->number;
    load->next_found = NULL;
    *(search->last ? &search->last->next_found : &search->first) = load;
    search->last = load;
    if ((load->state & search->stop_at) ||
        (search->stop_at_failure && load->state == WISP__LOAD_BUILT && load->outcome.error) ||
        (load->state == WISP__LOAD_RUNNING && load->runner == search->stop_at_runner))
        search->stopped = load;
}

/* Dropping the settled wants at the front keeps a long list from being read again and again. */
static void visit_wants(wisp_thread *t, struct wisp__search *search, wisp__want *const *wants)
{
    while (*wants && !(*wants)->load)
        WISP_STORE(t, *wants, (*wants)->next);
    for (const wisp__want *want = *wants; want && !search->stopped; want = want->next)
        if (want->load)
            visit(search, want->load);
}

static void walk(wisp_thread *t, struct wisp__search *search)
{
    for (wisp_load *load = search->first; load && !search->stopped; load = load->next_found) {
        if (load->state == WISP__LOAD_BUILT)
            visit_wants(t, search, &load->needs);
        else if (load->state == WISP__LOAD_HELD)
            visit(search, load->entry->load);
        else if (load->awaited)
            visit_wants(t, search, &load->awaited->open);
        if (load->nested && !search->stopped)
            visit(search, load->nested);
    }
}

static void begin(wisp_thread *t, struct wisp__search *search)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    search->first = search->last = search->stopped = NULL;
    search->number = ++wisp__assets_if_any(t)->searches;
}

void wisp__search_from_load(wisp_thread *t, struct wisp__search *search, wisp_load *load)
{
    begin(t, search);
    visit(search, load);
    walk(t, search);
}

void wisp__search_from_request(wisp_thread *t, struct wisp__search *search, wisp_request *request)
{
    begin(t, search);
    visit_wants(t, search, &request->open);
    walk(t, search);
}
