/* The transitions of loads; load.h has the states. When a change may let another load go on, that
 * load is put on a list of due loads. The lists are worked off before the lock is released, so
 * nothing recurses. */
#include <errno.h>

#include "assets/load.h"
#include "base/testing.h"

static size_t list_of(const wisp_load *load)
{
    return load->state == WISP__LOAD_RUNNING ? WISP__RUNNING_LIST
                                             : (size_t)(WISP_PRIORITY_URGENT - load->priority);
}

static bool is_listed(const wisp_load *load)
{
    return load->state & (WISP__LOAD_QUEUED | WISP__LOAD_RUNNING);
}

static size_t *counter_of(wisp__assets *assets, const wisp_load *load)
{
    return load->state == WISP__LOAD_RUNNING ? &assets->running : &assets->queued;
}

/* Changes a load's state and priority, and with them its list. */
static void move(wisp_thread *t, wisp__assets *assets, wisp_load *load, enum wisp__load_state state,
                 wisp_priority priority)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    if (is_listed(load)) {
        size_t list = list_of(load);
        WISP_STORE(t, *(load->previous ? &load->previous->next : &assets->first[list]), load->next);
        WISP_STORE(t, *(load->next ? &load->next->previous : &assets->last[list]), load->previous);
        WISP_STORE(t, load->previous, NULL);
        WISP_STORE(t, load->next, NULL);
        --*counter_of(assets, load);
    }
    load->state = state;
    load->priority = priority;
    if (is_listed(load)) {
        size_t list = list_of(load);
        WISP_STORE(t, load->previous, assets->last[list]);
        WISP_STORE(t, *(load->previous ? &load->previous->next : &assets->first[list]), load);
        WISP_STORE(t, assets->last[list], load);
        ++*counter_of(assets, load);
    }
    assets->has_news = true;
}

static void make_due(wisp__assets *assets, wisp_load *load, enum wisp__duty duty)
{
    if (load->is_due[duty])
        return;
    load->is_due[duty] = true;
    load->next_due[duty] = assets->due[duty];
    assets->due[duty] = load;
}

static wisp_load *take_due(wisp__assets *assets, enum wisp__duty duty)
{
    wisp_load *load = assets->due[duty];
    if (load) {
        wisp__step("load.graph_step");
        assets->due[duty] = load->next_due[duty];
        load->is_due[duty] = false;
    }
    return load;
}

static void drop_output(wisp_thread *t, wisp_load *load)
{
    WISP_STORE(t, load->result, NULL);
    WISP_STORE(t, load->parts, NULL);
    WISP_STORE(t, load->kept, NULL);
    WISP_STORE(t, load->needs, NULL);
    WISP_STORE(t, load->last_need, NULL);
    WISP_STORE(t, load->awaited, NULL);
    load->nested = NULL;
    WISP_STORE(t, load->mount, NULL);
    wisp__outcome_set(t, &load->outcome, (wisp__outcome){0});
}

static void start_again(wisp_thread *t, wisp__assets *assets, wisp_load *load)
{
    drop_output(t, load);
    move(t, assets, load, WISP__LOAD_QUEUED, load->priority);
    make_due(assets, load, WISP__DUTY_EXAMINE);
}

wisp__want *wisp__want_new(wisp_thread *t, wisp_path_entry *entry)
{
    WISP__CHECK(wisp__in_scope(t));
    if (wisp__entry_is_orphan(t, entry) && !(entry = wisp__entry_intern(t, entry->text)))
        return NULL;
    wisp__want *want = WISP_NEW(t, wisp__want);
    wisp_load *spare = want ? WISP_NEW(t, wisp_load) : NULL;
    wisp__keeper *holder = spare ? WISP_NEW(t, wisp__keeper) : NULL;
    wisp__pin *pin = holder ? WISP_NEW(t, wisp__pin) : NULL;
    if (!pin)
        return NULL;
    WISP_STORE(t, holder->object, pin);
    WISP_STORE(t, want->holder, holder);
    WISP_STORE(t, want->spare, spare);
    WISP_STORE(t, want->entry, entry);
    return want;
}

static void close_want(wisp_thread *t, wisp__want *want)
{
    wisp__group_unblock(want);
    wisp__want *previous = want->previous_waiter;
    WISP_STORE(t, *(previous ? &previous->next_waiter : &want->load->waiters), want->next_waiter);
    if (want->next_waiter)
        WISP_STORE(t, want->next_waiter->previous_waiter, previous);
    WISP_STORE(t, want->previous_waiter, NULL);
    WISP_STORE(t, want->next_waiter, NULL);
    WISP_STORE(t, want->load, NULL);
}

/* `asset` is NULL if the outcome is an error. */
static void settle(wisp_thread *t, wisp__assets *assets, wisp__want *want, void *asset,
                   wisp__outcome outcome)
{
    WISP_STORE(t, want->load, NULL);
    WISP_STORE(t, want->spare, NULL);
    if (asset)
        WISP_STORE(t, want->result, wisp__select(t, want->resolved, asset));
    wisp__outcome_set(t, &want->outcome,
                      asset && !want->result ? wisp__missing_part(want->entry) : outcome);
    wisp_load *dependent = want->dependent;
    if (!dependent) {
        wisp__request_note_settled(t, assets, want);
    } else if (dependent->state == WISP__LOAD_BUILT) {
        if (!dependent->outcome.error)
            wisp__outcome_set(t, &dependent->outcome, want->outcome);
        make_due(assets, dependent, WISP__DUTY_EXAMINE);
    }
}

static void raise_priority(wisp_thread *t, wisp__assets *assets, wisp_load *load,
                           wisp_priority priority)
{
    for (wisp_load *found = wisp__search_below(t, load, priority); found;
         found = found->next_found) {
        if (found->state == WISP__LOAD_QUEUED)
            move(t, assets, found, WISP__LOAD_QUEUED, priority);
        else
            found->priority = priority;
    }
}

/* Finds or starts the load for a want. A reload must not join a load that has started, since that
 * may have read the old data, so it is held until that load ends. */
static wisp_load *load_to_join(wisp_thread *t, wisp__assets *assets, wisp_path_entry *entry,
                               wisp__want *want, wisp_priority priority, bool reload)
{
    wisp_load *current = entry->load;
    bool hold = current && reload && (current->state != WISP__LOAD_QUEUED || current->held);
    wisp_load *const *place = hold ? &current->held : &entry->load;
    if (!*place) {
        wisp_load *spare = WISP_EXCHANGE(t, want->spare, NULL);
        spare->assets = assets;
        spare->reload = false;
        WISP_STORE(t, spare->entry, entry);
        move(t, assets, spare, hold ? WISP__LOAD_HELD : WISP__LOAD_QUEUED, priority);
        WISP_STORE(t, *place, spare);
    }
    if (reload)
        (*place)->reload = true;
    raise_priority(t, assets, *place, priority);
    raise_priority(t, assets, entry->load, priority);
    return *place;
}

void wisp__want_submit(wisp_thread *t, wisp__assets *assets, wisp__want *want,
                       wisp_priority priority, bool reload)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    wisp_path_entry *entry = wisp__entry_asset(want->entry);
    WISP_STORE(t, want->resolved, wisp__entry_follow(want->entry));
    want->reload = reload;
    void *asset = wisp_weak_get(t, entry->target);
    wisp__pin *pin = wisp_weak_get(t, entry->pin);
    if (pin) {
        WISP_STORE(t, want->holder->object, pin);
    } else {
        pin = want->holder->object;
        WISP_STORE(t, pin->object, asset);
        WISP_STORE(t, entry->pin, wisp_weak_of(t, pin));
    }
    if (asset && !reload) {
        settle(t, assets, want, asset, (wisp__outcome){0});
        return;
    }
    wisp_load *load = load_to_join(t, assets, entry, want, priority, reload);
    WISP_STORE(t, want->load, load);
    WISP_STORE(t, want->next_waiter, load->waiters);
    if (load->waiters)
        WISP_STORE(t, load->waiters->previous_waiter, want);
    WISP_STORE(t, load->waiters, want);
    atomic_store(&load->abandoned, false);
}

void wisp__want_withdraw(wisp_thread *t, wisp__assets *assets, wisp__want *want)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    wisp_load *load = want->load;
    if (!load)
        return;
    close_want(t, want);
    want->outcome.error = ECANCELED;
    WISP_STORE(t, want->holder, NULL);
    if (!load->waiters) {
        atomic_store(&load->abandoned, true);
        make_due(assets, load, WISP__DUTY_EXAMINE);
    }
}

/* Waiters are served oldest first, so that completions come in the order of their requests. */
static wisp__want *oldest_waiter(const wisp_load *load)
{
    wisp__want *want = load->waiters;
    while (want && want->next_waiter)
        want = want->next_waiter;
    return want;
}

static void withdraw_needs(wisp_thread *t, wisp__assets *assets, const wisp_load *load)
{
    for (wisp__want *need = load->needs; need; need = need->next)
        wisp__want_withdraw(t, assets, need);
}

static void break_up(wisp__assets *assets, wisp_load *load)
{
    for (wisp_load *member = wisp__group_dissolve(load); member; member = member->next_found)
        make_due(assets, member, WISP__DUTY_EXAMINE);
}

/* `asset` is NULL if it has failed, or nobody wants it. */
static void end(wisp_thread *t, wisp__assets *assets, wisp_load *load, void *asset)
{
    WISP__CHECK(load->state != WISP__LOAD_RUNNING && load->state != WISP__LOAD_ENDED);
    break_up(assets, load);
    wisp_path_entry *entry = load->entry;
    if (load->state == WISP__LOAD_HELD) {
        WISP_STORE(t, entry->load->held, NULL);
    } else {
        WISP_STORE(t, entry->load, WISP_EXCHANGE(t, load->held, NULL));
        if (entry->load)
            move(t, assets, entry->load, WISP__LOAD_QUEUED, entry->load->priority);
    }
    move(t, assets, load, WISP__LOAD_ENDED, load->priority);
    /* A rename may have taken the pin that the waiters hold to another path. */
    void *pin = wisp_weak_get(t, entry->pin);
    for (wisp__want *want = oldest_waiter(load), *previous; want; want = previous) {
        previous = want->previous_waiter;
        close_want(t, want);
        if (asset)
            WISP_STORE(t, want->holder->object, pin ? pin : asset);
        settle(t, assets, want, asset, load->outcome);
    }
    if (!asset)
        withdraw_needs(t, assets, load);
    drop_output(t, load);
}

/* Ends a load whose path has become an alias, and submits its waiters again. Nothing can be
 * allocated here, so the one want that has used its spare load gets the ended load as a new spare.
 * Each want's `load` stays set meanwhile, or a search would take the want for settled. */
static void follow_alias(wisp_thread *t, wisp__assets *assets, wisp_load *load)
{
    withdraw_needs(t, assets, load);
    for (const wisp__want *want = load->waiters; want; want = want->next_waiter)
        wisp__group_unblock(want);
    wisp_priority priority = load->priority;
    wisp__want *want = oldest_waiter(load);
    WISP_STORE(t, load->waiters, NULL);
    end(t, assets, load, NULL);
    for (wisp__want *previous; want; want = previous) {
        previous = WISP_EXCHANGE(t, want->previous_waiter, NULL);
        WISP_STORE(t, want->next_waiter, NULL);
        if (!want->spare)
            WISP_STORE(t, want->spare, load);
        wisp__want_submit(t, assets, want, priority, want->reload);
        /* The new edge may have closed a cycle. */
        if (want->dependent)
            make_due(assets, want->dependent, WISP__DUTY_EXAMINE);
    }
}

/* The members of a group that waits only for itself are published together. */
static void try_to_publish(wisp_thread *t, wisp__assets *assets, wisp_load *leader)
{
    for (wisp_load *member = leader; member; member = member->group.next_member) {
        wisp__step("load.graph_step");
        if (member->entry->alias || !wisp__load_check(t, member))
            make_due(assets, member, WISP__DUTY_EXAMINE);
    }
    if (assets->due[WISP__DUTY_EXAMINE]) {
        break_up(assets, leader);
        return;
    }
    /* All are published before any request hears of one. */
    for (wisp_load *member = leader; member; member = member->group.next_member)
        WISP_STORE(t, member->result, wisp__load_publish(t, member));
    leader->next_found = NULL;
    wisp__group_dissolve(leader);
    for (wisp_load *member = leader; member; member = member->next_found)
        end(t, assets, member, member->outcome.error ? NULL : member->result);
}

static void examine(wisp_thread *t, wisp__assets *assets, wisp_load *load)
{
    if (load->state & (WISP__LOAD_RUNNING | WISP__LOAD_ENDED))
        return;
    bool built = load->state == WISP__LOAD_BUILT;
    /* A first load that has been built and has no dependencies is published even if nobody waits
     * for it, because a later request can use it. */
    bool keep_unwanted = built && !load->reload && !load->last_need;
    /* The aliases in a cycle wait until it is ready, so that it is broken up once for them all. */
    bool is_in_cycle = load->group.joined || load->group.next_member;
    if (load->entry->alias && (load->outcome.error || !is_in_cycle))
        follow_alias(t, assets, load);
    else if (load->outcome.error || (!load->waiters && !keep_unwanted))
        end(t, assets, load, NULL);
    else if (built)
        make_due(assets, wisp__group_leader(load), WISP__DUTY_ADVANCE);
}

/* A failure spreads all the way before any group goes on, or a cycle would be put together again
 * after the loss of each member. */
static void examine_due(wisp_thread *t, wisp__assets *assets)
{
    for (wisp_load *load;;) {
        if ((load = take_due(assets, WISP__DUTY_EXAMINE)))
            examine(t, assets, load);
        else if (!(load = take_due(assets, WISP__DUTY_ADVANCE)))
            return;
        else if (load->state == WISP__LOAD_BUILT && wisp__group_advance(load))
            try_to_publish(t, assets, load);
    }
}

wisp_load *wisp__loads_next(const wisp__assets *assets)
{
    for (size_t queue = 0; queue < WISP__QUEUES; queue++)
        if (assets->first[queue])
            return assets->first[queue];
    return NULL;
}

void wisp__load_claim(wisp_thread *t, wisp__assets *assets, wisp_load *load)
{
    WISP__CHECK(wisp__holds_assets_lock(t) && load->state == WISP__LOAD_QUEUED);
    move(t, assets, load, WISP__LOAD_RUNNING, load->priority);
    load->runner = t->host;
    load->saw_cancel = false;
}

void wisp__load_finish(wisp_thread *t, wisp__assets *assets, wisp_load *load)
{
    WISP__CHECK(wisp__holds_assets_lock(t) && load->state == WISP__LOAD_RUNNING);
    WISP_STORE(t, load->mount, NULL);
    /* The loader gave up because nobody wanted the load, but a new waiter has come since. */
    if (load->outcome.error && load->saw_cancel && load->waiters) {
        start_again(t, assets, load);
    } else {
        move(t, assets, load, WISP__LOAD_BUILT, load->priority);
        wisp__group_begin(load);
        for (wisp__want *need = load->waiters ? load->needs : NULL; need && !load->outcome.error;
             need = need->next)
            wisp__want_submit(t, assets, need, load->priority, false);
        make_due(assets, load, WISP__DUTY_EXAMINE);
    }
    examine_due(t, assets);
}

void wisp__loads_lock(wisp_thread *t, wisp__assets *assets)
{
    wisp__assets_lock(t, assets);
    if (!assets->survivor)
        return;
    for (wisp_load *load = assets->first[WISP__RUNNING_LIST], *next; load; load = next) {
        next = load->next;
        if (load->runner != assets->survivor)
            start_again(t, assets, load);
    }
    assets->survivor = NULL;
    examine_due(t, assets);
}

void wisp__loads_unlock(wisp_thread *t, wisp__assets *assets)
{
    examine_due(t, assets);
    bool has_news = assets->has_news;
    size_t loads = assets->queued ? assets->queued + assets->running : 0;
    assets->has_news = false;
    wisp__assets_unlock(t, assets);
    if (has_news)
        wisp__wakeup_notify(&assets->changed);
    /* Without a pool, waiters run the loads and wisp_completions_drain fails them. */
    if (loads && wisp__pool_start(assets, loads) == 0 && has_news)
        wisp__wakeup_notify(&assets->work);
}
