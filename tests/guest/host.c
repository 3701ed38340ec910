/* A program for linking.sh. The only pointers to its malloc memory are in wisp's. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <wisp.h>

static wisp_heap *heap;

static void on_log(const char *line, void *arg)
{
    (void)line, (void)arg;
}

static int load_nothing(wisp_thread *t, wisp_load *load, void *arg)
{
    (void)t, (void)load, (void)arg;
    return 1;
}

/* On a thread that then ends, so that no stack holds a copy. */
static void *set_up(void *leak)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.on_log = on_log;
    config.log_arg = malloc(100);
    heap = wisp_heap_create(&config);
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_nothing;
    loader.arg = malloc(200);
    if (wisp_mount(wisp_current(heap), "m", &loader) != 0)
        abort();
    return leak ? malloc(12345) : NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, set_up, argc > 1 ? argv[1] : NULL) != 0 ||
        pthread_join(thread, NULL) != 0)
        return 1;
    /* The names on standard input that the process can see. */
    char name[256];
    while (scanf("%255s", name) == 1)
        if (dlsym(RTLD_DEFAULT, name))
            puts(name);
    return 0;
}
