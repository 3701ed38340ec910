#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "base/sized.h"
#include "collect/request.h"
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
     "The footprint, side tables and off-heap bytes included, that the heap aims to stay under."},
    {SETTING(reserve_bytes, SIZE), WISP__CHUNK_BYTES, WISP__MAX_SPACE_BYTES, 0,
     "64G, or less if refused", "Address space to reserve."},
    {SETTING(min_growth_bytes, SIZE), WISP__KIB, WISP__MAX_SPACE_BYTES, 0,
     "4M, more with many threads", "The least allocation between two collections."},
    {SETTING(huge_pages_after_bytes, SIZE_OR_OFF), WISP__MIB, WISP__MAX_SPACE_BYTES, 4 * WISP__MIB,
     NULL, "Ask for transparent huge pages beyond this size."},
    {SETTING(markers, NUMBER), 1, 256, 0, "the usable CPUs, at most 16", "Threads that mark."},
    {SETTING(growth_percent, NUMBER), 1, 10000, 100, NULL,
     "Collect when this share of the live bytes, roots included, has been allocated again."},
    {SETTING(alloc_wait_ms, NUMBER), 1, HOUR_MS, 1000, NULL,
     "How long an allocation at max_bytes waits for a collection."},
    {SETTING(collect_wait_ms, NUMBER), 1, HOUR_MS, 3000, NULL,
     "How long wisp_collect lets itself be postponed."},
    {SETTING(max_patience_ms, NUMBER), 1, HOUR_MS, 0, "32, more for busy threads as debt grows",
     "The longest that stopped threads wait for the next late one."},
    {SETTING(idle_collect_ms, NUMBER_OR_OFF), 1, HOUR_MS, 0, "10000 if quiet, 180000 if busy",
     "Collect a heap that was used but not collected for this long."},
    {SETTING(concurrent, NUMBER), 1, 1, 0, NULL,
     "Mark beside the program, for short pauses with guarded types."},

    {SETTING(log, NUMBER), 1, 1, 0, NULL, "Log one line per collection."},
    {SETTING(verify, NUMBER), 1, 1, 0, NULL,
     "Check the heap at each collection, and abort at a fault. Log globals that need a root."},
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

static size_t soft_limit_within(size_t max_bytes, size_t soft_limit_bytes)
{
    size_t limit = soft_limit_bytes == WISP_OFF ? SIZE_MAX : soft_limit_bytes;
    return max_bytes ? wisp__min(limit, max_bytes) : limit;
}

int wisp__config_resolve(wisp_config *config, const wisp_config *given, uint32_t *cpus,
                         char **options)
{
    *config = (wisp_config)WISP_CONFIG_INIT;
    int error = given ? wisp__sized_read(&sized_config, config, given) : 0;
    /* The size tells which phases the program knows. */
    config->size = given ? given->size : config->size;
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
    config->soft_limit_bytes = soft_limit_within(config->max_bytes, config->soft_limit_bytes);
    return 0;
}

static bool may_change(const struct wisp__setting *setting)
{
    return setting->offset == offsetof(wisp_config, growth_percent) ||
           setting->offset == offsetof(wisp_config, soft_limit_bytes);
}

static int check_changes(wisp_config *changes)
{
    static const char zeros[sizeof(uint64_t)];
    if (changes->on_pressure || changes->pressure_arg || changes->on_log || changes->log_arg ||
        changes->on_phase || changes->phase_arg)
        return wisp__fail(EINVAL, "wisp_heap_configure: a heap's callbacks cannot change");
    int error = 0;
    for (const struct wisp__setting *setting = wisp__settings; setting->name && !error; setting++)
        if (memcmp((const char *)changes + setting->offset, zeros, setting->width) != 0)
            error =
                may_change(setting)
                    ? resolve_setting(changes, setting)
                    : wisp__fail(EINVAL, "wisp_heap_configure: %s cannot change", setting->name);
    return error;
}

int wisp_heap_configure(wisp_heap *heap, const wisp_config *given)
{
    if (!heap || !given)
        return wisp__fail(EINVAL, "wisp_heap_configure: the heap or the config is NULL");
    wisp_config changes = WISP_CONFIG_INIT;
    int error = wisp__sized_read(&sized_config, &changes, given);
    if (error || (error = check_changes(&changes)))
        return error;
    struct wisp__account *account = &heap->collector.account;
    if (changes.growth_percent)
        atomic_store(&account->growth_percent, changes.growth_percent);
    if (changes.soft_limit_bytes) {
        size_t limit = soft_limit_within(heap->config.max_bytes, changes.soft_limit_bytes);
        /* A heap that allocates nothing would otherwise never hear that it is now too large. */
        if (limit < atomic_exchange(&account->soft_limit_bytes, limit) &&
            limit < wisp__account_footprint(account))
            wisp__request_collection(&heap->collector, WISP__CAUSE_LIMIT);
    }
    return 0;
}
