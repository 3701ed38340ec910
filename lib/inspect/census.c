#include <wisp/census.h>

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/offheap.h"
#include "base/output.h"
#include "collect/inspect.h"
#include "heap/serial.h"
#include "runtime/heap.h"

/* The rows' names follow them, in the same allocation. */
struct wisp_census {
    size_t length;
    wisp_census_row rows[];
};

struct tally {
    const struct wisp__space *space;
    wisp_census_row *rows; /* by the number of each type's first pool */
    size_t length;
};

static bool is_empty(const wisp_census_row *row)
{
    return row->objects == 0 && row->bytes == 0 && row->killed == 0;
}

static int by_bytes_then_name(const void *left, const void *right)
{
    const wisp_census_row *a = left;
    const wisp_census_row *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
                                : strcmp(a->name, b->name);
}

static int by_type(const void *left, const void *right)
{
    const wisp_census_row *a = left;
    const wisp_census_row *b = right;
    /* A type of an unloaded plugin may have left its address to another. */
    return a->type == b->type ? strcmp(a->name, b->name)
                              : ((uintptr_t)a->type > (uintptr_t)b->type ? 1 : -1);
}

/* Copies the rows that are not empty, and frees `rows`. NULL rows mean that memory ran out. */
static wisp_census *census_of(wisp_census_row *rows, size_t count)
{
    size_t length = 0;
    size_t name_bytes = 0;
    for (size_t i = 0; rows && i < count; i++) {
        if (is_empty(&rows[i]))
            continue;
        name_bytes += strlen(rows[i].name) + 1;
        rows[length++] = rows[i];
    }
    wisp_census *census =
        rows ? wisp__malloc(sizeof *census + length * sizeof *rows + name_bytes) : NULL;
    if (!census) {
        wisp__free(rows);
        wisp__fail(ENOMEM, "no memory for a census");
        return NULL;
    }
    qsort(rows, length, sizeof *rows, by_bytes_then_name);
    census->length = length;
    char *names = (char *)&census->rows[length];
    for (size_t i = 0; i < length; i++) {
        census->rows[i] = rows[i];
        census->rows[i].name = names;
        names = stpcpy(names, rows[i].name) + 1;
    }
    wisp__free(rows);
    return census;
}

static bool count_object(void *obj, const struct wisp__page *page, void *arg)
{
    const struct tally *tally = arg;
    const struct wisp__layout *layout = page->pool->layout;
    wisp_census_row *row = &tally->rows[layout->first_pool];
    row->type = layout->type;
    row->name = layout->type->name;
    row->objects++;
    row->bytes += (int64_t)page->slot_bytes;
    row->killed += wisp__is_killed(tally->space, wisp__granule_of(tally->space, obj));
    return true;
}

static void count_objects(void *arg)
{
    struct tally *tally = arg;
    for (const struct wisp__pool *pool = atomic_load(&tally->space->all_pools); pool;
         pool = pool->next)
        tally->length = wisp__max(tally->length, pool->layout->first_pool + 1);
    tally->rows = wisp__calloc(tally->length, sizeof *tally->rows);
    if (tally->rows)
        wisp__each_live_object(tally->space, NULL, count_object, tally);
}

wisp_census *wisp_census_take(wisp_thread *t)
{
    struct tally tally = {.space = t->space, .length = 1};
    if (wisp__collect_and_inspect(t, count_objects, &tally))
        return NULL;
    return census_of(tally.rows, tally.length);
}

static void add_row(wisp_census_row *sum, const wisp_census_row *row, int64_t sign)
{
    *sum = (wisp_census_row){row->type, row->name, sum->objects + sign * row->objects,
                             sum->bytes + sign * row->bytes, sum->killed + sign * row->killed};
}

wisp_census *wisp_census_diff(const wisp_census *before, const wisp_census *after)
{
    if (!before || !after) {
        wisp__fail(EINVAL, "wisp_census_diff: a census is NULL");
        return NULL;
    }
    size_t count = before->length + after->length;
    wisp_census_row *rows = wisp__calloc(count + 1, sizeof *rows);
    if (!rows)
        return census_of(NULL, 0);
    for (size_t i = 0; i < before->length; i++)
        add_row(&rows[i], &before->rows[i], -1);
    memcpy(rows + before->length, after->rows, after->length * sizeof *rows);
    qsort(rows, count, sizeof *rows, by_type);
    for (size_t i = 1; i < count; i++) {
        if (by_type(&rows[i - 1], &rows[i]) == 0) {
            add_row(&rows[i], &rows[i - 1], 1);
            rows[i - 1] = (wisp_census_row){0};
        }
    }
    return census_of(rows, count);
}

const wisp_census_row *wisp_census_at(const wisp_census *census, size_t index)
{
    return census && index < census->length ? &census->rows[index] : NULL;
}

const wisp_census_row *wisp_census_find(const wisp_census *census, const wisp_type *type)
{
    for (size_t i = 0; census && i < census->length; i++)
        if (census->rows[i].type == type)
            return &census->rows[i];
    return NULL;
}

static void put_row(struct wisp__output *text, const wisp_census_row *row)
{
    wisp__put_format(text, "%12" PRId64 " %14" PRId64 " %10" PRId64 "  ", row->objects, row->bytes,
                     row->killed);
    wisp__put_name(text, row->name);
    wisp__put(text, "\n");
}

int wisp_census_print(const wisp_census *census, FILE *out)
{
    if (!census || !out)
        return wisp__fail(EINVAL, "wisp_census_print: the census or the stream is NULL");
    struct wisp__output text = WISP__OUTPUT_IN_MEMORY;
    wisp_census_row total = {0};
    wisp__put_format(&text, "%12s %14s %10s  type\n", "objects", "bytes", "killed");
    for (size_t i = 0; i < census->length; i++) {
        put_row(&text, &census->rows[i]);
        add_row(&total, &census->rows[i], 1);
    }
    total.name = "(total)";
    put_row(&text, &total);
    return wisp__output_deliver(&text, out, "wisp_census_print");
}

void wisp_census_free(wisp_census *census)
{
    wisp__free(census);
}
