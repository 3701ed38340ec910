/* Running the loaded hooks, once every pointer of the document is in place. */
#include "base/error_text.h"
#include "json/read.h"

/* Small, because a list of empty objects takes one for every three bytes of text. */
struct hooked {
    void *object;
    uint32_t flex_count; /* bounded by the text and by max_bytes */
    uint32_t node;       /* its offset in the tape */
};

bool wisp__json_await_hooks(struct wisp__json_reader *reader, void *object, size_t flex_count,
                            const wisp__json_node *json)
{
    struct hooked hooked = {object, (uint32_t)flex_count,
                            (uint32_t)((const char *)json - reader->tape->nodes.data)};
    return wisp__json_keep(reader, object) &&
           wisp__json_append(reader->job, &reader->hooked, &hooked, sizeof hooked);
}

static bool call_hook(struct wisp__json_job *job, const wisp_type *type, void *self)
{
    /* So that an older error is not taken for the hook's own words. */
    if (*wisp_last_error())
        wisp_set_error(0, "%s", "");
    int error = type->loaded(job->t, self);
    return !error ||
           wisp__json_fail(job, NULL, error, "the loaded hook of %s failed: %s", type->name,
                           *wisp_last_error() ? wisp_last_error() : wisp__error_text(error));
}

/* In the order of the init hooks. */
static bool run_on_struct(struct wisp__json_job *job, const wisp_type *type, char *self,
                          size_t flex_count)
{
    wisp_poll(job->t);
    if (type->base && !run_on_struct(job, type->base, self, 0))
        return false;
    for (size_t i = 0; i < type->field_count; i++) {
        const wisp_field *field = &type->fields[i];
        if (field->kind != WISP_KIND_STRUCT)
            continue;
        const struct wisp__json_plan *part = wisp__json_plan_of(job, field->target, NULL);
        if (!part)
            return false;
        size_t count = field->flags & WISP_FIELD_FLEX ? flex_count : field->count;
        for (size_t j = 0; part->has_loaded_hook && j < count; j++)
            if (!run_on_struct(job, field->target, self + field->offset + j * field->size, 0))
                return false;
    }
    return !type->loaded || call_hook(job, type, self);
}

/* An array gives no address, so each struct is copied out and back. Sets `json` to the item at
 * fault. */
static bool run_on_array(struct wisp__json_job *job, wisp_array *array,
                         const wisp__json_node **json)
{
    const wisp_field *element = wisp_array_element(array);
    const wisp__json_node *list = *json, *item = NULL;
    void *copy = wisp_new(job->t, element->target, 0);
    if (!copy)
        return wisp__json_pass_on(job, NULL, errno);
    /* Other hooks may have changed the length. */
    for (size_t i = 0; (item = wisp__json_next(list, item)) && i < wisp_array_length(array); i++) {
        *json = item;
        int error = wisp_array_get(job->t, array, i, element, copy);
        if (!error && !run_on_struct(job, element->target, copy, 0))
            return false;
        error = error ? error : wisp_array_set(job->t, array, i, element, copy);
        if (error)
            return wisp__json_pass_on(job, NULL, error);
    }
    return true;
}

bool wisp__json_run_hooks(struct wisp__json_reader *reader)
{
    const struct hooked *all = (const void *)reader->hooked.data;
    for (size_t i = 0; i < reader->hooked.length / sizeof *all; i++) {
        wisp_poll(reader->t);
        /* Its dispose hook has run, so nothing would undo what this one builds. */
        if (wisp_is_killed(reader->t, all[i].object))
            continue;
        const wisp_type *type = wisp_type_of(reader->t, all[i].object);
        const wisp__json_node *json = wisp__json_node_at(reader->tape, all[i].node);
        if (!(type == WISP_TYPEOF(wisp_array)
                  ? run_on_array(reader->job, all[i].object, &json)
                  : run_on_struct(reader->job, type, all[i].object, all[i].flex_count))) {
            wisp__json_blame(reader->job, wisp__json_node_at(reader->tape, 0), json);
            return false;
        }
    }
    return true;
}
