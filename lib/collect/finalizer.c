#include "collect/finalizer.h"

#include "base/check.h"
#include "base/testing.h"
#include "heap/serial.h"
#include "reflect/hooks.h"
#include "world/require.h"
#include "world/timeline.h"

/* How long one page's finalizers run before the other pages get their turn. A page holds one type,
 * so slow finalizers do not keep the objects of other types waiting. */
#define TURN_NS WISP__MS

/* Not inlined, so that the pass's frame holds no stale pointer to the object. */
static __attribute__((noinline)) void finalize(wisp_thread *t, struct wisp__page *page,
                                               size_t granule)
{
    struct wisp__space *space = t->space;
    const wisp_type *type = page->pool->layout->type;
    void *obj = wisp__materialize(wisp__address_of(space, granule));
    wisp__finalizable_take(space, page, granule);
    wisp__step("finalizer.taken");
    if (wisp__serial_kill(space, granule))
        wisp__run_dispose(t, type, obj);
    wisp__run_finalize(t, type, obj);
    wisp__require_balance(t, 1, 0, "finalize", type->name);
}

/* Goes on where the page's last turn ended. Whether it came to the end of the page. */
static bool take_turn(struct wisp__finalizers *finalizers, wisp_thread *t, struct wisp__page *page)
{
    struct wisp__space *space = t->space;
    size_t first = wisp__page_index(space, page) * WISP__PAGE_GRANULES;
    size_t end = first + WISP__PAGE_GRANULES;
    size_t granule = first + page->finalizer_resumes_at;
    bool in_time = true;
    wisp_enter(t);
    uint64_t start = wisp__now();
    /* Once nothing on it is pending, a collection at the poll can free the page. */
    for (size_t count = 1; in_time && atomic_load(&page->pending_finalizers) != 0; count++) {
        granule = wisp__next_mark_with(space, granule, end, WISP__MARK_PENDING);
        if (granule == end)
            break;
        finalize(t, page, granule++);
        /* Only this thread writes it. Release pairs with the loads that count what is waiting. */
        atomic_store_explicit(&finalizers->run, atomic_load(&finalizers->run) + 1,
                              memory_order_release);
        wisp_poll(t);
        /* Reading the clock every time would cost as much as a quick finalizer. */
        in_time = (count & (count - 1)) != 0 || wisp__now() - start < TURN_NS;
    }
    wisp_leave(t);
    page->finalizer_resumes_at = (uint16_t)(in_time ? 0 : granule - first);
    return in_time;
}

/* The first lap finds the pages that the pass must see through. Later laps also serve what has been
 * queued since, but that does not keep the pass from ending. */
static void run_queue(struct wisp__finalizers *finalizers, wisp_thread *t)
{
    for (bool first_lap = true, unfinished = true; unfinished; first_lap = false) {
        unfinished = false;
        WISP__EACH_FINALIZABLE_PAGE (t->space, page) {
            if (atomic_load(&page->pending_finalizers) == 0)
                continue;
            if (first_lap) {
                page->finalizer_resumes_at = 0;
                page->holds_up_pass = true;
            }
            if (take_turn(finalizers, t, page))
                page->holds_up_pass = false;
            unfinished |= page->holds_up_pass;
        }
    }
}

static void finalizer_main(void *arg)
{
    struct wisp__finalizers *finalizers = arg;
    wisp_thread *t = NULL;
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&finalizers->worker.wakeup);
        uint64_t pass = atomic_load(&finalizers->passes_asked);
        if (wisp__worker_should_stop(&finalizers->worker))
            return;
        if (pass == atomic_load(&finalizers->passes_done)) {
            wisp__wakeup_wait(&finalizers->worker.wakeup, ticket, WISP__FOREVER);
            continue;
        }
        if (!t && !(t = wisp__attach_worker(finalizers->world, &finalizers->worker)))
            return;
        uint64_t start = wisp__span_begin(t->world->timeline);
        run_queue(finalizers, t);
        if (!atomic_load(&finalizers->pause_is_unswept) &&
            wisp__finalizers_waiting(finalizers) == 0)
            wisp__account_settle_external(finalizers->account);
        if (!atomic_load(&finalizers->closing) && wisp__chores_run(&finalizers->chores, t))
            atomic_fetch_add(&finalizers->useful_chore_passes, 1);
        wisp__span_end(t->world->timeline, "finalize", start);
        wisp__step("finalizer.pass_ending");
        atomic_store(&finalizers->passes_done, pass);
        wisp__wakeup_notify(&finalizers->pass_ended);
    }
}

void wisp__finalizers_init(struct wisp__finalizers *finalizers, struct wisp__world *world,
                           struct wisp__account *account)
{
    finalizers->world = world;
    finalizers->account = account;
    finalizers->worker = (struct wisp__worker){.name = "wisp-finalizer",
                                               .run = finalizer_main,
                                               .arg = finalizers,
                                               .provision_bytes = sizeof(wisp_thread)};
}

static uint64_t work_done(const struct wisp__finalizers *finalizers)
{
    return atomic_load(&finalizers->run) + atomic_load(&finalizers->useful_chore_passes);
}

void wisp__finalizers_note_pause(struct wisp__finalizers *finalizers)
{
    WISP__CHECK(wisp__is_stopped(finalizers->world->space));
    atomic_store(&finalizers->work_at_pause, work_done(finalizers));
    atomic_store(&finalizers->pause_is_unswept, true);
}

bool wisp__finalizers_may_free_more(const struct wisp__finalizers *finalizers)
{
    return wisp__finalizers_waiting(finalizers) != 0 ||
           work_done(finalizers) != atomic_load(&finalizers->work_at_pause);
}

static void ask_for_pass(struct wisp__finalizers *finalizers)
{
    atomic_store(&finalizers->pause_is_unswept, false);
    atomic_fetch_add(&finalizers->passes_asked, 1);
    wisp__worker_wake(&finalizers->worker);
}

void wisp__finalizers_queue_due(struct wisp__finalizers *finalizers, uint64_t bytes)
{
    uint64_t waiting = wisp__finalizers_waiting(finalizers);
    uint64_t added = wisp__finalizable_queue_due(finalizers->world->space, &finalizers->queued);
    uint64_t kept = waiting * atomic_load(&finalizers->bytes_each) + bytes;
    atomic_store(&finalizers->bytes_each, kept / wisp__max(waiting + added, 1));
    atomic_store(&finalizers->later_bytes,
                 waiting == 0 ? 0 : wisp__min(atomic_load(&finalizers->later_bytes) + bytes, kept));
    ask_for_pass(finalizers);
}

void wisp__finalizers_after_sweep(struct wisp__finalizers *finalizers, uint64_t doomed_bytes)
{
    if (doomed_bytes != 0) {
        wisp__finalizers_queue_due(finalizers, doomed_bytes);
        return;
    }
    /* A forked child may have inherited a queue, but not the thread. */
    if (wisp__finalizers_waiting(finalizers) != 0 || wisp__chores_exist(&finalizers->chores)) {
        ask_for_pass(finalizers);
        return;
    }
    atomic_store(&finalizers->pause_is_unswept, false);
    wisp__account_settle_external(finalizers->account);
}

/* What one collection found dead is no backlog, however large: it is not growing. */
uint64_t wisp__finalizers_backlog(const struct wisp__finalizers *finalizers)
{
    uint64_t later_bytes = atomic_load(&finalizers->later_bytes);
    uint64_t external_bytes = wisp__account_unsettled_external(finalizers->account);
    /* Usually so, and then the count that the finalizer thread keeps writing need not be read. */
    if (later_bytes + external_bytes == 0)
        return 0;
    uint64_t waiting = wisp__finalizers_waiting(finalizers);
    return waiting == 0 ? 0
                        : wisp__min(waiting * atomic_load(&finalizers->bytes_each), later_bytes) +
                              external_bytes;
}

void wisp__finalizers_after_fork(struct wisp__finalizers *finalizers)
{
    wisp__worker_after_fork(&finalizers->worker);
    if (wisp__worker_is_caller(&finalizers->worker) || wisp__finalizers_waiting(finalizers) == 0)
        return;
    atomic_store(&finalizers->run, atomic_load(&finalizers->queued) -
                                       wisp__finalizable_recount(finalizers->world->space));
    /* No thread works on the backlog yet, so waiting for it would be in vain. */
    atomic_store(&finalizers->later_bytes, 0);
    wisp__account_settle_external(finalizers->account);
}

int wisp__finalizers_start_if_needed(struct wisp__finalizers *finalizers)
{
    if (!wisp__finalizable_page_from(finalizers->world->space, 0))
        return 0;
    int error = wisp__worker_start(&finalizers->worker);
    return error ? wisp__fail(error, "cannot restart the finalizer thread") : 0;
}

bool wisp__finalizers_await(struct wisp__finalizers *finalizers, uint64_t pass, uint64_t deadline)
{
    if (wisp__worker_is_caller(&finalizers->worker))
        return true;
    pass = wisp__min(pass, atomic_load(&finalizers->passes_asked));
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&finalizers->pass_ended);
        uint64_t now = wisp__now();
        if (atomic_load(&finalizers->passes_done) >= pass ||
            wisp__worker_start(&finalizers->worker) != 0)
            return true;
        if (now >= deadline)
            return false;
        wisp__wakeup_wait(&finalizers->pass_ended, ticket, wisp__min(deadline - now, WISP__SECOND));
    }
}
