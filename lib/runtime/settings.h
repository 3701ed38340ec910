/* The one table of settings: it checks a wisp_config, reads WISP_OPTIONS, and prints the help from
 * which docs/operating/options.md is made. */
#ifndef WISP_RUNTIME_SETTINGS_H
#define WISP_RUNTIME_SETTINGS_H

#include "base/report.h"

enum wisp__setting_kind {
    WISP__SETTING_NUMBER,
    WISP__SETTING_NUMBER_OR_OFF,
    WISP__SETTING_SIZE,
    WISP__SETTING_SIZE_OR_OFF,
    WISP__SETTING_PATH
};

struct wisp__setting {
    const char *name;
    size_t offset;
    size_t width;
    enum wisp__setting_kind kind;
    uint64_t least;
    uint64_t most;
    uint64_t fallback;        /* zero if the default is worked out elsewhere */
    const char *default_text; /* for such a default */
    const char *help;
};

/* Ends with a NULL name. */
extern const struct wisp__setting wisp__settings[];

static inline bool wisp__setting_is_size(const struct wisp__setting *setting)
{
    return setting->kind == WISP__SETTING_SIZE || setting->kind == WISP__SETTING_SIZE_OR_OFF;
}

static inline bool wisp__setting_may_be_off(const struct wisp__setting *setting)
{
    return setting->kind == WISP__SETTING_NUMBER_OR_OFF ||
           setting->kind == WISP__SETTING_SIZE_OR_OFF;
}

/* Zero, for the default, is always allowed. */
static inline bool wisp__setting_allows(const struct wisp__setting *setting, uint64_t value)
{
    return value == 0 || (value >= setting->least && value <= setting->most) ||
           (wisp__setting_may_be_off(setting) && value == WISP_OFF);
}

/* Overrides `config` from WISP_OPTIONS. A path from there points into `*text`, which the caller
 * frees with wisp__free, after a failure too. */
int wisp__options_apply(wisp_config *config, char **text);

#endif
