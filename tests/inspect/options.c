/* WISP_OPTIONS. */
#include "../core/fixture.h"
#include "runtime/heap.h"
#include "runtime/settings.h"

static wisp_heap *create_with(const char *options, wisp_config config)
{
    test_log.text[0] = '\0';
    config.on_log = keep_log_line;
    setenv("WISP_OPTIONS", options, 1);
    wisp_heap *heap = wisp_heap_create(&config);
    unsetenv("WISP_OPTIONS");
    return heap;
}

static wisp_config resolved(const char *options)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = 3;
    config.growth_percent = 50;
    wisp_heap *heap = create_with(options, config);
    if (!heap)
        printf("# %s: %s\n", options, wisp_last_error());
    REQUIRE(heap);
    config = heap->config;
    CHECK_EQ(wisp_heap_destroy(heap), 0);
    return config;
}

static void sizes_take_any_spelling(void)
{
    static const char *const spellings[] = {"max_bytes=64M",
                                            "max_bytes=64MiB",
                                            "max_bytes=64m",
                                            "max_bytes=64 mb",
                                            "max_bytes=65536K",
                                            "max_bytes=67108864",
                                            "max_bytes=1G,max_bytes=64M",
                                            " max_bytes = 64M , log = 0 ,",
                                            "log=0 max_bytes = 64 MiB\tverify=0\n"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        CHECK_EQ(resolved(spellings[i]).max_bytes, 64 * MIB);
}

static void options_override_only_what_they_name(void)
{
    CHECK_EQ(resolved("huge_pages_after_bytes=64M").huge_pages_after_bytes, 64 * MIB);
    CHECK_EQ(resolved("huge_pages_after_bytes=off").huge_pages_after_bytes, WISP_OFF);
    CHECK(resolved("soft_limit_bytes=off").soft_limit_bytes == SIZE_MAX);
    CHECK_EQ(resolved("soft_limit_bytes=off,max_bytes=4M").soft_limit_bytes, 4 * MIB);
    wisp_config config = resolved("markers=5,idle_collect_ms=off");
    CHECK_EQ(config.markers, 5);
    CHECK_EQ(config.growth_percent, 50);
    CHECK_EQ(config.idle_collect_ms, WISP_OFF);
    CHECK_EQ(resolved("growth_percent=0").growth_percent, 100);
    CHECK_EQ(resolved("").markers, 3);
}

/* So a field added to wisp_config cannot be left out of the table. */
static void every_field_but_the_callbacks_is_an_option(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    size_t bytes = sizeof config.size + 3 * (sizeof config.on_log + sizeof config.log_arg);
    for (const struct wisp__setting *setting = wisp__settings; setting->name; setting++) {
        bytes += setting->width;
        if (setting->kind == WISP__SETTING_PATH)
            continue;
        char option[100];
        snprintf(option, sizeof option, "%s=%" PRIu64, setting->name, setting->least);
        config = resolved(option);
        CHECK(memcmp((char *)&config + setting->offset, &setting->least, setting->width) == 0);
    }
    CHECK(sizeof config - bytes <= sizeof(uint32_t)); /* one gap, before the first callback */
}

static void mistakes_are_named(void)
{
    static const char *const mistakes[][2] = {
        {"log=1,max_byte=1M", "unknown option \"max_byte\""},
        {"=1", "unknown option \"\""},
        {"a\nb\xff=1", "\"a\\x0ab\\xff\""},
        {"verify", "verify needs a value"},
        {"verify=", "verify is \"\", but takes 0 or 1"},
        {"verify=2", "verify is \"2\""},
        {"markers=-1", "markers is \"-1\", but takes 1 to 256"},
        {"markers=off", "markers is \"off\""},
        {"markers=2k", "markers is \"2k\""},
        {"markers=4294967297", "markers is \"4294967297\""},
        {"max_bytes=1.5G", "max_bytes is \"1.5G\", but takes 128K to 64G"},
        {"max_bytes=64Q", "max_bytes is \"64Q\""},
        {"max_bytes=1", "max_bytes is \"1\""},
        {"soft_limit_bytes=16777217T", "soft_limit_bytes is"},
        {"soft_limit_bytes=99999999999999999999", "soft_limit_bytes is"},
        {"max_bytes=1G,reserve_bytes=64M", "max_bytes is more than reserve_bytes"}};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        CHECK(!create_with(mistakes[i][0], (wisp_config)WISP_CONFIG_INIT));
        CHECK_EQ(errno, EINVAL);
        if (!CHECK(strstr(wisp_last_error(), mistakes[i][1]) && log_has(mistakes[i][1])))
            printf("# it said: %s\n", wisp_last_error());
    }
}

static void help_lists_every_option(void)
{
    resolved("help=1");
    for (const struct wisp__setting *setting = wisp__settings; setting->name; setting++)
        CHECK(log_has(setting->name) && log_has(setting->help));
}

int main(void)
{
    TAP_RUN(sizes_take_any_spelling);
    TAP_RUN(options_override_only_what_they_name);
    TAP_RUN(every_field_but_the_callbacks_is_an_option);
    TAP_RUN(mistakes_are_named);
    TAP_RUN(help_lists_every_option);
    return tap_done();
}
