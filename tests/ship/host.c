/* A server that knows nothing of wisp. Its thread loads, runs and unloads the module, and then
 * exits, which calls the destructor that wisp left with it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static void *use_module(void *path)
{
    for (int round = 0; round < 2; round++) {
        void *module = dlopen(path, RTLD_NOW);
        void *symbol = module ? dlsym(module, "module_run") : NULL;
        if (!symbol) {
            puts(dlerror());
            return NULL;
        }
        bool (*run)(void);
        memcpy(&run, &symbol, sizeof run);
        if (!run() || dlclose(module) != 0)
            return NULL;
    }
    return path;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    void *result = NULL;
    if (argc == 2 && pthread_create(&thread, NULL, use_module, argv[1]) == 0)
        pthread_join(thread, &result);
    puts(result ? "works" : "fails");
    return 0;
}
