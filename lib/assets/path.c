/* Changing what paths lead to. entry.h has the invariants. */
#include <errno.h>

#include "assets/assets.h"
#include "base/testing.h"

wisp__record *wisp__record_prepare(wisp_thread *t, void *obj)
{
    wisp__record *record = wisp__record_of(t, obj);
    if (record)
        return record;
    record = WISP_NEW(t, wisp__record);
    return record ? wisp_ephemeron_map_get_or_put(t, wisp__assets_if_any(t)->records, obj, record)
                  : NULL;
}

static void *target_of(wisp_thread *t, const wisp_path_entry *entry)
{
    return wisp_weak_get(t, WISP_LOAD(entry->target));
}

static const wisp_path_entry *entry_of(wisp_thread *t, const void *obj)
{
    const wisp__record *record = wisp__record_of(t, obj);
    if (!record)
        return NULL;
    for (;;) {
        const wisp_path_entry *entry = WISP_LOAD(record->entry);
        if (!entry || target_of(t, entry) == obj)
            return entry;
        if (WISP_LOAD(record->entry) == entry)
            return NULL;
    }
}

const char *wisp_path_of(wisp_thread *t, const void *obj)
{
    wisp__require_scope(t, __func__);
    const wisp_path_entry *entry = entry_of(t, obj);
    return entry ? entry->text : NULL;
}

int wisp__path_check_claim(wisp_thread *t, const wisp_path_entry *entry, void *obj)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    const wisp_path_entry *other = entry_of(t, obj);
    if (other && other != entry)
        return wisp__fail(EBUSY, "the object for %s has the path %s", entry->text, other->text);
    if (!wisp_weak_of(t, obj).bits)
        return wisp__fail(EINVAL, "the object for %s has been killed", entry->text);
    return 0;
}

void wisp__path_set(wisp_thread *t, wisp_path_entry *entry, void *obj)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    WISP_STORE(t, entry->target, wisp_weak_of(t, obj));
    wisp__step("path.target_set");
    if (obj)
        WISP_STORE(t, wisp__record_of(t, obj)->entry, entry);
    wisp__pin *pin = wisp_weak_get(t, entry->pin);
    if (pin)
        WISP_STORE(t, pin->object, obj);
}

static int check_whole(const char *call, const char *path)
{
    int error = wisp_path_check(path);
    if (!error && strchr(path, '#'))
        return wisp__fail(EINVAL, "%s: %s is a sub-object, which only its loader sets", call, path);
    return error;
}

static int check_flags(const char *call, unsigned flags, unsigned allowed)
{
    return flags & ~allowed ? wisp__fail(EINVAL, "%s: bad flags %#x", call, flags) : 0;
}

/* On EEXIST, *holder is what has the path. */
static int publish(wisp_thread *t, const char *path, void *obj, bool replace, void **holder)
{
    if (!wisp_type_of(t, obj))
        return wisp__fail(EINVAL, "cannot publish %s: %p is not an object of this heap", path, obj);
    wisp_path_entry *entry = wisp__entry_intern(t, path);
    if (!entry || !wisp__record_prepare(t, obj))
        return errno;
    wisp__assets *assets = wisp__assets_if_any(t);
    wisp__assets_lock(t, assets);
    entry = wisp__entry_follow(entry);
    *holder = target_of(t, entry);
    int error = *holder && !replace ? wisp__fail(EEXIST, "the path %s is taken", entry->text)
                                    : wisp__path_check_claim(t, entry, obj);
    if (!error)
        wisp__path_set(t, entry, obj);
    wisp__assets_unlock(t, assets);
    return error;
}

int wisp_path_publish(wisp_thread *t, const char *path, void *obj, unsigned flags)
{
    wisp__require_scope(t, __func__);
    if (check_whole(__func__, path) || check_flags(__func__, flags, WISP_PATH_REPLACE))
        return errno;
    void *holder;
    return publish(t, path, obj, flags & WISP_PATH_REPLACE, &holder);
}

void *wisp_path_find_or_create(wisp_thread *t, const char *path, const wisp_type *type,
                               wisp_create_fn *create_or_null, void *arg)
{
    wisp__require_scope(t, __func__);
    if (check_whole(__func__, path) || wisp_type_check(type))
        return NULL;
    void *holder = wisp_path_find(t, path, NULL);
    if (holder)
        return wisp__expect_type(t, path, holder, type);
    void *obj = create_or_null ? create_or_null(t, arg) : wisp_new(t, type, 0);
    if (!obj || (wisp_type_of(t, obj) && !wisp__expect_type(t, path, obj, type)))
        return NULL;
    int error = publish(t, path, obj, false, &holder);
    if (error)
        return error == EEXIST ? wisp__expect_type(t, path, holder, type) : NULL;
    return obj;
}

static int nothing_at(const char *path)
{
    return wisp__fail(ENOENT, "nothing is at the path %s", path);
}

void *wisp_path_withdraw(wisp_thread *t, const char *path)
{
    wisp__require_scope(t, __func__);
    if (check_whole(__func__, path))
        return NULL;
    wisp_path_entry *entry = wisp__entry_find(t, path, strlen(path));
    void *obj = NULL;
    if (entry) {
        wisp__assets *assets = wisp__assets_if_any(t);
        wisp__assets_lock(t, assets);
        entry = wisp__entry_follow(entry);
        obj = target_of(t, entry);
        wisp__path_set(t, entry, NULL);
        wisp__assets_unlock(t, assets);
    }
    if (!obj)
        nothing_at(path);
    return obj;
}

static void redirect(wisp_thread *t, wisp__assets *assets, wisp_path_entry *from,
                     wisp_path_entry *to)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    if (!from->alias) {
        WISP_STORE(t, from->next_alias, assets->aliases);
        if (assets->aliases)
            WISP_STORE(t, assets->aliases->previous_alias, from);
        WISP_STORE(t, assets->aliases, from);
    }
    WISP_STORE(t, from->alias, to);
    WISP_STORE(t, from->target, (wisp_weak){WISP__REDIRECTED});
}

/* Takes the entry off the list of aliases. The caller has already replaced its target. */
static void forget_alias(wisp_thread *t, wisp__assets *assets, wisp_path_entry *entry)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    wisp_path_entry *previous = entry->previous_alias;
    WISP_STORE(t, *(previous ? &previous->next_alias : &assets->aliases), entry->next_alias);
    if (entry->next_alias)
        WISP_STORE(t, entry->next_alias->previous_alias, previous);
    WISP_STORE(t, entry->previous_alias, NULL);
    WISP_STORE(t, entry->next_alias, NULL);
    WISP_STORE(t, entry->alias, NULL);
}

/* Joins the pins of two paths, so that whatever kept the object at `from` alive now keeps the
 * object at `to`. */
static void move_pin(wisp_thread *t, wisp_path_entry *from, wisp_path_entry *to)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    wisp__pin *pin = wisp_weak_get(t, from->pin);
    wisp__pin *existing = wisp_weak_get(t, to->pin);
    if (pin && existing && pin->rank <= existing->rank) {
        existing->rank += pin->rank == existing->rank;
        WISP_STORE(t, pin->object, existing);
    } else if (pin) {
        WISP_STORE(t, pin->object, target_of(t, to));
        WISP_STORE(t, to->pin, from->pin);
        if (existing)
            WISP_STORE(t, existing->object, pin);
    }
    WISP_STORE(t, from->pin, (wisp_weak){0});
}

static int move(wisp_thread *t, wisp__assets *assets, wisp_path_entry *from, wisp_path_entry *to,
                unsigned flags)
{
    void *obj = target_of(t, from);
    if (!obj)
        return nothing_at(from->text);
    if (to == from)
        return 0;
    if (wisp__entry_follow(to) != from)
        to = wisp__entry_follow(to);
    if (target_of(t, to) && !(flags & WISP_PATH_REPLACE))
        return wisp__fail(EEXIST, "the path %s is taken", to->text);
    move_pin(t, from, to);
    wisp__path_set(t, to, obj);
    if (to->alias)
        forget_alias(t, assets, to);
    if (flags & WISP_PATH_LEAVE_ALIAS)
        redirect(t, assets, from, to);
    else
        wisp__path_set(t, from, NULL);
    return 0;
}

int wisp_path_rename(wisp_thread *t, const char *from, const char *to, unsigned flags)
{
    wisp__require_scope(t, __func__);
    if (check_whole(__func__, from) || check_whole(__func__, to) ||
        check_flags(__func__, flags, WISP_PATH_REPLACE | WISP_PATH_LEAVE_ALIAS))
        return errno;
    wisp_path_entry *source = wisp__entry_find(t, from, strlen(from));
    if (!source)
        return nothing_at(from);
    wisp_path_entry *destination = wisp__entry_intern(t, to);
    if (!destination)
        return errno;
    wisp__assets *assets = wisp__assets_if_any(t);
    wisp__assets_lock(t, assets);
    int error = move(t, assets, wisp__entry_follow(source), destination, flags);
    wisp__assets_unlock(t, assets);
    return error;
}

static int check_alias(wisp_thread *t, const wisp_path_entry *from, const wisp_path_entry *to)
{
    if (!from->asset != !to->asset)
        return wisp__fail(EINVAL, "only one of %s and %s is a sub-object", from->text, to->text);
    if (target_of(t, from))
        return wisp__fail(EEXIST, "the path %s is taken", from->text);
    for (const wisp_path_entry *step = to; step; step = step->alias)
        if (step == from)
            return wisp__fail(ELOOP, "an alias from %s to %s makes a cycle", from->text, to->text);
    return 0;
}

int wisp_path_alias(wisp_thread *t, const char *from, const char *to)
{
    wisp__require_scope(t, __func__);
    wisp_path_entry *source = wisp__entry_intern(t, from);
    wisp_path_entry *destination = source ? wisp__entry_intern(t, to) : NULL;
    if (!destination)
        return errno;
    wisp__assets *assets = wisp__assets_if_any(t);
    wisp__assets_lock(t, assets);
    int error = check_alias(t, source, destination);
    if (!error) {
        move_pin(t, source, wisp__entry_follow(destination));
        redirect(t, assets, source, destination);
    }
    wisp__assets_unlock(t, assets);
    return error;
}

int wisp_path_unalias(wisp_thread *t, const char *from)
{
    wisp__require_scope(t, __func__);
    if (wisp_path_check(from))
        return errno;
    wisp_path_entry *entry = wisp__entry_find(t, from, strlen(from));
    bool was_alias = false;
    if (entry) {
        wisp__assets *assets = wisp__assets_if_any(t);
        wisp__assets_lock(t, assets);
        was_alias = entry->alias != NULL;
        if (was_alias) {
            wisp__path_set(t, entry, NULL);
            forget_alias(t, assets, entry);
        }
        wisp__assets_unlock(t, assets);
    }
    return was_alias ? 0 : wisp__fail(ENOENT, "%s is not an alias", from);
}
