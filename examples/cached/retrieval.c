/* get, gets, gat and gats. */
#include "session.h"

bool begin_retrieval(Session *session, Text name, Text *arguments)
{
    Retrieval retrieval = {.with_version = text_is(name, "gets") || text_is(name, "gats"),
                           .touches = text_is(name, "gat") || text_is(name, "gats")};
    if (!retrieval.with_version && !retrieval.touches && !text_is(name, "get"))
        return false;
    int64_t exptime = 0;
    if (retrieval.touches && !text_to_signed(text_take_word(arguments), &exptime)) {
        reply_line(&session->replies, "CLIENT_ERROR invalid exptime argument");
        session->state = SKIPPING_LINE;
        return true;
    }
    retrieval.expires = time_from_exptime(exptime);
    session->retrieval = retrieval;
    session->state = IN_KEYS;
    return true;
}

/* Returns how many keys it answered before the replies filled up. */
static size_t answer(wisp_thread *t, Session *session, const wisp_key *keys, size_t count)
{
    Retrieval *retrieval = &session->retrieval;
    Item *items[LOOKUP_BATCH];
    cache_get_many(t, session->cache, keys, count, items);
    size_t answered = 0;
    size_t hits = 0;
    for (; answered < count && !replies_are_full(&session->replies); answered++) {
        Item *item = items[answered];
        if (!item)
            continue;
        /* The key may have changed since the lookup, and the reply must be what was touched. */
        if (retrieval->touches &&
            cache_touch(t, session->cache, item_key(item), retrieval->expires, &item) != DONE)
            continue;
        hits++;
        reply_item(t, &session->replies, item, retrieval->with_version);
    }
    retrieval->has_keys |= answered != 0;
    worker_count(session->worker, GET_HITS, hits);
    worker_count(session->worker, GET_MISSES, answered - hits);
    return answered;
}

bool continue_retrieval(wisp_thread *t, Session *session, Text *input)
{
    Text rest;
    Text line = first_line(*input, &rest);
    wisp_key keys[LOOKUP_BATCH];
    size_t count = 0;
    Text next; /* the first word that is not in this batch */
    for (;;) {
        next = text_take_word(&line);
        if (next.length > MAX_KEY_BYTES) {
            reply_line(&session->replies, BAD_FORMAT);
            session->state = SKIPPING_LINE;
            return true;
        }
        bool may_go_on = !rest.bytes && line.length == 0;
        if (next.length == 0 || may_go_on || count == LOOKUP_BATCH)
            break;
        keys[count++] = map_key(next);
    }

    size_t answered = answer(t, session, keys, count);
    if (answered == count && next.length == 0 && rest.bytes) {
        reply_line(&session->replies, session->retrieval.has_keys ? "END" : "ERROR");
        session->state = AT_COMMAND;
        *input = rest;
        return true;
    }
    const char *resume = answered < count ? keys[answered].bytes : next.bytes;
    size_t used = (size_t)(resume - input->bytes);
    text_skip(input, used);
    return used != 0;
}
