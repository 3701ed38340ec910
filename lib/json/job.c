#include "json/job.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/sized.h"
#include "base/text.h"
#include "json/schema.h"

enum {
    SHOWN_BYTES = 160, /* of a file's name, and of a field path: their ends say the most */
    MAX_WARNINGS = 100
};

#define LARGEST_MAX_BYTES ((size_t)1 << 30)

static const struct wisp__sized_struct sized_options =
    WISP__SIZED_STRUCT(wisp_json_options, WISP_JSON_OPTIONS_INIT);

static void warn_on_stderr(const char *line, void *arg)
{
    (void)arg;
    fprintf(stderr, "wisp: %s\n", line);
}

void wisp__json_start(struct wisp__json_job *job, wisp_thread *t, const char *file,
                      const wisp_json_options *options_or_null)
{
    *job = (struct wisp__json_job){.t = t, .file = file};
    wisp_json_options *options = &job->options;
    if (options_or_null && wisp__sized_read(&sized_options, options, options_or_null))
        (void)wisp__json_pass_on(job, NULL, EINVAL);
    options->size = sizeof *options;
    if (options->max_bytes > LARGEST_MAX_BYTES)
        wisp__json_record(job, NULL, EINVAL, "max_bytes is over 1 GiB");
    if (!options->max_bytes)
        options->max_bytes = WISP_JSON_DEFAULT_MAX_BYTES;
    if (!options->on_warning)
        options->on_warning = warn_on_stderr;
}

int wisp__json_finish(struct wisp__json_job *job)
{
    wisp__json_forget_plans(job);
    if (job->c_locale)
        freelocale(job->c_locale);
    return job->error ? wisp_set_error(job->error, "%s", job->message) : 0;
}

/* Writes the path backwards from the end of `path`, and gives its start. */
static const char *format_path(char path[SHOWN_BYTES], const struct wisp__json_place *place)
{
    static const char cut[3] = {'.', '.', '.'};
    char *start = path + SHOWN_BYTES - 1;
    *start = '\0';
    for (; place; place = place->parent) {
        char step[72];
        size_t length = (size_t)(place->key ? snprintf(step, sizeof step, "%s%.64s",
                                                       place->parent ? "." : "", place->key)
                                            : snprintf(step, sizeof step, "[%zu]", place->index));
        if (length + sizeof cut > (size_t)(start - path))
            return memcpy(start - sizeof cut, cut, sizeof cut);
        start = memcpy(start - length, step, length);
    }
    return start;
}

static void format_line(char line[WISP__JSON_LINE_BYTES], const char *file,
                        const struct wisp__json_place *place, const char *cause)
{
    char path[SHOWN_BYTES];
    char raw[2 * WISP__JSON_LINE_BYTES];
    size_t length = file ? strlen(file) : 0;
    size_t skipped = length > SHOWN_BYTES ? length - SHOWN_BYTES : 0;
    (void)snprintf(raw, sizeof raw, "%s%.*s%s%s%s%s", skipped ? "..." : "", SHOWN_BYTES,
                   file ? file + skipped : "", file ? ": " : "", format_path(path, place),
                   place ? ": " : "", cause);
    wisp__escape_line(line, WISP__JSON_LINE_BYTES, raw);
}

void wisp__json_record(struct wisp__json_job *job, const struct wisp__json_place *place, int error,
                       const char *format, ...)
{
    if (job->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(job->cause, sizeof job->cause, format, arguments);
    va_end(arguments);
    wisp__json_place_fault(job, place);
    job->error = error;
}

void wisp__json_place_fault(struct wisp__json_job *job, const struct wisp__json_place *place)
{
    format_line(job->message, job->file, place, job->cause);
}

bool wisp__json_unknown_field(struct wisp__json_job *job, const struct wisp__json_place *place,
                              const wisp_type *type)
{
    if (job->options.strict)
        return wisp__json_fail(job, place, EINVAL, "%s has no such field", type->name);
    if (job->warnings > MAX_WARNINGS)
        return true;
    char cause[SHOWN_BYTES];
    char line[WISP__JSON_LINE_BYTES];
    (void)snprintf(cause, sizeof cause, "ignored: %s has no such field", type->name);
    if (job->warnings++ < MAX_WARNINGS)
        format_line(line, job->file, place, cause);
    else
        format_line(line, job->file, NULL, "further unknown fields are ignored without a warning");
    wisp_blocking_begin(job->t);
    job->options.on_warning(line, job->options.warning_arg);
    wisp_blocking_end(job->t);
    return true;
}
