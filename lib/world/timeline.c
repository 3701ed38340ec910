#include "world/timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/offheap.h"
#include "base/output.h"

struct wisp__timeline {
    const struct wisp__world *world;
    uint32_t number;
    uint32_t fork_generation;
    int pid;
    pthread_mutex_t lock; /* no other is taken under it */
    struct wisp__output out;
    bool failure_logged;
};

static _Atomic uint32_t timelines_made;
static _Thread_local uint32_t named_in_timeline;

static void expand(struct wisp__output *path, const char *pattern, uint32_t number)
{
    for (; *pattern; pattern++) {
        if (pattern[0] == '%' && (pattern[1] == 'p' || pattern[1] == 'h'))
            wisp__put_format(path, "%" PRIu32, *++pattern == 'p' ? (uint32_t)getpid() : number);
        else
            wisp__put_bytes(path, pattern, 1);
    }
}

static int open_file(struct wisp__output *out, const char *pattern, const char *suffix,
                     uint32_t number)
{
    struct wisp__output path = WISP__OUTPUT_IN_MEMORY;
    expand(&path, pattern, number);
    expand(&path, suffix, number);
    wisp__put_bytes(&path, "", 1);
    int error = path.error ? ENOMEM : wisp__output_open_unshared(out, path.text);
    wisp__output_close(&path);
    return error;
}

int wisp__timeline_open(struct wisp__world *world, const char *path_pattern)
{
    struct wisp__timeline *timeline = wisp__calloc(1, sizeof *timeline);
    uint32_t number = atomic_fetch_add(&timelines_made, 1) + 1;
    int error = timeline ? open_file(&timeline->out, path_pattern, "", number) : ENOMEM;
    if (timeline && error == EBUSY)
        error = open_file(&timeline->out, path_pattern, ".%p.%h", number);
    if (error) {
        wisp__free(timeline);
        return wisp__fail(error, "config: cannot open the timeline %.300s: %s", path_pattern,
                          wisp__error_text(error));
    }
    timeline->world = world;
    timeline->number = number;
    timeline->fork_generation = wisp__fork_generation();
    timeline->pid = getpid();
    pthread_mutex_init(&timeline->lock, NULL);
    wisp__put_format(&timeline->out,
                     "[{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"tid\":0,"
                     "\"args\":{\"name\":\"wisp heap %" PRIu32 "\"}}",
                     timeline->pid, number);
    world->timeline = timeline;
    return 0;
}

void wisp__timeline_begin(struct wisp__timeline *timeline)
{
    if (!timeline)
        return;
    pthread_mutex_lock(&timeline->lock);
    wisp__output_begin(&timeline->out);
    pthread_mutex_unlock(&timeline->lock);
}

static bool is_inherited(const struct wisp__timeline *timeline)
{
    return timeline->fork_generation != wisp__fork_generation();
}

static void name_this_thread(struct wisp__timeline *timeline, long tid)
{
    const wisp_thread *t = wisp__this_host()->attachments;
    while (t && (t->world != timeline->world || atomic_load(&t->state) == WISP__EVICTED))
        t = t->next_on_host;
    char system_name[16] = "";
    if (!t)
        prctl(PR_GET_NAME, system_name);
    wisp__put_format(&timeline->out,
                     ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%ld,"
                     "\"args\":{\"name\":",
                     timeline->pid, tid);
    wisp__put_quoted(&timeline->out, t ? t->name : system_name);
    wisp__put(&timeline->out, "}}");
    named_in_timeline = timeline->number;
}

void wisp__timeline_record(struct wisp__timeline *timeline, const char *name, uint64_t start,
                           uint64_t end, const char *unguarded_type)
{
    if (is_inherited(timeline))
        return;
    int saved = errno;
    long tid = syscall(SYS_gettid);
    pthread_mutex_lock(&timeline->lock);
    if (named_in_timeline != timeline->number)
        name_this_thread(timeline, tid);
    wisp__put_format(&timeline->out,
                     ",\n{\"ph\":\"X\",\"cat\":\"wisp\",\"name\":\"%s\",\"pid\":%d,\"tid\":%ld,"
                     "\"ts\":%" PRIu64 ".%03" PRIu64 ",\"dur\":%" PRIu64 ".%03" PRIu64,
                     name, timeline->pid, tid, start / WISP__US, start % WISP__US,
                     (end - start) / WISP__US, (end - start) % WISP__US);
    if (unguarded_type) {
        wisp__put(&timeline->out, ",\"args\":{\"unguarded_type\":");
        wisp__put_quoted(&timeline->out, unguarded_type);
        wisp__put(&timeline->out, "}");
    }
    wisp__put(&timeline->out, "}");
    /* Early, so that a full buffer never cuts an event in two. */
    if (timeline->out.length > timeline->out.capacity / 2)
        wisp__output_flush(&timeline->out);
    pthread_mutex_unlock(&timeline->lock);
    errno = saved;
}

void wisp__timeline_flush(struct wisp__timeline *timeline)
{
    if (!timeline || is_inherited(timeline))
        return;
    pthread_mutex_lock(&timeline->lock);
    int error = wisp__output_flush(&timeline->out);
    bool is_news = error && !timeline->failure_logged;
    timeline->failure_logged |= is_news;
    pthread_mutex_unlock(&timeline->lock);
    if (is_news)
        wisp__log(timeline->world->log, "the timeline ends here: %s", wisp__error_text(error));
}

void wisp__timeline_close(struct wisp__timeline *timeline)
{
    if (!timeline)
        return;
    if (is_inherited(timeline)) {
        timeline->out.length = 0;
    } else {
        wisp__put(&timeline->out, "]\n");
        wisp__timeline_flush(timeline);
        wisp__output_share(&timeline->out);
        pthread_mutex_destroy(&timeline->lock);
    }
    wisp__output_close(&timeline->out);
    wisp__free(timeline);
}
