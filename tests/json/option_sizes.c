/* Every option struct, as programs built against earlier and later headers would pass it. */
#include <wisp/json.h>

#include "../assets/fixture.h"

static wisp_thread *t;

/* Each gives 0 or the call's error. */

static int use_config(const void *options)
{
    wisp_heap *heap = wisp_heap_create(options);
    return heap ? wisp_heap_destroy(heap) : errno;
}

static int use_map_options(const void *options)
{
    wisp_map *map = wisp_map_new(t, options);
    return map ? wisp_map_put(t, map, wisp_key_int(1), map, NULL) : errno;
}

static int use_loader(const void *options)
{
    int error = wisp_mount(t, "b", options);
    return error ? error : wisp_unmount(t, "b");
}

static int use_request_options(const void *options)
{
    wisp_request *request = wisp_request_load(t, NULL, 0, options);
    wisp_request_release(request);
    return request ? 0 : errno;
}

static int use_json_options(const void *options)
{
    return wisp_json_parse(t, "{}", 2, options) ? 0 : errno;
}

/* The struct is in a block of `size` bytes that is followed by bytes that no field may hold. */
static int use_with_size(int (*use)(const void *), const void *options, size_t size,
                         char last_later_byte)
{
    static _Alignas(max_align_t) char block[512];
    size_t known = *(const size_t *)options;
    memset(block, 0xff, sizeof block);
    memset(block, 0, size < sizeof block ? size : sizeof block);
    memcpy(block, options, size < known ? size : known);
    memcpy(block, &size, sizeof size);
    if (last_later_byte)
        block[size - 1] = last_later_byte;
    return use(block);
}

static void check_sizes(int (*use)(const void *), const void *options, size_t least,
                        const char *initializer)
{
    size_t known = *(const size_t *)options;
    REQUIRE(least < known);
    for (size_t size = least; size <= known + 64; size += sizeof size)
        CHECK_EQ(use_with_size(use, options, size, 0), 0);
    CHECK_EQ(use_with_size(use, options, known + 16, 1), EINVAL);
    CHECK(strstr(wisp_last_error(), "newer than this version"));
    const size_t impossible[] = {0, 1, known - 1, 100000, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(impossible); i++) {
        CHECK_EQ(use_with_size(use, options, impossible[i], 0), EINVAL);
        CHECK(strstr(wisp_last_error(), initializer));
    }
}

static void smaller_and_larger_structs_are_read(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    check_sizes(use_config, &config, offsetof(wisp_config, log), "WISP_CONFIG_INIT");

    wisp_enter(t);
    wisp_map_options map = WISP_MAP_OPTIONS_INIT;
    map.keys = WISP_MAP_INT_KEYS;
    check_sizes(use_map_options, &map, offsetof(wisp_map_options, value_type),
                "WISP_MAP_OPTIONS_INIT");

    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_item;
    check_sizes(use_loader, &loader, offsetof(wisp_loader, arg), "WISP_LOADER_INIT");

    wisp_request_options request = WISP_REQUEST_OPTIONS_INIT;
    check_sizes(use_request_options, &request, sizeof(size_t), "WISP_REQUEST_OPTIONS_INIT");

    wisp_json_options json = WISP_JSON_OPTIONS_INIT;
    json.type = WISP_TYPEOF(Other);
    check_sizes(use_json_options, &json, offsetof(wisp_json_options, max_bytes),
                "WISP_JSON_OPTIONS_INIT");
    wisp_leave(t);
}

static void a_description_stays_inside_a_smaller_struct(void)
{
    wisp_enter(t);
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.values = WISP_MAP_WEAK;
    options.value_type = WISP_TYPEOF(Item);
    wisp_map_options smaller = {.size = offsetof(wisp_map_options, value_type)};
    CHECK_EQ(wisp_map_describe(t, wisp_map_new(t, &options), &smaller), 0);
    CHECK_EQ(smaller.size, offsetof(wisp_map_options, value_type));
    CHECK(smaller.values == WISP_MAP_WEAK && !smaller.value_type);
    wisp_leave(t);
}

int main(void)
{
    t = open_heap(NULL);
    TAP_RUN(smaller_and_larger_structs_are_read);
    TAP_RUN(a_description_stays_inside_a_smaller_struct);
    close_heap(t);
    return tap_done();
}
