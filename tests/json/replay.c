/* Runs a fuzzer without libFuzzer: on its corpus, and on seeded mutations of each file. */
#include <glob.h>

#include "../support.h"
#include "fuzz.h"

enum {
    MUTATIONS = 300,
    MAX_BYTES = 8192
};

static void replay(const char *name, uint64_t *random)
{
    static uint8_t original[MAX_BYTES], changed[MAX_BYTES];
    FILE *file = fopen(name, "rb");
    REQUIRE(file);
    size_t size = fread(original, 1, sizeof original, file);
    REQUIRE(fclose(file) == 0 && size > 0);
    LLVMFuzzerTestOneInput(original, size);
    for (int i = 0; i < MUTATIONS; i++) {
        memcpy(changed, original, size);
        size_t to = tap_random(random) % size, from = tap_random(random) % size;
        size_t room = size - (to > from ? to : from), length = 1 + tap_random(random) % 12;
        memcpy(changed + to, original + from, length < room ? length : room);
        if (i % 4 == 0)
            changed[from] = (uint8_t)tap_random(random);
        LLVMFuzzerTestOneInput(changed, i % 16 ? size : to);
    }
}

static void the_corpus_and_its_mutations_pass(void)
{
    char pattern[4096];
    const char *top = getenv("top_srcdir");
    snprintf(pattern, sizeof pattern, "%s/tests/json/corpus/%s/*", top ? top : ".", fuzz_corpus);
    glob_t files;
    REQUIRE(glob(pattern, 0, NULL, &files) == 0);
    uint64_t random = tap_seed();
    for (size_t i = 0; i < files.gl_pathc; i++)
        replay(files.gl_pathv[i], &random);
    globfree(&files);
    CHECK(fuzz_accepted > 0);
}

int main(void)
{
    TAP_RUN(the_corpus_and_its_mutations_pass);
    return tap_done();
}
