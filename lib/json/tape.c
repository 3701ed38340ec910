#include "json/tape.h"

const wisp__json_node *wisp__json_only_member(const wisp__json_node *json, const char *name)
{
    const wisp__json_node *key = wisp__json_next_key(json, NULL);
    return key && wisp__json_text_is(key, name) && !wisp__json_next_key(json, key)
               ? wisp__json_after(key)
               : NULL;
}

const wisp__json_node *wisp__json_member(wisp_thread *t, const wisp__json_node *json,
                                         const char *name)
{
    if (!wisp__json_is(json, WISP__JSON_IS_OBJECT))
        return NULL;
    for (const wisp__json_node *key, *value = NULL; (key = wisp__json_next(json, value));) {
        wisp_poll(t);
        value = wisp__json_after(key);
        if (wisp__json_text_is(key, name))
            return value;
    }
    return NULL;
}

size_t wisp__json_item_count(wisp_thread *t, const wisp__json_node *json)
{
    if (!wisp__json_is(json, WISP__JSON_IS_LIST))
        return 0;
    size_t count = 0;
    for (const wisp__json_node *item = NULL; (item = wisp__json_next(json, item)); count++)
        wisp_poll(t);
    return count;
}

static void blame_below(struct wisp__json_job *job, const wisp__json_node *json,
                        const struct wisp__json_place *place, const wisp__json_node *culprit)
{
    if (json == culprit) {
        wisp__json_place_fault(job, place);
        return;
    }
    struct wisp__json_place here = {place, NULL, 0};
    const wisp__json_node *child = NULL;
    for (; (child = wisp__json_next(json, child)) && wisp__json_after(child) <= culprit;
         here.index++) {
        wisp_poll(job->t);
        if (child->kind == WISP__JSON_IS_KEY || child->kind == WISP__JSON_IS_DOCUMENT_KEY)
            here.key = wisp__json_text(child);
    }
    if (child)
        blame_below(job, child, &here, culprit);
}

void wisp__json_blame(struct wisp__json_job *job, const wisp__json_node *top,
                      const wisp__json_node *culprit)
{
    blame_below(job, top, NULL, culprit);
}
