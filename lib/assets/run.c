/* Running a loader, and what it may call. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "assets/load.h"
#include "base/testing.h"
#include "world/require.h"

static int call_loader(wisp_thread *t, wisp_load *load, bool on_pool)
{
    wisp_loader loader = load->mount->loader;
    const char *rest = load->entry->text + load->mount->length;
    load->relative_path = rest + (*rest == '/');
    /* A cancelled thread would leave its load running for ever. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (on_pool)
        wisp_leave(t);
    else
        wisp_blocking_begin(t);
    uint32_t depth = __atomic_load_n(&t->fast.depth, __ATOMIC_RELAXED);
    int error = loader.load(t, load, loader.arg);
    /* Only its scopes are held against a loader. */
    wisp__require_balance(t, depth, t->regions.count, "wisp_loader_fn", load->entry->text);
    if (on_pool)
        wisp_enter(t);
    else
        wisp_blocking_end(t);
    pthread_setcancelstate(cancel_state, NULL);
    return error;
}

static wisp__outcome build(wisp_thread *t, wisp_load *load, bool on_pool)
{
    if (!load->mount)
        return (wisp__outcome){ENOENT, "no loader is mounted for it", NULL, load->entry};
    char cause[WISP__LINE_BYTES] = "";
    load->cause = cause;
    int error = call_loader(t, load, on_pool);
    load->cause = NULL;
    if (error)
        return (wisp__outcome){error > 0 ? error : EIO, NULL,
                               *cause ? wisp_string_from(t, cause) : NULL, load->entry};
    if (!load->result)
        return (wisp__outcome){EINVAL, "the loader set no result", NULL, load->entry};
    if (!wisp__record_prepare(t, load->result))
        return (wisp__outcome){errno, NULL, NULL, load->entry};
    return (wisp__outcome){0};
}

void wisp__load_run(wisp_thread *t, wisp__assets *assets, wisp_load *load, bool on_pool)
{
    wisp__load_claim(t, assets, load);
    if (load->entry->alias) {
        wisp__load_finish(t, assets, load);
        return;
    }
    WISP_STORE(t, load->mount, wisp__mount_for(assets, load->entry->text));
    wisp__loads_unlock(t, assets);
    wisp__outcome outcome = build(t, load, on_pool);
    wisp__step("load.built");
    wisp__loads_lock(t, assets);
    wisp__outcome_set(t, &load->outcome, outcome);
    wisp__load_finish(t, assets, load);
}

const char *wisp_load_path(const wisp_load *load)
{
    return load->entry->text;
}

const char *wisp_load_relative_path(const wisp_load *load)
{
    return load->relative_path;
}

bool wisp_load_is_cancelled(wisp_load *load)
{
    bool abandoned = atomic_load(&load->abandoned);
    if (abandoned)
        load->saw_cancel = true;
    return abandoned || wisp__assets_are_closing(load->assets);
}

int wisp_load_fail(wisp_load *load, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(load->cause, WISP__LINE_BYTES, format, arguments);
    va_end(arguments);
    return error;
}

/* Records the failure of the call that has just failed. */
static int pass_on(wisp_load *load)
{
    return wisp_load_fail(load, errno, "%s", wisp_last_error());
}

int wisp_load_set_result(wisp_thread *t, wisp_load *load, void *obj)
{
    wisp__require_scope(t, __func__);
    if (!wisp_type_of(t, obj)) {
        wisp__fail(EINVAL, "the loader's result, %p, is not an object of this heap", obj);
        return pass_on(load);
    }
    WISP_STORE(t, load->result, obj);
    return 0;
}

static void keep(wisp_thread *t, wisp_load *load, wisp__keeper *holder)
{
    WISP_STORE(t, holder->next, load->kept);
    WISP_STORE(t, load->kept, holder);
}

static int check_part(wisp_thread *t, const wisp_load *load, const char *name, const void *obj)
{
    char path[WISP_PATH_MAX_BYTES + 2];
    (void)snprintf(path, sizeof path, "%s#%s", load->entry->text, name ? name : "");
    if (wisp_path_check(path))
        return errno;
    if (!wisp_type_of(t, obj))
        return wisp__fail(EINVAL, "the part \"%s\" is not an object of this heap", name);
    return 0;
}

static wisp__parts *parts_of(wisp_thread *t, wisp_load *load)
{
    if (!load->parts) {
        wisp_map *by_name = wisp_map_new(t, NULL);
        wisp__parts *parts = by_name ? WISP_NEW(t, wisp__parts) : NULL;
        if (!parts)
            return NULL;
        WISP_STORE(t, parts->by_name, by_name);
        WISP_STORE(t, load->parts, parts);
    }
    return load->parts;
}

int wisp_load_add_part(wisp_thread *t, wisp_load *load, const char *name, void *obj)
{
    wisp__require_scope(t, __func__);
    wisp__parts *parts = check_part(t, load, name, obj) ? NULL : parts_of(t, load);
    wisp__keeper *holder = parts ? WISP_NEW(t, wisp__keeper) : NULL;
    wisp__part *part = holder ? WISP_NEW(t, wisp__part) : NULL;
    if (!part)
        return pass_on(load);
    WISP_STORE(t, part->object, wisp_weak_of(t, obj));
    WISP_STORE(t, part->parts, parts);
    const wisp__part *winner = wisp_map_get_or_put(t, parts->by_name, wisp_key_text(name), part);
    if (winner && winner != part)
        wisp__fail(EEXIST, "two parts are called \"%s\"", name);
    if (winner != part)
        return pass_on(load);
    WISP_STORE(t, holder->object, obj);
    keep(t, load, holder);
    return 0;
}

int wisp_load_depend(wisp_thread *t, wisp_load *load, wisp_soft soft)
{
    wisp__require_scope(t, __func__);
    if (!soft.entry)
        return 0;
    wisp__want *want = wisp__check_soft(t, soft) ? NULL : wisp__want_new(t, soft.entry);
    if (!want)
        return pass_on(load);
    WISP_STORE(t, want->dependent, load);
    WISP_STORE(t, *(load->last_need ? &load->last_need->next : &load->needs), want);
    WISP_STORE(t, load->last_need, want);
    keep(t, load, want->holder);
    return 0;
}
