/* Queues of ended requests. Under the assets lock, a queue's eventfd is raised when it gets its
 * first request, and cleared or raised afresh at the end of each drain. */
#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "assets/load.h"
#include "base/testing.h"

struct wisp_completions {
    int fd; /* never changes, unless a child cannot have one */
    bool is_freed;
    size_t count;
    WISP_GUARDED(wisp_request *) first;
    WISP_GUARDED(wisp_request *) last;
    WISP_GUARDED(wisp_completions *) next; /* of this heap */
};

WISP_TYPE(wisp_completions,
          WISP_FIELDS(WISP_REF(wisp_completions, first, wisp_request),
                      WISP_REF(wisp_completions, last, wisp_request),
                      WISP_REF(wisp_completions, next, wisp_completions)),
          .guarded = true);

/* Raw system calls, which are no cancellation points. A failure means that the descriptor
 * is already in the wanted state. */
static void use_descriptor(long call, int fd)
{
    int saved = errno;
    uint64_t value = 1;
    (void)syscall(call, fd, &value, sizeof value);
    errno = saved;
}

static int open_descriptor(void)
{
    if (!wisp__injected_failure("eventfd"))
        return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    errno = EMFILE;
    return -1;
}

static wisp_completions *new_queue(wisp_thread *t)
{
    wisp__assets *assets = wisp__assets_of(t);
    wisp_completions *queue = assets ? WISP_NEW(t, wisp_completions) : NULL;
    if (!queue)
        return NULL;
    /* Under the lock, so that a fork never copies a descriptor that is not listed. */
    wisp__assets_lock(t, assets);
    queue->fd = open_descriptor();
    int error = queue->fd < 0 ? errno : 0;
    if (!error) {
        WISP_STORE(t, queue->next, assets->completions);
        WISP_STORE(t, assets->completions, queue);
    }
    wisp__assets_unlock(t, assets);
    if (error)
        wisp__fail(error, "cannot open an eventfd for completions");
    return error ? NULL : queue;
}

wisp_completions *wisp_completions_new(wisp_thread *t)
{
    wisp__refuse_in_hook(__func__);
    bool borrowed = wisp__scope_borrow(t);
    wisp_completions *queue = new_queue(t);
    wisp__scope_return(t, borrowed);
    return queue;
}

int wisp_completions_fd(const wisp_completions *completions)
{
    return completions ? completions->fd : -1;
}

void wisp__completions_post(wisp_thread *t, wisp_request *request)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    wisp_completions *queue = request->completions;
    if (queue->is_freed)
        return;
    WISP_STORE(t, *(queue->last ? &queue->last->next_completed : &queue->first), request);
    WISP_STORE(t, queue->last, request);
    if (queue->count++ == 0)
        use_descriptor(SYS_write, queue->fd);
}

static wisp_request *take(wisp_thread *t, wisp_completions *queue)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    wisp_request *request = queue->first;
    if (request) {
        WISP_STORE(t, queue->first, WISP_EXCHANGE(t, request->next_completed, NULL));
        if (--queue->count == 0)
            WISP_STORE(t, queue->last, NULL);
    }
    return request;
}

/* For a child that cannot restart the pool: an event loop would otherwise wait for ever. */
static void fail_queued_loads(wisp_thread *t, wisp__assets *assets)
{
    for (wisp_load *load; (load = wisp__loads_next(assets));) {
        wisp__load_claim(t, assets, load);
        wisp__outcome outcome = {EAGAIN, "cannot start a loader thread", NULL, load->entry};
        wisp__outcome_set(t, &load->outcome, outcome);
        wisp__load_finish(t, assets, load);
    }
}

static bool complete(wisp_thread *t, wisp_request *request)
{
    void *owner = wisp_weak_get(t, request->owner);
    if (request->has_owner && !owner)
        return false;
    request->on_done(t, request, owner, request->arg);
    WISP_KEEP(request);
    WISP_KEEP(owner);
    return true;
}

size_t wisp_completions_drain(wisp_thread *t, wisp_completions *completions)
{
    wisp__refuse_in_hook(__func__);
    if (!completions)
        return 0;
    bool borrowed = wisp__scope_borrow(t);
    wisp__assets *assets = wisp__assets_for(t, completions, __func__);
    bool has_no_pool = wisp__pool_start(assets, 1) != 0;
    wisp__loads_lock(t, assets);
    if (has_no_pool)
        fail_queued_loads(t, assets);
    size_t ran = 0;
    wisp_request *request;
    for (size_t left = completions->count; left && (request = take(t, completions)); left--) {
        wisp__loads_unlock(t, assets);
        ran += complete(t, request);
        wisp_poll(t);
        wisp__loads_lock(t, assets);
    }
    /* Raising it again gives an edge-triggered loop a new edge. */
    if (!completions->is_freed)
        use_descriptor(completions->count ? SYS_write : SYS_read, completions->fd);
    wisp__loads_unlock(t, assets);
    wisp__scope_return(t, borrowed);
    return ran;
}

void wisp_completions_free(wisp_thread *t, wisp_completions *completions)
{
    wisp__refuse_in_hook(__func__);
    if (!completions)
        return;
    bool borrowed = wisp__scope_borrow(t);
    wisp__assets *assets = wisp__assets_for(t, completions, __func__);
    wisp__assets_lock(t, assets);
    if (!completions->is_freed) {
        wisp_completions *const *link = &assets->completions;
        while (*link != completions)
            link = &(*link)->next;
        WISP_STORE(t, *link, WISP_EXCHANGE(t, completions->next, NULL));
        completions->is_freed = true;
        while (take(t, completions))
            continue;
        use_descriptor(SYS_close, completions->fd);
    }
    wisp__assets_unlock(t, assets);
    wisp__scope_return(t, borrowed);
}

/* The two processes would share one counter, so the child gets its own under the same number.
 * Closing first leaves room at the limit on descriptors. */
static void renew_descriptor(wisp_completions *queue)
{
    close(queue->fd);
    int fresh = open_descriptor();
    if (fresh < 0 || (fresh != queue->fd && dup3(fresh, queue->fd, O_CLOEXEC) < 0))
        queue->fd = fresh;
    else if (fresh != queue->fd)
        close(fresh);
}

void wisp__completions_after_fork(const wisp__assets *assets)
{
    int saved = errno;
    for (wisp_completions *queue = assets->completions; queue; queue = queue->next) {
        renew_descriptor(queue);
        /* With loads pending, the drain that this brings on restarts the pool. */
        if (queue->count || assets->queued || assets->running)
            use_descriptor(SYS_write, queue->fd);
    }
    errno = saved;
}

void wisp__completions_close_all(const wisp__assets *assets)
{
    for (const wisp_completions *queue = assets->completions; queue; queue = queue->next)
        use_descriptor(SYS_close, queue->fd);
}
