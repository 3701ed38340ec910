/* Asking for loads and reloads, and hearing when they end.
 *
 * However many ask, a path has one load at a time. A load fails with its loader's error, with that
 * of a dependency, with ENOENT if no loader is mounted or the asset has no such part, or with
 * ENOMEM. Calls work in or out of a scope, may park, and may wait briefly for another thread,
 * unless they say otherwise. */
#ifndef WISP_REQUEST_H
#define WISP_REQUEST_H

#include <wisp/config.h>
#include <wisp/soft.h>

WISP__BEGIN

/* The object at `soft`'s path, loaded first if need be, normally on this thread. Only the result
 * keeps it alive. Needs a scope; may park and block, as in a blocking region. Fails as the load
 * does, with EINVAL for a null `soft`, EPROTOTYPE if it is not of `type_or_null`, and in a loader
 * with EDEADLK if it needs that loader's own result, or ELOOP past WISP_MAX_LOAD_DEPTH. */
WISP__API void *wisp_soft_load(wisp_thread *t, wisp_soft soft, const wisp_type *type_or_null);

/* wisp_soft_load as a T *. */
#define WISP_SOFT_LOAD(t, T, soft) ((T *)wisp_soft_load((t), (soft), WISP_TYPEOF(T)))

/* Runs the loader again, after any load that has begun, and swaps its result in atomically. If it
 * fails, the old version stays. Otherwise as wisp_soft_load. */
WISP__API void *wisp_soft_reload(wisp_thread *t, wisp_soft soft);

/* A batch of loads on the heap's pool. Any thread may use it until wisp_request_release. */
typedef struct wisp_request wisp_request;

/* Ended requests, waiting for one event loop. Any thread may use it until it is freed. */
typedef struct wisp_completions wisp_completions;

/* A request leaves WISP_REQUEST_PENDING once, and never changes again. */
typedef enum wisp_request_state {
    WISP_REQUEST_PENDING,
    WISP_REQUEST_LOADED,
    WISP_REQUEST_FAILED, /* every path has ended, and at least one failed */
    WISP_REQUEST_CANCELLED
} wisp_request_state;

/* The pool takes the highest first, and equals in order. A load, with its dependencies, gets the
 * highest priority that it has been asked for with. */
typedef enum wisp_priority {
    WISP_PRIORITY_LOW = -1,
    WISP_PRIORITY_NORMAL,
    WISP_PRIORITY_HIGH,
    WISP_PRIORITY_URGENT
} wisp_priority;

/* Runs in wisp_completions_drain, in a scope, with no lock held, however the request ended. It may
 * call the API. `request` is valid for the whole call, even if it has been released. */
typedef void wisp_completion_fn(wisp_thread *t, wisp_request *request, void *owner, void *arg);

/* Start from WISP_REQUEST_OPTIONS_INIT. */
typedef struct wisp_request_options {
    size_t size; /* set by WISP_REQUEST_OPTIONS_INIT, so that later versions can add fields */
    wisp_priority priority;
    bool reload;                   /* as wisp_soft_reload, for each path */
    wisp_completion_fn *on_done;   /* optional; needs `completions` */
    wisp_completions *completions; /* where on_done waits */
    void *owner; /* optional, held weakly: once it is dead or killed, on_done is skipped */
    void *arg;
} wisp_request_options;

#define WISP_REQUEST_OPTIONS_INIT WISP__SIZED_INIT(wisp_request_options)

/* Asks for `count` paths. Until it is released, the request keeps alive its results, and whatever
 * replaces them at their paths. Needs a scope; may park and block as wisp_new. Fails with ENOMEM,
 * EAGAIN if the pool cannot start a thread, ECANCELED during wisp_heap_destroy, or EINVAL for a
 * null soft pointer or bad options. */
WISP__API wisp_request *wisp_request_load(wisp_thread *t, const wisp_soft *softs, size_t count,
                                          const wisp_request_options *options_or_null);

/* Gives up the handle, from any thread. A pending request goes on, and its on_done still runs.
 * NULL is ignored. Needs no scope, never parks or blocks, cannot fail. */
WISP__API void wisp_request_release(wisp_request *request);

/* Ends a pending request as cancelled, and says whether this call did. Loads that others want go
 * on. False for NULL. Cannot fail. */
WISP__API bool wisp_request_cancel(wisp_thread *t, wisp_request *request);

/* For wisp_request_wait. */
#define WISP_WAIT_FOREVER (-1)

/* Waits until the request has ended, in any state. May block. In a loader it runs the loads that it
 * waits for, and so can overrun. Fails with ETIMEDOUT, EINVAL for NULL, ECANCELED during
 * wisp_heap_destroy, and in a loader as wisp_soft_load. */
WISP__API int wisp_request_wait(wisp_thread *t, wisp_request *request, int timeout_ms);

/* Its state. Needs no scope, never parks or blocks, cannot fail. */
WISP__API wisp_request_state wisp_request_state_of(const wisp_request *request);

/* How many of a request's paths have ended. Dependencies are not counted. */
typedef struct wisp_progress {
    size_t done;
    size_t total;
} wisp_progress;

/* Its progress. Needs no scope, never parks or blocks, cannot fail. */
WISP__API wisp_progress wisp_request_progress(const wisp_request *request);

/* The object that path number `index` gave. Fails as its load did, with the cause in
 * wisp_last_error, or with EINPROGRESS, ECANCELED, ERANGE, EINVAL for a NULL request, or EPROTOTYPE
 * if it is not of `type_or_null`. */
WISP__API void *wisp_request_result(wisp_thread *t, wisp_request *request, size_t index,
                                    const wisp_type *type_or_null);

/* wisp_request_result as a T *. */
#define WISP_REQUEST_RESULT(t, T, request, index)                                                  \
    ((T *)wisp_request_result((t), (request), (index), WISP_TYPEOF(T)))

/* Makes a queue of completions. May block as wisp_new. Fails with ENOMEM, or as eventfd. */
WISP__API wisp_completions *wisp_completions_new(wisp_thread *t);

/* A descriptor that is readable when the queue wants draining. Only poll it: do not read or close
 * it. Needs no scope, never parks or blocks. -1 for NULL. */
WISP__API int wisp_completions_fd(const wisp_completions *completions);

/* Runs, in order, the completions that were waiting when it began, and returns how many ran. Blocks
 * only if one of them does. Zero for NULL. Cannot fail. */
WISP__API size_t wisp_completions_drain(wisp_thread *t, wisp_completions *completions);

/* Closes the descriptor, and drops the completions that wait now or come later. wisp_heap_destroy
 * frees the queues that are left. NULL is ignored. Cannot fail. */
WISP__API void wisp_completions_free(wisp_thread *t, wisp_completions *completions);

WISP__END

#endif
