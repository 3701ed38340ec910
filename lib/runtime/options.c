/* WISP_OPTIONS: name=value, name=value, ... */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/offheap.h"
#include "runtime/settings.h"

#define SPACES " \t\r\n"
enum {
    RANGE_TEXT_BYTES = 80
};

static const char unit_letters[] = "KMGT";

static void format_amount(char out[RANGE_TEXT_BYTES / 3], const struct wisp__setting *setting,
                          uint64_t amount)
{
    size_t units = 0;
    for (; wisp__setting_is_size(setting) && amount % 1024 == 0 && units < 4; units++)
        amount /= 1024;
    (void)snprintf(out, RANGE_TEXT_BYTES / 3, "%" PRIu64 "%.*s", amount, units != 0,
                   &unit_letters[units ? units - 1 : 0]);
}

static void format_range(char out[RANGE_TEXT_BYTES], const struct wisp__setting *setting)
{
    char least[RANGE_TEXT_BYTES / 3];
    char most[RANGE_TEXT_BYTES / 3];
    format_amount(least, setting, setting->least);
    format_amount(most, setting, setting->most);
    const char *or_off = wisp__setting_may_be_off(setting) ? ", or off" : "";
    if (setting->kind == WISP__SETTING_PATH)
        (void)snprintf(out, RANGE_TEXT_BYTES, "a path");
    else if (setting->most == 1)
        (void)snprintf(out, RANGE_TEXT_BYTES, "0 or 1");
    else if (setting->most == UINT64_MAX)
        (void)snprintf(out, RANGE_TEXT_BYTES, "%s or more%s", least, or_off);
    else
        (void)snprintf(out, RANGE_TEXT_BYTES, "%s to %s%s", least, most, or_off);
}

static void print_help(const wisp_config *config)
{
    struct wisp__log log = {config->on_log, config->log_arg};
    wisp__log(&log, "WISP_OPTIONS=name=value,... Sizes take K, M, G or T. 0 selects the default.");
    for (const struct wisp__setting *setting = wisp__settings; setting->name; setting++) {
        char range[RANGE_TEXT_BYTES];
        char fallback[RANGE_TEXT_BYTES / 3];
        format_range(range, setting);
        format_amount(fallback, setting, setting->fallback);
        wisp__log(&log, "  %s (%s; default: %s): %s", setting->name, range,
                  setting->default_text ? setting->default_text : fallback, setting->help);
    }
}

/* Gives how far the unit shifts, or -1. */
static int shift_of_unit(const char *unit)
{
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 0;
    for (int i = 0; unit_letters[i]; i++)
        if (strncasecmp(unit, &unit_letters[i], 1) == 0 &&
            (!unit[1] || strcasecmp(unit + 1, "B") == 0 || strcasecmp(unit + 1, "iB") == 0))
            return 10 * (i + 1);
    return -1;
}

static bool parse_amount(const struct wisp__setting *setting, const char *text, uint64_t *amount)
{
    if (wisp__setting_may_be_off(setting) && strcasecmp(text, "off") == 0) {
        *amount = WISP_OFF;
        return true;
    }
    if (*text < '0' || *text > '9')
        return false;
    char *unit;
    errno = 0;
    *amount = strtoull(text, &unit, 10);
    unit += strspn(unit, SPACES);
    int shift = shift_of_unit(unit);
    if (errno || shift < 0 || (*unit && !wisp__setting_is_size(setting)) ||
        *amount > UINT64_MAX >> shift)
        return false;
    *amount <<= shift;
    return wisp__setting_allows(setting, *amount);
}

/* Cuts the spaces from both ends. */
static char *trim(char *text)
{
    text += strspn(text, SPACES);
    size_t length = strlen(text);
    while (length != 0 && strchr(SPACES, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

/* A space may stand for the comma after a number. Ends `value` there, and gives what follows. */
static char *cut_at_next_option(char *value)
{
    char *at = strchr(value, '=');
    if (!at)
        return NULL;
    while (at > value && strchr(SPACES, at[-1]))
        at--;
    while (at > value && !strchr(SPACES, at[-1]))
        at--;
    if (at == value)
        return NULL;
    at[-1] = '\0';
    return at;
}

/* Applies the option at `*rest`, and leaves there what follows it before the comma, or NULL. */
static int apply_option(wisp_config *config, char **rest, uint64_t *help)
{
    static const struct wisp__setting help_setting = {.name = "help", .least = 1, .most = 1};
    char *value = *rest;
    const char *name = trim(strsep(&value, "="));
    *rest = NULL;
    if (!*name && !value)
        return 0;
    const struct wisp__setting *setting = wisp__settings;
    while (setting->name && strcmp(setting->name, name) != 0)
        setting++;
    if (strcmp(name, help_setting.name) == 0)
        setting = &help_setting;
    if (!setting->name)
        return wisp__fail(EINVAL, "WISP_OPTIONS: unknown option \"%.100s\"; help=1 lists them",
                          name);
    if (!value)
        return wisp__fail(EINVAL, "WISP_OPTIONS: %s needs a value, as in %s=1", name, name);

    char *field = (char *)config + setting->offset;
    if (setting->kind == WISP__SETTING_PATH) {
        value = trim(value);
        memcpy(field, &value, sizeof value);
        return 0;
    }
    *rest = cut_at_next_option(value);
    value = trim(value);
    uint64_t amount;
    if (!parse_amount(setting, value, &amount)) {
        char range[RANGE_TEXT_BYTES];
        format_range(range, setting);
        return wisp__fail(EINVAL, "WISP_OPTIONS: %s is \"%.100s\", but takes %s", name, value,
                          range);
    }
    if (setting == &help_setting)
        *help = amount;
    else
        memcpy(field, &amount, setting->width);
    return 0;
}

int wisp__options_apply(wisp_config *config, char **text)
{
    const char *given = secure_getenv("WISP_OPTIONS");
    if (!given)
        return 0;
    char *rest = *text = wisp__strdup(given);
    if (!rest)
        return wisp__fail(ENOMEM, "WISP_OPTIONS: no memory to read it");
    uint64_t help = 0;
    int error = 0;
    while (rest && !error)
        for (char *option = strsep(&rest, ","); option && !error;)
            error = apply_option(config, &option, &help);
    if (help)
        print_help(config);
    return error;
}
