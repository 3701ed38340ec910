/* From samples to medians, ratios and verdicts. */
#include "bench/driver/driver.h"

Metric *find_metric(Entrant *entrant, const char *name)
{
    for (size_t i = 0; i < entrant->metric_count; i++)
        if (strcmp(entrant->metrics[i].name, name) == 0)
            return &entrant->metrics[i];
    return NULL;
}

static void take_median(Metric *metric)
{
    double sorted[MAX_ROUNDS];
    memcpy(sorted, metric->samples, sizeof sorted);
    metric->median = sort_for_median(sorted, metric->count);
    metric->least = sorted[0];
    metric->most = sorted[metric->count - 1];
}

/* The form of wisp that `other` is compared with. */
static Entrant *subject_for(Result *result, const Entrant *other)
{
    for (size_t i = 0; i < result->entrant_count; i++) {
        Entrant *entrant = &result->entrants[i];
        if (entrant != other && strcmp(entrant->peer, "wisp") == 0 &&
            strcmp(entrant->option, other->option) == 0)
            return entrant;
    }
    return &result->entrants[0];
}

static void compare(Result *result, const Entrant *entrant, Metric *metric)
{
    Entrant *subject = subject_for(result, entrant);
    double judged = metric->median;
    if (subject != entrant) {
        const Metric *own = find_metric(subject, metric->name);
        if (!own || metric->median <= 0)
            return;
        metric->subject = subject->label;
        judged = metric->ratio = own->median / metric->median;
    }
    for (size_t i = 0; i < BENCH_MAX_TARGETS; i++) {
        const bench_target *target = &result->row->targets[i];
        if (target->metric && strcmp(target->metric, metric->name) == 0 &&
            strcmp(target->peer, entrant->label) == 0) {
            metric->target = target;
            metric->met = judged <= target->limit;
        }
    }
}

void summarize(Result *result)
{
    Entrant *end = result->entrants + result->entrant_count;
    for (Entrant *entrant = result->entrants; entrant < end; entrant++) {
        if (entrant->status != MEASURED)
            entrant->metric_count = 0;
        for (size_t i = 0; i < entrant->metric_count; i++)
            take_median(&entrant->metrics[i]);
    }
    for (Entrant *entrant = result->entrants; entrant < end; entrant++)
        for (size_t i = 0; i < entrant->metric_count; i++)
            compare(result, entrant, &entrant->metrics[i]);
}
