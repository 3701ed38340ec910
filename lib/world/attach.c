/* Attachments: each is on its thread's list and, until it is evicted, on its world's.
 *
 * wisp_heap_destroy can meet a thread that is exiting. A CAS on `state` decides which of the two
 * takes the attachment out of the world; only its own thread ever frees it. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/list.h"
#include "base/offheap.h"
#include "base/own_thread.h"
#include "base/testing.h"
#include "world/suspend.h"
#include "world/world.h"

static _Thread_local struct wisp__host this_host;
static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static int exit_key_error;

struct wisp__host *wisp__this_host(void)
{
    return &this_host;
}

void wisp__world_init(struct wisp__world *world, wisp_heap *heap, struct wisp__space *space,
                      const struct wisp__log *log)
{
    world->heap = heap;
    world->space = space;
    world->log = log;
    atomic_init(&world->fences_at_enter, !wisp__membarrier_register());
    pthread_mutex_init(&world->lock, NULL);
    wisp__stack_init(&world->roots.with_room);
    pthread_mutex_init(&world->sources.lock, NULL);
}

/* Stray bits can lead a concurrent marker to a reserved slot. Its plain store could then undo a
 * revocation, and make an object of the slot. So during a mark, that is left to the next pause.
 * The next thread to attach takes those cursors over, so the pile cannot outgrow the threads. */
static void give_up_cursors(wisp_thread *t)
{
    t->world->uncounted_bytes += t->cursors.uncounted_bytes;
    t->world->floating_bytes += t->cursors.floating_bytes;
    if (t->cursors.first_active != 0 && wisp__is_tracing(t->space))
        wisp__cursors_pile(&t->world->left_cursors, &t->cursors);
    else
        wisp__cursors_revoke(t->space, &t->cursors);
}

/* With the world's lock held. */
static void take_out_of_world(wisp_thread *t)
{
    give_up_cursors(t);
    wisp__grey_hand_in(&t->world->greys, &t->grey);
    WISP__LIST_REMOVE(t);
    if (!t->internal)
        atomic_fetch_sub(&t->world->user_threads, 1);
}

static void free_attachment(wisp_thread *t)
{
    wisp__free(t->cursors.by_pool_number);
    wisp__free(t->regions.items);
    wisp__free(t->saved_words.items);
    wisp__free(t);
}

static void leave_world(void *arg)
{
    wisp_thread *t = arg;
    struct wisp__world *world = t->world;
    pthread_mutex_lock(&world->lock);
    wisp__root_cursor_return(&world->roots, &t->root_cursor);
    take_out_of_world(t);
    pthread_mutex_unlock(&world->lock);
}

void wisp__detach(wisp_thread *t)
{
    int state = WISP__ATTACHED;
    if (atomic_compare_exchange_strong(&t->state, &state, WISP__CLAIMED))
        wisp__run_suspended(t->host, leave_world, t);
    wisp__step("attach.left");
    while (atomic_load(&t->state) == WISP__EVICTING)
        sched_yield();
    wisp_thread **link = &t->host->attachments;
    while (*link != t)
        link = &(*link)->next_on_host;
    *link = t->next_on_host;
    free_attachment(t);
}

/* Makes it like a handle of wisp_current that has nothing open. The lock keeps a pause out. */
static void close_everything(wisp_thread *t)
{
    int state = WISP__ATTACHED;
    if (!atomic_compare_exchange_strong(&t->state, &state, WISP__CLAIMED))
        return;
    pthread_mutex_lock(&t->world->lock);
    t->regions.count = t->saved_words.count = 0;
    t->resume_depth = t->unsaved_level = 0;
    t->parked_stack_low = NULL;
    t->outlasts_detach = true;
    atomic_store(&t->attach_count, 0);
    __atomic_store_n(&t->fast.stack_span, 0, __ATOMIC_SEQ_CST);
    pthread_mutex_unlock(&t->world->lock);
    atomic_store(&t->state, WISP__ATTACHED);
}

/* The program's own key destructors may run after this one, and use their handles. So the first
 * call only closes what is open, and asks for a second, which comes after all of theirs. */
static void detach_at_exit(void *arg)
{
    struct wisp__host *host = arg;
    /* Release pairs with the collector's acquire, as in wisp_leave. */
    for (wisp_thread *t = host->attachments; t; t = t->next_on_host)
        __atomic_store_n(&t->fast.depth, 0, __ATOMIC_RELEASE);
    host->region_level = 0;
    host->stack_low = host->own_stack_low;
    host->stack_high = host->own_stack_high;
    bool is_first_call = !host->is_exiting;
    host->is_exiting = true;
    if (is_first_call && pthread_setspecific(exit_key, host) == 0) {
        for (wisp_thread *t = host->attachments; t; t = t->next_on_host)
            close_everything(t);
        return;
    }
    while (host->attachments)
        wisp__detach(host->attachments);
}

bool wisp__is_attached_here(const wisp_thread *t)
{
    const wisp_thread *each = this_host.attachments;
    while (each && each != t)
        each = each->next_on_host;
    return each != NULL;
}

static void create_exit_key(void)
{
    exit_key_error = pthread_key_create(&exit_key, detach_at_exit);
}

static int prepare_host(struct wisp__host *host)
{
    wisp__note_program_thread();
    pthread_once(&exit_key_once, create_exit_key);
    int error = exit_key_error ? exit_key_error : pthread_setspecific(exit_key, host);
    if (error || host->own_stack_high)
        return error;
    char *low;
    size_t size;
    error = wisp__find_own_stack(&low, &size);
    if (error)
        return error;
    host->stack_low = host->own_stack_low = low;
    host->stack_high = host->own_stack_high = low + size;
    return 0;
}

static void join_world(void *arg)
{
    wisp_thread *t = arg;
    struct wisp__world *world = t->world;
    pthread_mutex_lock(&world->lock);
    WISP__LIST_PUSH(world->threads, t);
    t->fast.stop_is_postponed = world->failed_stops != 0;
    t->fast.barrier = wisp__needs_barrier(world->space);
    if (!t->internal) {
        atomic_fetch_add(&world->user_threads, 1);
        t->cursors = wisp__cursors_unpile(&world->left_cursors);
        t->cursors.uncounted_bytes = world->uncounted_bytes;
        world->uncounted_bytes = 0;
    }
    pthread_mutex_unlock(&world->lock);
}

static void attach_in(wisp_thread *t, struct wisp__world *world, const char *name, bool internal)
{
    struct wisp__host *host = &this_host;
    t->space = world->space;
    t->world = world;
    t->heap = world->heap;
    t->host = host;
    t->internal = internal;
    atomic_init(&t->system_id, wisp__thread_id());
    t->fast.base = t->space->base;
    t->fast.serials = (const uint32_t *)t->space->serials;
    t->fast.page_types = t->space->page_types;
    t->fast.marks = (const uint8_t *)t->space->marks;
    if (name)
        (void)snprintf(t->name, sizeof t->name, "%s", name);
    else
        prctl(PR_GET_NAME, t->name);
    wisp__run_suspended(host, join_world, t);
    t->next_on_host = host->attachments;
    host->attachments = t;
}

static wisp_thread *attach_new(struct wisp__world *world, const char *name)
{
    int error = prepare_host(&this_host);
    wisp_thread *t = error ? NULL : wisp__calloc_aligned(_Alignof(wisp_thread), sizeof *t);
    if (t)
        attach_in(t, world, name, false);
    else
        wisp__fail(error ? error : ENOMEM, "cannot attach: %s",
                   error ? "the thread's stack or exit handler cannot be set up" : "no memory");
    return t;
}

wisp_thread *wisp__attach_worker(struct wisp__world *world, struct wisp__worker *worker)
{
    for (; !wisp__worker_should_stop(worker); wisp__sleep(10 * WISP__MS)) {
        if (prepare_host(&this_host) != 0)
            continue;
        wisp_thread *t = worker->provision;
        attach_in(t, world, worker->name, true);
        worker->provision = NULL;
        t->outlasts_detach = true;
        return t;
    }
    return NULL;
}

wisp_thread *wisp__attach(struct wisp__world *world, const char *name)
{
    for (wisp_thread *t = this_host.attachments, *next; t; t = next) {
        next = t->next_on_host;
        if (atomic_load(&t->state) != WISP__ATTACHED)
            wisp__detach(t);
        else if (t->world == world)
            return t;
    }
    return attach_new(world, name);
}

/* False while some thread has claimed its attachment. */
static bool evict_all(struct wisp__world *world)
{
    pthread_mutex_lock(&world->lock);
    for (wisp_thread *t = world->threads, *next; t; t = next) {
        next = t->next;
        int state = WISP__ATTACHED;
        if (!atomic_compare_exchange_strong(&t->state, &state, WISP__EVICTING))
            continue;
        wisp__step("attach.evicting");
        take_out_of_world(t);
        atomic_store(&t->state, WISP__EVICTED);
    }
    bool empty = !world->threads;
    pthread_mutex_unlock(&world->lock);
    return empty;
}

void wisp__world_destroy(struct wisp__world *world)
{
    while (!evict_all(world))
        sched_yield();
    for (wisp_thread *t = this_host.attachments, *next; t; t = next) {
        next = t->next_on_host;
        if (t->world == world)
            wisp__detach(t);
    }
    wisp__cursors_revoke_pile(world->space, &world->left_cursors);
    wisp__greys_free(atomic_load(&world->greys));
    wisp__roots_destroy(&world->roots);
    wisp__sources_destroy(&world->sources);
    pthread_mutex_destroy(&world->lock);
}

void wisp__world_after_fork(struct wisp__world *world)
{
    for (wisp_thread *t = world->threads, *next; t; t = next) {
        next = t->next;
        if (t->host != &this_host) {
            /* They may be half changed, so no thread can take them over. No marker runs yet. */
            wisp__cursors_revoke(world->space, &t->cursors);
            take_out_of_world(t);
            free_attachment(t);
        } else {
            t->fast.stop_is_postponed = false;
            atomic_store(&t->system_id, wisp__thread_id());
        }
    }
    atomic_store(&world->parked, 0);
    world->failed_stops = 0;
}
