/* A service whose workers read their config through soft pointers, with no lock, while its files
 * are edited. Run `wisp-config-service examples/config/files`, change a file there, and end it with
 * Ctrl-D. A faulty edit is reported, and the last good version stays. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <wisp.h>
#include <wisp/json.h>
#include <wisp/request.h>

enum {
    WORKERS = 3
};

typedef struct {
    unsigned per_second;
} Limits;
WISP_STATIC_TYPE(Limits, WISP_FIELDS(WISP_VALUE(Limits, per_second)));

typedef struct {
    wisp_string *greeting;
    wisp_soft limits;
} Service;
WISP_STATIC_TYPE(Service, WISP_FIELDS(WISP_REF(Service, greeting, wisp_string),
                                      WISP_SOFT(Service, limits, Limits)));

static wisp_heap *heap;
static wisp_soft service; /* main roots its entry */
static atomic_bool stopping;

static void need(bool ok)
{
    if (!ok) {
        fprintf(stderr, "wisp-config-service: %s\n", wisp_last_error());
        exit(1);
    }
}

/* One request. It finishes with the versions that it started with, whatever is reloaded. */
static void serve(wisp_thread *t, char *reply, size_t size)
{
    wisp_enter(t);
    const Service *config = WISP_SOFT_GET(t, Service, service);
    const Limits *limits = config ? WISP_SOFT_GET(t, Limits, config->limits) : NULL;
    if (limits)
        snprintf(reply, size, "%s, %u per second", wisp_string_data(config->greeting),
                 limits->per_second);
    else
        snprintf(reply, size, "not configured");
    wisp_leave(t);
}

static void *work(void *number)
{
    wisp_thread *t = wisp_attach(heap, "worker");
    need(t);
    char reply[128], last[sizeof reply] = "";
    for (; !atomic_load(&stopping); poll(NULL, 0, 5)) {
        serve(t, reply, sizeof reply);
        if (strcmp(reply, last) != 0)
            printf("worker %d: %s\n", *(const int *)number, reply);
        memcpy(last, reply, sizeof last);
    }
    wisp_detach(t);
    return NULL;
}

static void report(wisp_thread *t, wisp_request *request, void *owner, void *arg)
{
    (void)owner, (void)arg;
    const void *loaded = wisp_request_result(t, request, 0, NULL);
    if (!loaded)
        printf("kept the old version: %s\n", wisp_last_error());
    wisp_request_release(request);
}

static void reload(wisp_thread *t, const char *file, wisp_completions *completions)
{
    const char *ending = strrchr(file, '.');
    if (!ending || strcmp(ending, ".json") != 0)
        return;
    char path[NAME_MAX + sizeof "config/"];
    snprintf(path, sizeof path, "config/%.*s", (int)(ending - file), file);
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    options.reload = true;
    options.on_done = report;
    options.completions = completions;
    wisp_soft soft;
    wisp_enter(t);
    if (wisp_soft_from_path(t, path, &soft) || !wisp_request_load(t, &soft, 1, &options))
        printf("cannot reload: %s\n", wisp_last_error());
    wisp_leave(t);
}

static void reload_edited(wisp_thread *t, int edits, wisp_completions *completions)
{
    _Alignas(struct inotify_event) char events[4096];
    ssize_t length = read(edits, events, sizeof events);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(events + at);
        if (event->len)
            reload(t, event->name, completions);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static void run_until_input_ends(wisp_thread *t, int edits)
{
    wisp_completions *completions = wisp_completions_new(t);
    need(completions);
    struct pollfd ready[] = {{STDIN_FILENO, POLLIN, 0},
                             {edits, POLLIN, 0},
                             {wisp_completions_fd(completions), POLLIN, 0}};
    char typed[256];
    while (poll(ready, 3, -1) >= 0 || errno == EINTR) {
        if (ready[0].revents && read(STDIN_FILENO, typed, sizeof typed) <= 0)
            break;
        if (ready[1].revents)
            reload_edited(t, edits, completions);
        if (ready[2].revents)
            wisp_completions_drain(t, completions);
    }
    wisp_completions_free(t, completions);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "Usage: wisp-config-service DIRECTORY\n");
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    int edits = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (edits < 0 || inotify_add_watch(edits, argv[1], IN_CLOSE_WRITE | IN_MOVED_TO) < 0) {
        perror(argv[1]);
        return 1;
    }
    heap = wisp_heap_create(NULL);
    need(heap);
    wisp_thread *t = wisp_attach(heap, "main");
    need(t && !wisp_type_register(WISP_TYPEOF(Service)) &&
         !wisp_type_register(WISP_TYPEOF(Limits)) && !wisp_json_mount(t, "config", argv[1], NULL));

    /* The request keeps the config alive, in each of its versions, and that keeps its $depends. */
    wisp_enter(t);
    need(!wisp_soft_from_path(t, "config/service", &service));
    wisp_root *root = wisp_root_new(t, service.entry);
    wisp_request *held = wisp_request_load(t, &service, 1, NULL);
    need(root && held && !wisp_request_wait(t, held, WISP_WAIT_FOREVER) &&
         WISP_REQUEST_RESULT(t, Service, held, 0));
    wisp_leave(t);

    pthread_t workers[WORKERS];
    int numbers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        numbers[i] = i + 1;
        int error = pthread_create(&workers[i], NULL, work, &numbers[i]);
        need(!error || !wisp_set_error(error, "cannot start a worker"));
    }
    run_until_input_ends(t, edits);
    atomic_store(&stopping, true);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);

    close(edits);
    wisp_request_release(held);
    wisp_root_free(root);
    wisp_detach(t);
    return wisp_heap_destroy(heap);
}
