/* The writer's records: which objects the graph holds, and which of them are shared. */
#include "json/write.h"

WISP_STATIC_TYPE(wisp_json_record,
                 WISP_FIELDS(WISP_REF_ANY(wisp_json_record, object),
                             WISP_REF(wisp_json_record, next, wisp_json_record),
                             WISP_REF(wisp_json_record, waiting, wisp_json_record)),
                 .guarded = true);

static wisp_json_record *find(struct wisp__json_writer *writer, const void *object)
{
    return wisp_map_get(writer->t, writer->records, wisp_key_int((uintptr_t)object));
}

static wisp_json_record *new_record(struct wisp__json_writer *writer, void *object)
{
    wisp_json_record *record = WISP_NEW(writer->t, wisp_json_record);
    if (record)
        WISP_STORE(writer->t, record->object, object);
    else
        (void)wisp__json_pass_on(writer->job, NULL, errno);
    return record;
}

wisp_json_record *wisp__json_record_of(struct wisp__json_writer *writer, void *object)
{
    wisp_json_record *record = find(writer, object);
    if (record)
        return record;
    record = new_record(writer, object);
    int error = record ? wisp_map_put(writer->t, writer->records, wisp_key_int((uintptr_t)object),
                                      record, NULL)
                       : 0;
    return !error || wisp__json_pass_on(writer->job, NULL, error) ? record : NULL;
}

void wisp__json_enqueue(struct wisp__json_writer *writer, wisp_json_record *record,
                        const wisp_field *field)
{
    record->field = field;
    WISP_STORE(writer->t, record->next, NULL);
    if (writer->first_queued)
        WISP_STORE(writer->t, writer->last_queued->next, record);
    else
        writer->first_queued = record;
    writer->last_queued = record;
}

wisp_json_record *wisp__json_dequeue(struct wisp__json_writer *writer)
{
    wisp_poll(writer->t);
    wisp_json_record *record = writer->first_queued;
    if (record)
        writer->first_queued = record->next;
    return record;
}

bool wisp__json_note_strong(struct wisp__json_writer *writer, void *object)
{
    wisp_json_record *record = wisp__json_record_of(writer, object);
    if (record && record->holders++ == 0)
        wisp__json_enqueue(writer, record, NULL);
    return record;
}

bool wisp__json_note_weak(struct wisp__json_writer *writer, void *object)
{
    wisp_json_record *record = wisp__json_record_of(writer, object);
    if (record)
        record->held_weakly = true;
    return record;
}

bool wisp__json_note_ephemeron(struct wisp__json_writer *writer, void *key, void *value)
{
    wisp_json_record *record = wisp__json_record_of(writer, key);
    if (!record)
        return false;
    record->held_weakly = true;
    if (record->holders)
        return wisp__json_note_strong(writer, value);
    wisp_json_record *waiter = new_record(writer, value);
    if (waiter) {
        WISP_STORE(writer->t, waiter->next, record->waiting);
        WISP_STORE(writer->t, record->waiting, waiter);
    }
    return waiter;
}

bool wisp__json_is_in_graph(struct wisp__json_writer *writer, const void *object)
{
    const wisp_json_record *record = object ? find(writer, object) : NULL;
    return record && record->holders;
}
