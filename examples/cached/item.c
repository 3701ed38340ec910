#include "item.h"

#include <time.h>

enum {
    LONGEST_RELATIVE_EXPTIME = 30 * 24 * 60 * 60 /* larger ones are Unix times */
};

/* It has no pointers, so a collection marks an item without reading it. */
WISP_TYPE(Item, WISP_FIELDS(WISP_FLEX_VALUES(Item, bytes)));

Item *item_new(wisp_thread *t, Text key, Text head, Text tail)
{
    Item *item = WISP_NEW_FLEX(t, Item, key.length + head.length + tail.length);
    if (!item)
        return NULL;
    item->key_length = (uint8_t)key.length;
    item->value_length = (head.length + tail.length) & 0xffffffU;
    put_text(put_text(put_text(item->bytes, key), head), tail);
    return item;
}

Time time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (Time)now.tv_sec;
}

Time time_from_exptime(int64_t exptime)
{
    if (exptime == 0)
        return NEVER;
    int64_t seconds = exptime > LONGEST_RELATIVE_EXPTIME ? exptime - time(NULL) : exptime;
    if (seconds <= 0)
        return 0;
    Time now = time_now();
    return seconds < NEVER - now ? now + (Time)seconds : NEVER;
}
