#include "reply.h"

#include <stdarg.h>

enum {
    FULL_BYTES = 256 * 1024,
    LARGEST_COPIED_VALUE = 2048,
    LONGEST_HEADER = MAX_KEY_BYTES + 3 * MAX_DIGITS + 16
};

bool replies_are_full(const Replies *replies)
{
    return replies->broken || evbuffer_get_length(replies->bytes) >= FULL_BYTES;
}

static void add(Replies *replies, Text text)
{
    replies->broken |= evbuffer_add(replies->bytes, text.bytes, text.length) != 0;
}

void reply_line(Replies *replies, const char *line)
{
    add(replies, (Text){line, strlen(line)});
    add(replies, TEXT("\r\n"));
}

void reply_format(Replies *replies, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    replies->broken |= evbuffer_add_vprintf(replies->bytes, format, arguments) < 0;
    va_end(arguments);
    add(replies, TEXT("\r\n"));
}

static void release_value(const void *bytes, size_t length, void *root)
{
    (void)bytes, (void)length;
    wisp_root_free(root);
}

/* libevent sends straight from the item. The collector cannot see libevent's pointer, so a root
 * holds the item until the bytes are written or the connection closes. */
static void lend_value(wisp_thread *t, Replies *replies, Item *item)
{
    Text value = item_value(item);
    wisp_root *root = wisp_root_new(t, item);
    if (!root ||
        evbuffer_add_reference(replies->bytes, value.bytes, value.length, release_value, root)) {
        wisp_root_free(root);
        replies->broken = true;
    }
}

static char *put_header(char *to, const Item *item, bool with_version)
{
    to = put_text(put_text(to, TEXT("VALUE ")), item_key(item));
    to = put_number(put_text(to, TEXT(" ")), item->flags);
    to = put_number(put_text(to, TEXT(" ")), item->value_length);
    if (with_version)
        to = put_number(put_text(to, TEXT(" ")), item->version);
    return put_text(to, TEXT("\r\n"));
}

void reply_item(wisp_thread *t, Replies *replies, Item *item, bool with_version)
{
    char block[LONGEST_HEADER + LARGEST_COPIED_VALUE + 2];
    char *end = put_header(block, item, with_version);
    if (item->value_length <= LARGEST_COPIED_VALUE) {
        end = put_text(put_text(end, item_value(item)), TEXT("\r\n"));
        add(replies, (Text){block, (size_t)(end - block)});
    } else {
        add(replies, (Text){block, (size_t)(end - block)});
        lend_value(t, replies, item);
        /* To copy these two bytes, libevent would allocate a block as large as the value. */
        replies->broken |= evbuffer_add_reference(replies->bytes, "\r\n", 2, NULL, NULL) != 0;
    }
}
