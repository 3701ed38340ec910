/* Requests. A synchronous load is a request with one path and no root. */
#include <errno.h>

#include "assets/load.h"
#include "base/sized.h"

WISP_TYPE(wisp_request,
          WISP_FIELDS(WISP_REF(wisp_request, completions, wisp_completions),
                      WISP_REF(wisp_request, next_completed, wisp_request),
                      WISP_REF(wisp_request, open, wisp__want), WISP_RAW(wisp_request, arg),
                      WISP_FLEX_REFS(wisp_request, wants, wisp__want)),
          .guarded = true);

static wisp_request *new_request(wisp_thread *t, const wisp_soft *softs, size_t count)
{
    wisp_request *request = WISP_NEW_FLEX(t, wisp_request, count);
    if (!request)
        return NULL;
    request->count = count;
    for (size_t i = 0; i < count; i++) {
        wisp_soft soft = WISP_LOAD(softs[i]);
        wisp__want *want = wisp__check_soft(t, soft) ? NULL : wisp__want_new(t, soft.entry);
        if (!want)
            return NULL;
        WISP_STORE(t, want->request, request);
        WISP_STORE(t, request->wants[i], want);
        WISP_STORE(t, *(i ? &request->wants[i - 1]->next : &request->open), want);
    }
    return request;
}

static void end(wisp_thread *t, wisp__assets *assets, wisp_request *request,
                wisp_request_state state)
{
    WISP__CHECK(wisp_request_state_of(request) == WISP_REQUEST_PENDING);
    atomic_store(&request->state, (int)state);
    assets->has_news = true;
    if (request->on_done)
        wisp__completions_post(t, request);
}

void wisp__request_note_settled(wisp_thread *t, wisp__assets *assets, const wisp__want *want)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    wisp_request *request = want->request;
    if (want->outcome.error)
        request->has_failed = true;
    if (atomic_fetch_add(&request->done, 1) + 1 == request->count)
        end(t, assets, request, request->has_failed ? WISP_REQUEST_FAILED : WISP_REQUEST_LOADED);
}

static bool cancel(wisp_thread *t, wisp__assets *assets, wisp_request *request)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    if (wisp_request_state_of(request) != WISP_REQUEST_PENDING)
        return false;
    for (wisp__want *want = request->open; want; want = want->next)
        wisp__want_withdraw(t, assets, want);
    end(t, assets, request, WISP_REQUEST_CANCELLED);
    return true;
}

/* Of a want that is settled, and so no longer changes. */
static void *result_of(wisp_thread *t, const wisp__want *want, const wisp_type *type_or_null)
{
    const wisp__outcome *outcome = &want->outcome;
    const char *path = want->entry->text;
    if (!outcome->error)
        return wisp__expect_type(t, path, want->result, type_or_null);
    const char *cause = outcome->message ? wisp_string_data(outcome->message) : outcome->reason;
    if (!cause)
        cause = wisp__error_text(outcome->error);
    const wisp_path_entry *culprit = outcome->culprit;
    if (!culprit || culprit == want->entry || culprit == want->entry->asset)
        wisp__fail(outcome->error, "cannot load %.200s: %s", path, cause);
    else
        wisp__fail(outcome->error, "cannot load %.100s: %.100s: %s", path, culprit->text, cause);
    return NULL;
}

static void *load_now(wisp_thread *t, wisp_soft soft, const wisp_type *type_or_null, bool reload)
{
    if (wisp__check_soft(t, soft))
        return NULL;
    void *obj = reload ? NULL : wisp_soft_get(t, soft, NULL);
    if (obj)
        return wisp__expect_type(t, soft.entry->text, obj, type_or_null);
    wisp_request *request = new_request(t, &soft, 1);
    if (!request)
        return NULL;
    wisp__assets *assets = wisp__assets_if_any(t);
    wisp__loads_lock(t, assets);
    wisp__want_submit(t, assets, request->wants[0], WISP_PRIORITY_URGENT, reload);
    int error = wisp__request_await(t, assets, request, WISP__FOREVER, true);
    cancel(t, assets, request);
    wisp__loads_unlock(t, assets);
    if (!error)
        return result_of(t, request->wants[0], type_or_null);
    errno = error;
    return NULL;
}

void *wisp_soft_load(wisp_thread *t, wisp_soft soft, const wisp_type *type_or_null)
{
    wisp__require_scope(t, __func__);
    return load_now(t, soft, type_or_null, false);
}

void *wisp_soft_reload(wisp_thread *t, wisp_soft soft)
{
    wisp__require_scope(t, __func__);
    return load_now(t, soft, NULL, true);
}

static int read_options(wisp_thread *t, wisp_request_options *options,
                        const wisp_request_options *given_or_null)
{
    static const struct wisp__sized_struct sized =
        WISP__SIZED_STRUCT(wisp_request_options, WISP_REQUEST_OPTIONS_INIT);
    *options = (wisp_request_options)WISP_REQUEST_OPTIONS_INIT;
    if (given_or_null && wisp__sized_read(&sized, options, given_or_null))
        return EINVAL;
    if (options->priority < WISP_PRIORITY_LOW || options->priority > WISP_PRIORITY_URGENT)
        return wisp__fail(EINVAL, "%d is not a wisp_priority", options->priority);
    if (options->on_done && !wisp_is_a(t, options->completions, WISP_TYPEOF(wisp_completions)))
        return wisp__fail(EINVAL, "a request with on_done needs completions of this heap");
    if (options->owner && !wisp_type_of(t, options->owner))
        return wisp__fail(EINVAL, "the request's owner is not an object of this heap");
    return 0;
}

static int start_pool(wisp__assets *assets)
{
    int error = wisp__pool_start(assets, 1);
    if (error == ECANCELED)
        return wisp__fail(error, "the heap is being destroyed");
    return error ? wisp__fail(EAGAIN, "cannot start a loader thread") : 0;
}

wisp_request *wisp_request_load(wisp_thread *t, const wisp_soft *softs, size_t count,
                                const wisp_request_options *options_or_null)
{
    wisp__require_scope(t, __func__);
    wisp_request_options options;
    if (read_options(t, &options, options_or_null) ||
        (count && !softs && wisp__fail(EINVAL, "wisp_request_load: the soft pointers are NULL")))
        return NULL;
    wisp__assets *assets = wisp__assets_of(t);
    wisp_request *request = assets ? new_request(t, softs, count) : NULL;
    wisp_root *root = request && start_pool(assets) == 0 ? wisp_root_new(t, request) : NULL;
    if (!root)
        return NULL;
    wisp_root_set_name(root, "load request");
    atomic_store(&request->root, root);
    if (options.on_done)
        WISP_STORE(t, request->completions, options.completions);
    request->on_done = options.on_done;
    request->arg = options.arg;
    request->has_owner = options.owner != NULL;
    WISP_STORE(t, request->owner, wisp_weak_of(t, options.owner));

    wisp__loads_lock(t, assets);
    for (size_t i = 0; i < count; i++)
        wisp__want_submit(t, assets, request->wants[i], options.priority, options.reload);
    if (count == 0)
        end(t, assets, request, WISP_REQUEST_LOADED);
    wisp__loads_unlock(t, assets);
    return request;
}

void wisp_request_release(wisp_request *request)
{
    if (request)
        wisp_root_free(atomic_exchange(&request->root, NULL));
}

bool wisp_request_cancel(wisp_thread *t, wisp_request *request)
{
    wisp__refuse_in_hook(__func__);
    if (!request)
        return false;
    bool borrowed = wisp__scope_borrow(t);
    wisp__assets *assets = wisp__assets_for(t, request, __func__);
    wisp__loads_lock(t, assets);
    bool cancelled = cancel(t, assets, request);
    wisp__loads_unlock(t, assets);
    wisp__scope_return(t, borrowed);
    return cancelled;
}

wisp_request_state wisp_request_state_of(const wisp_request *request)
{
    return request ? (wisp_request_state)atomic_load(&request->state) : WISP_REQUEST_FAILED;
}

wisp_progress wisp_request_progress(const wisp_request *request)
{
    return request ? (wisp_progress){atomic_load(&request->done), request->count}
                   : (wisp_progress){0, 0};
}

void *wisp_request_result(wisp_thread *t, wisp_request *request, size_t index,
                          const wisp_type *type_or_null)
{
    wisp__refuse_in_hook(__func__);
    if (!request || index >= request->count) {
        wisp__fail(request ? ERANGE : EINVAL, "the request %s",
                   request ? "has fewer paths than that" : "is NULL");
        return NULL;
    }
    bool borrowed = wisp__scope_borrow(t);
    wisp__assets *assets = wisp__assets_for(t, request, __func__);
    const wisp__want *want = request->wants[index];
    wisp__loads_lock(t, assets);
    bool is_open = want->load != NULL;
    wisp__loads_unlock(t, assets);
    if (is_open)
        wisp__fail(EINPROGRESS, "%s is still loading", want->entry->text);
    void *result = is_open ? NULL : result_of(t, want, type_or_null);
    wisp__scope_return(t, borrowed);
    return result;
}
