/* What a load takes beside its objects is bounded by the text, is counted, and goes back. */
#include "base/testing.h"
#include "folder.h"
#include "types.h"

static wisp_thread *t;
static uint64_t peak_external;

typedef struct {
    int unused;
} Hooked;

static int do_nothing(wisp_thread *thread, void *self)
{
    (void)thread, (void)self;
    return 0;
}
WISP_STATIC_TYPE(Hooked, .loaded = do_nothing);

typedef struct {
    wisp_array *nodes, *hooked;
    wisp_map *by_name;
} World;
WISP_STATIC_TYPE(World,
                 WISP_FIELDS(WISP_ARRAY(World, nodes, WISP_OF_REFS(Node)),
                             WISP_ARRAY(World, hooked, WISP_OF_REFS(Hooked)),
                             WISP_MAP(World, by_name, WISP_MAP_BYTE_KEYS, WISP_MAP_WEAK, Node)));

/* In these ' stands for ", and # for the item's number. */
static const struct shape {
    const char *start, *item, *end;
    unsigned times_the_text;
} shapes[] = {
    {"{'nodes':[", "{'$id':'#','id':#,'next':{'$ref':'#'},'other':null},", "]}", 4},
    {"{'nodes':[", "{'id':#},", "]}", 4},
    {"{'nodes':[{'$id':''},", "{'$ref':''},", "]}", 8},
    {"{'nodes':[{'$id':''}],'by_name':{", "'#':{'$ref':''},", "}}", 8},
    {"{'hooked':[", "{},", "]}", 12},
    {"{'z':[", "NaN,", "]}", 8},
    {"{'z':[", "0,", "]}", 8},
    {"{'z':[", "[[[[[[[[]]]]]]]],", "]}", 8},
    {"{'z':{", "'#':0,", "}}", 8},
    {"{'z':'", "abcdefgh\\n", "'}", 8},
};

static size_t put(FILE *file, const char *text, int number)
{
    size_t size = 0;
    for (; *text; text++)
        size += *text == '#' ? (size_t)fprintf(file, "%d", number)
                             : fputc(*text == '\'' ? '"' : *text, file) != EOF;
    return size;
}

static size_t write_shape(const struct shape *shape, size_t bytes)
{
    FILE *file = fopen(scratch("world.json"), "w");
    REQUIRE(file);
    size_t size = put(file, shape->start, 0);
    for (int number = 1; size < bytes; number++)
        size += put(file, shape->item, number);
    size += put(file, shape->end, 0);
    REQUIRE(fclose(file) == 0);
    return size;
}

static void ignore(const char *line, void *arg)
{
    (void)line, (void)arg;
}

static World *load_world(void)
{
    wisp_json_options options = options_for(WISP_TYPEOF(World));
    options.strict = false;
    options.on_warning = ignore;
    return wisp_json_load(t, scratch("world.json"), &options);
}

static void note_peak(const char *step)
{
    if (strcmp(step, "json.grown") != 0)
        return;
    uint64_t external = stats_of(t).external_bytes;
    peak_external = external > peak_external ? external : peak_external;
}

static void each_shape_stays_within_its_bound(void)
{
    wisp__test_on_step = note_peak;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        size_t size = write_shape(&shapes[i], MIB);
        peak_external = 0;
        CHECK(load_world());
        printf("# shape %zu: %.1f times the text\n", i, (double)peak_external / (double)size);
        CHECK(peak_external > size && peak_external <= shapes[i].times_the_text * size);
        CHECK_EQ(stats_of(t).external_bytes, 0);
    }
    wisp__test_on_step = (void (*)(const char *))0;
}

typedef struct {
    Node *to, *also;
    char large[4000];
} Wide;
WISP_STATIC_TYPE(Wide, WISP_FIELDS(WISP_REF(Wide, to, Node), WISP_REF(Wide, also, Node)));

typedef struct {
    Node *node;
    wisp_array *wides;
} Wides;
WISP_STATIC_TYPE(Wides, WISP_FIELDS(WISP_REF(Wides, node, Node),
                                    WISP_ARRAY(Wides, wides, WISP_OF_STRUCTS(Wide))));

static void structs_that_wait_for_a_ref_are_not_kept_twice(void)
{
    static const struct shape shape = {"{'wides':[", "{'to':{'$ref':'a'},'also':{'$ref':'a'}},",
                                       "],'node':{'$id':'a'}}", 0};
    size_t count = write_shape(&shape, 400 * KIB) / strlen(shape.item);
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = count * sizeof(Wide) * 3 / 2;
    wisp_thread *other = open_heap(&config);
    wisp_json_options options = options_for(WISP_TYPEOF(Wides));
    wisp_enter(other);
    Wides *all = wisp_json_load(other, scratch("world.json"), &options);
    REQUIRE(all && all->node);
    for (size_t i = 0; i < wisp_array_length(all->wides); i++) {
        Wide wide;
        REQUIRE(wisp_array_get(other, all->wides, i, WISP_OF_STRUCTS(Wide), &wide) == 0);
        REQUIRE(wide.to == all->node && wide.also == all->node);
    }
    CHECK_EQ(wisp_array_length(all->wides), count);
    wisp_leave(other);
    close_heap(other);
}

static size_t resident_bytes(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    return strtoul(strchr(line, ' '), NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

static void the_memory_goes_back_to_the_system(void)
{
    bool is_under_a_tool = getenv("WISP_TEST_RUNNER");
#ifdef SANITIZED
    is_under_a_tool = true;
#endif
    if (is_under_a_tool) {
        tap_skip("the tool keeps memory");
        return;
    }
    size_t size = write_shape(&(struct shape){"{'z':[", "NaN,", "]}", 0}, 8 * MIB);
    size_t before = resident_bytes();
    CHECK(load_world() && load_world());
    CHECK(resident_bytes() < before + size / 2);
}

static long allowed;

static bool is_past_the_budget(const char *resource)
{
    return strcmp(resource, "json") == 0 && allowed-- == 0;
}

static void a_failed_load_gives_all_back(void)
{
    write_shape(&(struct shape){"{'nodes':[{'$id':'\\n'},", "{'$ref':'\\n'},", "]}", 0}, 80 * KIB);
    wisp__test_should_fail = is_past_the_budget;
    long budget = 0;
    for (allowed = 0; !load_world(); allowed = ++budget) {
        REQUIRE(errno == ENOMEM);
        CHECK_EQ(stats_of(t).external_bytes, 0);
    }
    wisp__test_should_fail = (bool (*)(const char *))0;
    CHECK(budget > 0 && allowed >= 0);
}

/* POSIX lets a call that succeeds change errno. */
static bool succeed_with_enomem(const char *resource)
{
    (void)resource;
    errno = ENOMEM;
    return false;
}

static void a_stale_errno_is_not_a_lack_of_memory(void)
{
    wisp__test_should_fail = succeed_with_enomem;
    write_shape(&(struct shape){"{'z':'", "text", "'}", 0}, 40 * KIB);
    CHECK(load_world());
    write_shape(&(struct shape){"{'z':'", "text", "' x}", 0}, 40 * KIB);
    CHECK(!load_world() && errno == EINVAL);
    wisp__test_should_fail = (bool (*)(const char *))0;
}

int main(void)
{
    ignore_verify_and_torture();
    make_scratch_folder();
    t = open_heap(NULL);
    wisp_enter(t);
    TAP_RUN(each_shape_stays_within_its_bound);
    TAP_RUN(structs_that_wait_for_a_ref_are_not_kept_twice);
    TAP_RUN(the_memory_goes_back_to_the_system);
    TAP_RUN(a_failed_load_gives_all_back);
    TAP_RUN(a_stale_errno_is_not_a_lack_of_memory);
    wisp_leave(t);
    close_heap(t);
    return tap_done();
}
