/* One load or save: its options, and the first fault that it met. */
#ifndef WISP_JSON_JOB_H
#define WISP_JSON_JOB_H

#include <errno.h>
#include <locale.h>

#include <wisp.h>
#include <wisp/json.h>
#include <wisp/loader.h>
#include <wisp/soft.h>

#include "containers/bulk.h"
#include "json/bytes.h"

enum {
    WISP__JSON_LINE_BYTES = 512,
    WISP__JSON_PLAN_BUCKETS = 64
};

/* Ends the message of a fault that a larger max_bytes would avoid. */
#define WISP__JSON_RAISE_LIMIT ": max_bytes in wisp_json_options raises that, up to 1 GiB"

/* A step on the way from the top of a document to a value. NULL is the top. */
struct wisp__json_place {
    const struct wisp__json_place *parent;
    const char *key; /* NULL for an element of a list */
    size_t index;
};

struct wisp__json_job {
    wisp_thread *t;
    wisp_json_options options; /* with the defaults filled in */
    const char *file;          /* for messages */
    int error;
    size_t warnings;
    char cause[WISP__JSON_LINE_BYTES];
    char message[WISP__JSON_LINE_BYTES]; /* the file, the place and the cause */
    locale_t c_locale;                   /* zero until a number needs it */

    /* These belong to schema.c. */
    struct wisp__json_plan *plans[WISP__JSON_PLAN_BUCKETS];
    struct wisp__json_plan *first_known, *last_known, *unexplored, *last_named;
    const struct wisp__json_node *unsearched; /* the top of a load, until a name has been missed */
};

/* A job with bad options has failed from the start. Finish every job. */
void wisp__json_start(struct wisp__json_job *job, wisp_thread *t, const char *file,
                      const wisp_json_options *options_or_null);

/* Frees what the job holds, and gives its error, which it also makes the thread's last. */
int wisp__json_finish(struct wisp__json_job *job);

/* Records a fault, unless there is one already. */
__attribute__((cold, format(printf, 4, 5))) void
wisp__json_record(struct wisp__json_job *job, const struct wisp__json_place *place, int error,
                  const char *format, ...);

/* Gives the recorded fault another place. */
void wisp__json_place_fault(struct wisp__json_job *job, const struct wisp__json_place *place);

/* As wisp__json_record, and false: the functions of this library give false or NULL once the job
 * has failed. */
#define wisp__json_fail(...) (wisp__json_record(__VA_ARGS__), false)

/* Fails with what a call of wisp's has just reported. */
#define wisp__json_pass_on(job, place, error)                                                      \
    wisp__json_fail(job, place, error, "%s", wisp_last_error())

#define wisp__json_no_memory(job) wisp__json_fail(job, NULL, ENOMEM, "out of memory")

/* wisp__json_append for a caller in a scope, who may have much to copy. */
static inline bool wisp__json_add(struct wisp__json_job *job, struct wisp__json_bytes *bytes,
                                  const void *data, size_t size)
{
    bool in_bulk = wisp__bulk_begin(job->t, size);
    bool added = wisp__json_append(job, bytes, data, size);
    wisp__bulk_end(job->t, in_bulk);
    return added;
}

/* Reports the field at `place`, which `type` lacks. False if that fails the job. */
bool wisp__json_unknown_field(struct wisp__json_job *job, const struct wisp__json_place *place,
                              const wisp_type *type);

#endif
