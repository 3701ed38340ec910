/* The public calls. Whatever takes long without touching an object runs in a blocking region. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "json/encoding.h"
#include "json/file.h"
#include "json/parse.h"
#include "json/read.h"
#include "json/write.h"

struct mount {
    wisp_json_options options;
    char directory[]; /* absolute */
};

/* Where a document comes from: `text`, or else the file `name`. */
struct origin {
    const char *text;
    size_t length;
    const char *directory_or_null;
    const char *name;
};

static bool fetch(struct wisp__json_job *job, const struct origin *origin,
                  struct wisp__json_source *source)
{
    *source = (struct wisp__json_source){.text = origin->text, .length = origin->length};
    if (origin->text)
        return wisp__json_check_size(job, origin->length);
    bool read = wisp__json_read_file(job, origin->directory_or_null, origin->name, &source->copy);
    source->text = source->copy.data;
    source->length = source->copy.length;
    return read;
}

/* Needs a scope, and finishes the job. The text is gone before the first object is built. */
static void *load(struct wisp__json_job *job, const struct origin *origin, wisp_load *load_or_null)
{
    struct wisp__json_tape tape = {0};
    bool parsed = false;
    if (!job->error) {
        struct wisp__json_source source;
        wisp_blocking_begin(job->t);
        parsed = fetch(job, origin, &source) && wisp__json_to_utf8(job, &source) &&
                 wisp__json_parse_text(job, source.text, source.length, &tape);
        wisp__json_release(job, &source.copy);
        wisp_blocking_end(job->t);
        /* The text may be inside a managed string that nothing else holds. */
        WISP_KEEP(origin->text);
    }
    void *object = parsed ? wisp__json_read(job, &tape, load_or_null) : NULL;
    wisp__json_release(job, &tape.nodes);
    return wisp__json_finish(job) ? NULL : object;
}

void *wisp_json_load(wisp_thread *t, const char *file, const wisp_json_options *options_or_null)
{
    struct wisp__json_job job;
    wisp__json_start(&job, t, file, options_or_null);
    if (!file)
        wisp__json_record(&job, NULL, EINVAL, "wisp_json_load: the file is NULL");
    return load(&job, &(struct origin){.name = file}, NULL);
}

void *wisp_json_parse(wisp_thread *t, const char *text, size_t length,
                      const wisp_json_options *options_or_null)
{
    struct wisp__json_job job;
    wisp__json_start(&job, t, NULL, options_or_null);
    if (!text && length)
        wisp__json_record(&job, NULL, EINVAL, "wisp_json_parse: the text is NULL");
    return load(&job, &(struct origin){.text = text ? text : "", .length = length}, NULL);
}

int wisp_json_save(wisp_thread *t, const void *obj, const char *file,
                   const wisp_json_options *options_or_null)
{
    struct wisp__json_job job;
    struct wisp__json_bytes text = {0};
    wisp__json_start(&job, t, file, options_or_null);
    if (!file || !*file) {
        wisp__json_record(&job, NULL, EINVAL, "wisp_json_save: the file has no name");
    } else if (!job.error && wisp__json_write(&job, obj, &text)) {
        wisp_blocking_begin(t);
        wisp__json_replace_file(&job, file, &text);
        wisp_blocking_end(t);
    }
    wisp__json_release(&job, &text);
    return wisp__json_finish(&job);
}

wisp_string *wisp_json_format(wisp_thread *t, const void *obj,
                              const wisp_json_options *options_or_null)
{
    struct wisp__json_job job;
    struct wisp__json_bytes text = {0};
    wisp_string *string = NULL;
    wisp__json_start(&job, t, NULL, options_or_null);
    if (!job.error && wisp__json_write(&job, obj, &text)) {
        string = wisp_string_new(t, text.data, text.length);
        (void)(string || wisp__json_pass_on(&job, NULL, errno));
    }
    wisp__json_release(&job, &text);
    return wisp__json_finish(&job) ? NULL : string;
}

static int load_asset(wisp_thread *t, wisp_load *asset, void *arg)
{
    const struct mount *mount = arg;
    const char *path = wisp_load_relative_path(asset);
    if (!*path)
        return wisp_load_fail(asset, ENOENT, "this is the mounted directory, not a file in it");
    char file[PATH_MAX + WISP_PATH_MAX_BYTES + sizeof "/.json"];
    (void)snprintf(file, sizeof file, "%s/%s.json", mount->directory, path);
    struct origin origin = {.directory_or_null = mount->directory,
                            .name = file + strlen(mount->directory) + 1};
    struct wisp__json_job job;
    wisp__json_start(&job, t, file, &mount->options);
    wisp_enter(t);
    void *object = load(&job, &origin, asset);
    int error = object ? wisp_load_set_result(t, asset, object)
                       : wisp_load_fail(asset, job.error, "%s", job.message);
    wisp_leave(t);
    return error;
}

static struct mount *new_mount(struct wisp__json_job *job, const char *directory)
{
    char working[PATH_MAX] = "";
    int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || close(fd) || (*directory != '/' && !getcwd(working, sizeof working))) {
        wisp__json_system_fault(job, "open the directory");
        return NULL;
    }
    size_t size = strlen(working) + strlen(directory) + 2;
    if (size > PATH_MAX) {
        wisp__json_record(job, NULL, ENAMETOOLONG, "the name is too long");
        return NULL;
    }
    struct mount *mount = malloc(sizeof *mount + size);
    if (!mount) {
        (void)wisp__json_no_memory(job);
        return NULL;
    }
    mount->options = job->options;
    stpcpy(stpcpy(stpcpy(mount->directory, working), *working ? "/" : ""), directory);
    return mount;
}

int wisp_json_mount(wisp_thread *t, const char *prefix, const char *directory,
                    const wisp_json_options *options_or_null)
{
    struct wisp__json_job job;
    wisp__json_start(&job, t, directory, options_or_null);
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_asset;
    loader.release = free;
    if (!directory) {
        wisp__json_record(&job, NULL, EINVAL, "wisp_json_mount: the directory is NULL");
    } else if (!job.error) {
        wisp_blocking_begin(t);
        loader.arg = new_mount(&job, directory);
        wisp_blocking_end(t);
    }
    int error = loader.arg ? wisp_mount(t, prefix, &loader) : 0;
    if (error) {
        (void)wisp__json_pass_on(&job, NULL, error);
        free(loader.arg);
    }
    return wisp__json_finish(&job);
}
