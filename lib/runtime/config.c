#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "runtime/heap.h"

#define HOUR_MS 3600000

struct setting {
    const char *name;
    size_t offset;
    size_t width;
    uint64_t least;
    uint64_t most;
    uint64_t fallback; /* zero if the default is worked out elsewhere */
    bool may_be_off;
};

#define SETTING(field) #field, offsetof(wisp_config, field), sizeof(((wisp_config *)0)->field)

static const struct setting settings[] = {
    {SETTING(max_bytes), 4 * WISP__PAGE_BYTES, WISP__MAX_SPACE_BYTES, 0, false},
    {SETTING(soft_limit_bytes), 4 * WISP__PAGE_BYTES, SIZE_MAX, 0, false},
    {SETTING(reserve_bytes), WISP__CHUNK_BYTES, WISP__MAX_SPACE_BYTES, 0, false},
    {SETTING(min_growth_bytes), WISP__KIB, WISP__MAX_SPACE_BYTES, 0, false},
    {SETTING(markers), 1, 256, 0, false},
    {SETTING(growth_percent), 1, 10000, 100, false},
    {SETTING(alloc_wait_ms), 1, HOUR_MS, 1000, false},
    {SETTING(collect_wait_ms), 1, HOUR_MS, 3000, false},
    {SETTING(max_patience_ms), 1, HOUR_MS, 32, false},
    {SETTING(idle_collect_ms), 1, HOUR_MS, 10000, true},
    {SETTING(huge_pages_after_mib), 1, WISP__MAX_SPACE_BYTES / WISP__MIB, 4, true},
};

/* Both supported processors are little-endian, so a narrow field is the start of a wide value. */
static int resolve_setting(wisp_config *config, const struct setting *setting)
{
    char *field = (char *)config + setting->offset;
    uint64_t value = 0;
    memcpy(&value, field, setting->width);
    if (value == 0)
        memcpy(field, &setting->fallback, setting->width);
    else if ((value < setting->least || value > setting->most) &&
             !(setting->may_be_off && value == WISP_OFF))
        return wisp__fail(EINVAL, "config: %s is %" PRIu64 ", not from %" PRIu64 " to %" PRIu64,
                          setting->name, value, setting->least, setting->most);
    return 0;
}

/* A program built against later headers works as long as it leaves the later settings alone. */
static int copy_given(wisp_config *config, const wisp_config *given)
{
    enum {
        LARGEST_PLAUSIBLE = 4096
    };
    if (given->size < offsetof(wisp_config, log_arg) + sizeof given->log_arg ||
        given->size > LARGEST_PLAUSIBLE)
        return wisp__fail(EINVAL, "config: size is %zu; start from WISP_CONFIG_INIT", given->size);
    memcpy(config, given, wisp__min(given->size, sizeof *config));
    for (size_t i = sizeof *config; i < given->size; i++)
        if (((const char *)given)[i] != 0)
            return wisp__fail(EINVAL, "config: a setting is newer than this version of wisp");
    return 0;
}

int wisp__config_resolve(wisp_config *config, const wisp_config *given, uint32_t *cpus)
{
    *config = (wisp_config)WISP_CONFIG_INIT;
    int error = given ? copy_given(config, given) : 0;
    for (size_t i = 0; i < sizeof settings / sizeof *settings && !error; i++)
        error = resolve_setting(config, &settings[i]);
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
    if (config->max_bytes)
        config->soft_limit_bytes = wisp__min(config->soft_limit_bytes, config->max_bytes);
    return 0;
}
