/* memcached's text protocol for one client: bytes in, replies out, and no I/O. */
#ifndef CACHED_SESSION_H
#define CACHED_SESSION_H

#include "reply.h"
#include "server.h"

typedef enum SessionState {
    AT_COMMAND,
    IN_KEYS,        /* of a get, which may be of any length and is answered as it arrives */
    SKIPPING_LINE,  /* the rest of a bad one */
    SKIPPING_VALUE, /* of a refused store */
    HAS_QUIT
} SessionState;

typedef struct Retrieval {
    bool with_version;
    bool touches;
    bool has_keys;
    Time expires;
} Retrieval;

typedef struct Session {
    Worker *worker;
    WISP_GUARDED(Cache *) cache;
    Replies replies;
    SessionState state;
    Retrieval retrieval;    /* for IN_KEYS */
    uint64_t bytes_to_skip; /* for SKIPPING_VALUE */
} Session;

#define BAD_FORMAT "CLIENT_ERROR bad command line format"

/* Runs commands until the input runs out or the replies are full, and returns how many bytes it
 * used. Needs a scope. */
size_t session_run(wisp_thread *t, Session *session, Text input);

/* The parts of session_run. Each takes what it uses off `input`, and is false if it needs more. */

/* Runs the command `name`, whose line goes on with `arguments`. `input` starts after that line. */
bool run_command(wisp_thread *t, Session *session, Text name, Text arguments, Text *input);

bool is_store_command(Text name);

/* If `name` is one of the get commands, takes what precedes its keys off `arguments`, moves the
 * session on, and is true. */
bool begin_retrieval(Session *session, Text name, Text *arguments);

/* Answers the next batch of keys. */
bool continue_retrieval(wisp_thread *t, Session *session, Text *input);

/* The input up to the next line end, without it. `*rest` is what follows the line end, and its
 * bytes are NULL if none has arrived. Looks no further than MAX_LINE_BYTES. */
Text first_line(Text input, Text *rest);

enum {
    MAX_LINE_BYTES = 2048
};

#endif
