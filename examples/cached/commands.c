/* The commands that fit on one line, and the stores, whose value follows theirs. */
#include "session.h"
#include "stats.h"

enum {
    MOST_ARGUMENTS = 6
};

typedef struct Request {
    wisp_thread *t;
    Session *session;
    int variant;
    Text arguments[MOST_ARGUMENTS + 1];
    size_t count;
    bool noreply;
    Text *input; /* what follows the line */
    bool needs_more;
} Request;

/* A line that cannot be understood is answered whatever it ends with. */
static void refuse(const Request *request, const char *error)
{
    reply_line(&request->session->replies, error);
}

static void answer(const Request *request, Outcome outcome, const char *success)
{
    static const char *const failures[] = {
        [NOT_STORED] = "NOT_STORED",
        [EXISTS] = "EXISTS",
        [NOT_FOUND] = "NOT_FOUND",
        [NOT_A_NUMBER] = "CLIENT_ERROR cannot increment or decrement non-numeric value",
        [TOO_LARGE] = "SERVER_ERROR object too large for cache",
        [NO_MEMORY] = "SERVER_ERROR out of memory storing object"};
    if (!request->noreply)
        reply_line(&request->session->replies, outcome == DONE ? success : failures[outcome]);
}

static bool has_valid_key(const Request *request)
{
    return request->arguments[0].length <= MAX_KEY_BYTES;
}

static bool parse_store(const Request *request, Store *store)
{
    uint64_t flags;
    int64_t exptime;
    *store = (Store){.mode = (StoreMode)request->variant, .key = request->arguments[0]};
    if (!has_valid_key(request) || !text_to_unsigned(request->arguments[1], UINT32_MAX, &flags) ||
        !text_to_signed(request->arguments[2], &exptime))
        return false;
    store->flags = (uint32_t)flags;
    store->expires = time_from_exptime(exptime);
    return store->mode != STORE_CAS ||
           text_to_unsigned(request->arguments[4], UINT64_MAX, &store->version);
}

/* The value of a refused store must not be read as commands. */
static void discard_value(Session *session, uint64_t length)
{
    session->bytes_to_skip = length + 2;
    session->state = SKIPPING_VALUE;
}

static void finish_store(const Request *request, const Store *store, Outcome outcome)
{
    /* The client meant to replace the old value, so nobody should go on reading it. */
    if (outcome != DONE && store->mode == STORE_SET)
        cache_delete(request->t, request->session->cache, store->key);
    worker_count(request->session->worker, CMD_SET, 1);
    worker_count(request->session->worker, TOTAL_ITEMS, outcome == DONE);
    answer(request, outcome, "STORED");
}

static void run_store(Request *request)
{
    Session *session = request->session;
    Text *input = request->input;
    Store store;
    uint64_t length;
    if (!text_to_unsigned(request->arguments[3], INT32_MAX, &length)) {
        refuse(request, BAD_FORMAT);
    } else if (!parse_store(request, &store)) {
        refuse(request, BAD_FORMAT);
        discard_value(session, length);
    } else if (length > MAX_VALUE_BYTES) {
        finish_store(request, &store, TOO_LARGE);
        discard_value(session, length);
    } else if (input->length < length + 2) {
        request->needs_more = true;
    } else if (memcmp(input->bytes + length, "\r\n", 2) != 0) {
        refuse(request, "CLIENT_ERROR bad data chunk");
        text_skip(input, length);
        session->state = SKIPPING_LINE;
    } else {
        store.value = (Text){input->bytes, length};
        finish_store(request, &store, cache_store(request->t, session->cache, &store));
        text_skip(input, length + 2);
    }
}

static void run_count(Request *request)
{
    uint64_t delta;
    uint64_t result = 0;
    if (!has_valid_key(request)) {
        refuse(request, BAD_FORMAT);
    } else if (!text_to_unsigned(request->arguments[1], UINT64_MAX, &delta)) {
        refuse(request, "CLIENT_ERROR invalid numeric delta argument");
    } else {
        Outcome outcome = cache_count(request->t, request->session->cache, request->arguments[0],
                                      request->variant > 0, delta, &result);
        char digits[MAX_DIGITS + 1];
        *put_number(digits, result) = '\0';
        answer(request, outcome, digits);
    }
}

static void run_touch(Request *request)
{
    int64_t exptime;
    Item *touched;
    if (!has_valid_key(request))
        refuse(request, BAD_FORMAT);
    else if (!text_to_signed(request->arguments[1], &exptime))
        refuse(request, "CLIENT_ERROR invalid exptime argument");
    else
        answer(request,
               cache_touch(request->t, request->session->cache, request->arguments[0],
                           time_from_exptime(exptime), &touched),
               "TOUCHED");
}

static void run_delete(Request *request)
{
    /* Old clients send a delay of zero. */
    if (!has_valid_key(request) || (request->count == 2 && !text_is(request->arguments[1], "0")))
        refuse(request, BAD_FORMAT);
    else
        answer(request, cache_delete(request->t, request->session->cache, request->arguments[0]),
               "DELETED");
}

static void run_flush(Request *request)
{
    int64_t delay = 0;
    if (request->count == 1 && !text_to_signed(request->arguments[0], &delay)) {
        refuse(request, "CLIENT_ERROR invalid exptime argument");
        return;
    }
    cache_flush(request->t, request->session->cache, delay ? time_from_exptime(delay) : 0);
    answer(request, DONE, "OK");
}

/* Accepted for clients' sake: the server has no log levels. */
static void run_verbosity(Request *request)
{
    if (request->count == 0 && !request->noreply)
        refuse(request, "ERROR");
    else
        answer(request, DONE, "OK");
}

static void run_stats(Request *request)
{
    reply_stats(request->t, &request->session->replies, request->session->worker->server);
}

static void run_version(Request *request)
{
    answer(request, DONE, "VERSION " PROTOCOL_VERSION);
}

static void run_quit(Request *request)
{
    request->session->state = HAS_QUIT;
}

static const struct command {
    const char *name;
    void (*run)(Request *request);
    int variant;
    size_t least, most; /* arguments, without noreply */
    bool takes_noreply;
} commands[] = {
    {"set", run_store, STORE_SET, 4, 4, true},
    {"add", run_store, STORE_ADD, 4, 4, true},
    {"replace", run_store, STORE_REPLACE, 4, 4, true},
    {"append", run_store, STORE_APPEND, 4, 4, true},
    {"prepend", run_store, STORE_PREPEND, 4, 4, true},
    {"cas", run_store, STORE_CAS, 5, 5, true},
    {"incr", run_count, +1, 2, 2, true},
    {"decr", run_count, -1, 2, 2, true},
    {"touch", run_touch, 0, 2, 2, true},
    {"delete", run_delete, 0, 1, 2, true},
    {"flush_all", run_flush, 0, 0, 1, true},
    {"verbosity", run_verbosity, 0, 0, 1, true},
    {"stats", run_stats, 0, 0, 0, false},
    {"version", run_version, 0, 0, 0, false},
    {"quit", run_quit, 0, 0, 0, false},
};

static const struct command *find_command(Text name)
{
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (text_is(name, commands[i].name))
            return &commands[i];
    return NULL;
}

bool is_store_command(Text name)
{
    const struct command *command = find_command(name);
    return command && command->run == run_store;
}

/* False if there are too few or too many. */
static bool split_arguments(Request *request, const struct command *command, Text arguments)
{
    for (Text word; request->count <= MOST_ARGUMENTS && (word = text_take_word(&arguments)).length;)
        request->arguments[request->count++] = word;
    request->noreply = command->takes_noreply && request->count > command->least &&
                       text_is(request->arguments[request->count - 1], "noreply");
    request->count -= request->noreply;
    return request->count >= command->least && request->count <= command->most;
}

bool run_command(wisp_thread *t, Session *session, Text name, Text arguments, Text *input)
{
    Request request = {.t = t, .session = session, .input = input};
    const struct command *command = find_command(name);
    if (command && split_arguments(&request, command, arguments)) {
        request.variant = command->variant;
        command->run(&request);
    } else {
        refuse(&request, "ERROR");
    }
    return !request.needs_more;
}
