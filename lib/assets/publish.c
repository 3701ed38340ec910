/* Putting a load's result at its path. */
#include <errno.h>

#include "assets/load.h"

void wisp__outcome_set(wisp_thread *t, wisp__outcome *outcome, wisp__outcome value)
{
    outcome->error = value.error;
    outcome->reason = value.reason;
    WISP_STORE(t, outcome->message, value.message);
    WISP_STORE(t, outcome->culprit, value.culprit);
}

wisp__outcome wisp__missing_part(wisp_path_entry *entry)
{
    return (wisp__outcome){ENOENT, "the asset has no such part", NULL, entry};
}

void *wisp__select(wisp_thread *t, wisp_path_entry *entry, void *asset)
{
    if (!entry->asset)
        return asset;
    const wisp__record *record = wisp__record_of(t, asset);
    return wisp__parts_get(t, record->parts, wisp__entry_part_name(entry));
}

bool wisp__load_check(wisp_thread *t, wisp_load *load)
{
    WISP__CHECK(wisp__holds_assets_lock(t) && load->state == WISP__LOAD_BUILT);
    int error = wisp__path_check_claim(t, load->entry, load->result);
    if (error) {
        const char *reason = error == EBUSY ? "the loader's result has another path"
                                            : "the loader's result has been killed";
        wisp__outcome_set(t, &load->outcome, (wisp__outcome){error, reason, NULL, load->entry});
        return false;
    }
    /* Within a cycle, a missing part has to show before any member is published. */
    for (const wisp__want *need = load->needs; need; need = need->next) {
        const wisp_path_entry *entry = need->resolved;
        if (need->load && entry->asset &&
            !wisp__parts_get(t, need->load->parts, wisp__entry_part_name(entry))) {
            wisp__outcome_set(t, &load->outcome, wisp__missing_part(need->entry));
            return false;
        }
    }
    return true;
}

void *wisp__load_publish(wisp_thread *t, wisp_load *load)
{
    WISP__CHECK(wisp__holds_assets_lock(t) && load->state == WISP__LOAD_BUILT);
    wisp_path_entry *entry = load->entry;
    void *published_meanwhile = load->reload ? NULL : wisp_weak_get(t, entry->target);
    if (published_meanwhile)
        return published_meanwhile;
    wisp__record *record = wisp__record_of(t, load->result);
    wisp__parts *earlier = record->parts;
    if (load->parts)
        WISP_STORE(t, load->parts->owner, wisp_weak_of(t, load->result));
    WISP_STORE(t, record->parts, load->parts);
    if (earlier)
        WISP_STORE(t, earlier->owner, (wisp_weak){0});
    WISP_STORE(t, record->kept, load->kept);
    wisp__path_set(t, entry, load->result);
    return load->result;
}
