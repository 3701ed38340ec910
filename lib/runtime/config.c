#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "base/sized.h"
#include "runtime/heap.h"
#include "runtime/settings.h"

#define HOUR_MS 3600000

#define SETTING(field, kind)                                                                       \
    WISP__QUOTE(field), offsetof(wisp_config, field), sizeof(((wisp_config *)0)->field),           \
        WISP__SETTING_##kind

const struct wisp__setting wisp__settings[] = {
    {SETTING(max_bytes, SIZE), 4 * WISP__PAGE_BYTES, WISP__MAX_SPACE_BYTES, 0, "reserve_bytes",
     "The most bytes of pages in use. Past it, allocation fails."},
    {SETTING(soft_limit_bytes, SIZE_OR_OFF), 4 * WISP__PAGE_BYTES, SIZE_MAX, 0,
     "3/4 of the cgroup's limit, at most max_bytes",
     "The size, off-heap bytes included, that pacing and on_pressure aim to stay under."},
    {SETTING(reserve_bytes, SIZE), WISP__CHUNK_BYTES, WISP__MAX_SPACE_BYTES, 0,
     "64G, or less if refused", "Address space to reserve."},
    {SETTING(min_growth_bytes, SIZE), WISP__KIB, WISP__MAX_SPACE_BYTES, 0,
     "4M, more with many threads", "The least allocation between two collections."},
    {SETTING(huge_pages_after_bytes, SIZE_OR_OFF), WISP__MIB, WISP__MAX_SPACE_BYTES, 4 * WISP__MIB,
     NULL, "Ask for transparent huge pages beyond this size."},
    {SETTING(markers, NUMBER), 1, 256, 0, "the usable CPUs, at most 16", "Threads that mark."},
    {SETTING(growth_percent, NUMBER), 1, 10000, 100, NULL,
     "Collect when this share of the live bytes has been allocated again."},
    {SETTING(alloc_wait_ms, NUMBER), 1, HOUR_MS, 1000, NULL,
     "How long an allocation at max_bytes waits for a collection."},
    {SETTING(collect_wait_ms, NUMBER), 1, HOUR_MS, 3000, NULL,
     "How long wisp_collect lets itself be postponed."},
    {SETTING(max_patience_ms, NUMBER), 1, HOUR_MS, 32, NULL,
     "The longest that stopped threads wait for the next late one."},
    {SETTING(idle_collect_ms, NUMBER_OR_OFF), 1, HOUR_MS, 10000, NULL,
     "Collect a heap that was used but not collected for this long."},

    {SETTING(log, NUMBER), 1, 1, 0, NULL, "Log one line per collection."},
    {SETTING(verify, NUMBER), 1, 1, 0, NULL,
     "Check the heap at each collection, and abort at a fault."},
    {SETTING(torture, NUMBER), 1, UINT32_MAX, 0, "never",
     "Collect at every so many allocations, and fill freed slots with 0xdb."},
    {SETTING(log_open_roots, NUMBER), 1, 1, 0, NULL,
     "Log the roots that are still open when the heap is destroyed."},
    {SETTING(timeline, PATH), 0, UINTPTR_MAX, 0, "none",
     "Write a timeline in Chrome's trace format there. %p is the process id, %h the heap's "
     "number."},
    {0},
};

/* Both supported processors are little-endian, so a narrow field is the start of a wide value. */
static int resolve_setting(wisp_config *config, const struct wisp__setting *setting)
{
    char *field = (char *)config + setting->offset;
    uint64_t value = 0;
    memcpy(&value, field, setting->width);
    if (value == 0)
        memcpy(field, &setting->fallback, setting->width);
    else if (!wisp__setting_allows(setting, value))
        return wisp__fail(EINVAL, "config: %s is %" PRIu64 ", not from %" PRIu64 " to %" PRIu64,
                          setting->name, value, setting->most == 1 ? 0 : setting->least,
                          setting->most);
    return 0;
}

static const struct wisp__sized_struct sized_config = {
    "config", "WISP_CONFIG_INIT", sizeof(wisp_config), offsetof(wisp_config, log)};

int wisp__config_resolve(wisp_config *config, const wisp_config *given, uint32_t *cpus,
                         char **options)
{
    *config = (wisp_config)WISP_CONFIG_INIT;
    int error = given ? wisp__sized_read(&sized_config, config, given) : 0;
    if (!error)
        error = wisp__options_apply(config, options);
    for (const struct wisp__setting *setting = wisp__settings; setting->name && !error; setting++)
        error = resolve_setting(config, setting);
    if (error)
        return error;
    if (config->reserve_bytes && config->max_bytes > config->reserve_bytes)
        return wisp__fail(EINVAL, "config: max_bytes is more than reserve_bytes");

    struct wisp__limits limits = wisp__limits_read("");
    *cpus = limits.cpus;
    if (config->markers == 0)
        config->markers = (uint32_t)wisp__min(limits.cpus, 16);
    if (config->soft_limit_bytes == 0)
        config->soft_limit_bytes =
            limits.memory_bytes == UINT64_MAX ? SIZE_MAX : limits.memory_bytes / 4 * 3;
    else if (config->soft_limit_bytes == WISP_OFF)
        config->soft_limit_bytes = SIZE_MAX;
    if (config->max_bytes)
        config->soft_limit_bytes = wisp__min(config->soft_limit_bytes, config->max_bytes);
    return 0;
}
