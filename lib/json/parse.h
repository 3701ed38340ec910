/* From the text of a document to its tape. None of this touches a managed object. */
#ifndef WISP_JSON_PARSE_H
#define WISP_JSON_PARSE_H

#include <setjmp.h>
#include <yajl/yajl_parse.h>

#include "containers/siphash.h"
#include "json/tape.h"

enum {
    WISP__JSON_YAJL_BLOCKS = 16 /* it holds up to eight */
};

struct wisp__json_parser {
    struct wisp__json_job *job;
    const char *text, *end; /* in UTF-8, without a terminator */

    /* These belong to parse.c. */
    yajl_handle yajl;
    const char *piece; /* the place in the text of what yajl is reading */
    struct wisp__json_bytes blocks[WISP__JSON_YAJL_BLOCKS];
    jmp_buf without_memory;

    /* These belong to parse_events.c. */
    struct wisp__json_tape *tape;
    const char *word; /* the number that the next null stands for, or NULL */
    size_t depth;
    struct {
        uint32_t node;      /* its offset in the tape */
        uint32_t first_key; /* its index in `keys` */
    } open[WISP_JSON_MAX_DEPTH];
    struct wisp__json_bytes keys; /* of the open objects */
    struct wisp__json_bytes key_table;
    struct wisp__sip_key seed;
};

/* ---- parse.c */

/* Fills in `tape`, whose nodes the caller releases even on failure. */
bool wisp__json_parse_text(struct wisp__json_job *job, const char *text, size_t length,
                           struct wisp__json_tape *tape);

/* Fails with the line and column of `at`. */
bool wisp__json_fail_at(const struct wisp__json_parser *parser, const char *at, int error,
                        const char *cause);

/* The last byte of the token that yajl has just read. */
const char *wisp__json_position(const struct wisp__json_parser *parser);

/* ---- parse_events.c */

/* They take the parser, and add to its tape. */
extern const yajl_callbacks wisp__json_events;

/* Whether the innermost open list or object has anything in it. */
bool wisp__json_has_items(const struct wisp__json_parser *parser);

#endif
