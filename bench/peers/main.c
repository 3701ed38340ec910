/* The entry point of each peer's program. */
#include "bench/harness/harness.h"

#include <dlfcn.h>

/* A malloc that came from the wrong library would go unnoticed, and make every figure wrong. */
static void check_malloc(const char *peer)
{
    static const char *const allocators[] = {"jemalloc", "mimalloc"};
    Dl_info library;
    if (!dladdr(dlsym(RTLD_DEFAULT, "malloc"), &library))
        bench_fail("%s: cannot tell which malloc is in use", peer);
    const char *slash = strrchr(library.dli_fname, '/');
    const char *file = slash ? slash + 1 : library.dli_fname;
    for (size_t i = 0; i < COUNT_OF(allocators); i++)
        if ((strstr(file, allocators[i]) != NULL) != (strcmp(peer, allocators[i]) == 0))
            bench_fail("%s has the malloc of %s", peer, library.dli_fname);
}

int main(int argc, char **argv)
{
    if (argc > 3)
        check_malloc(argv[3]);
    return bench_do_job(argc, argv);
}
