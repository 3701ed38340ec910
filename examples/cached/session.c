#include "session.h"

Text first_line(Text input, Text *rest)
{
    Text line = {input.bytes, input.length < MAX_LINE_BYTES ? input.length : MAX_LINE_BYTES};
    const char *end = memchr(line.bytes, '\n', line.length);
    *rest = (Text){0};
    if (end) {
        line.length = (size_t)(end - line.bytes);
        *rest = (Text){end + 1, input.length - line.length - 1};
    }
    if (line.length && line.bytes[line.length - 1] == '\r')
        line.length--;
    return line;
}

static bool start_command(wisp_thread *t, Session *session, Text *input)
{
    Text rest;
    Text line = first_line(*input, &rest);
    if (!rest.bytes && input->length < MAX_LINE_BYTES)
        return false;
    Text name = text_take_word(&line);
    if (begin_retrieval(session, name, &line)) {
        text_skip(input, (size_t)(line.bytes - input->bytes));
    } else if (!rest.bytes) {
        reply_line(&session->replies, "CLIENT_ERROR line too long");
        /* Its length is unknown, and a value must not be read as commands. */
        session->state = is_store_command(name) ? HAS_QUIT : SKIPPING_LINE;
    } else if (run_command(t, session, name, line, &rest)) {
        *input = rest;
    } else {
        return false; /* the line is read again when more of its value has come */
    }
    return true;
}

static void skip_line(Session *session, Text *input)
{
    const char *end = memchr(input->bytes, '\n', input->length);
    text_skip(input, end ? (size_t)(end + 1 - input->bytes) : input->length);
    if (end)
        session->state = AT_COMMAND;
}

static void skip_value(Session *session, Text *input)
{
    size_t count = input->length < session->bytes_to_skip ? input->length : session->bytes_to_skip;
    text_skip(input, count);
    session->bytes_to_skip -= count;
    if (session->bytes_to_skip == 0)
        session->state = AT_COMMAND;
}

static bool step(wisp_thread *t, Session *session, Text *input)
{
    switch (session->state) {
    case AT_COMMAND:
        return start_command(t, session, input);
    case IN_KEYS:
        return continue_retrieval(t, session, input);
    case SKIPPING_LINE:
        skip_line(session, input);
        return true;
    case SKIPPING_VALUE:
        skip_value(session, input);
        return true;
    case HAS_QUIT:
        break;
    }
    return false;
}

size_t session_run(wisp_thread *t, Session *session, Text input)
{
    size_t length = input.length;
    while (input.length && !replies_are_full(&session->replies) && step(t, session, &input))
        wisp_poll(t); /* a long pipeline must not hold up a collection */
    return length - input.length;
}
