#include <wisp/census.h>

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/offheap.h"
#include "base/output.h"
#include "collect/inspect.h"
#include "heap/serial.h"
#include "inspect/parts.h"
#include "inspect/search.h"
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

static void add_row(wisp_census_row *sum, const wisp_census_row *row, int64_t sign)
{
    *sum = (wisp_census_row){row->type, row->name, sum->objects + sign * row->objects,
                             sum->bytes + sign * row->bytes, sum->killed + sign * row->killed};
}

/* Adds up the rows of the same type and name, and gives the number that are left and not empty. */
static size_t merge_rows(wisp_census_row *rows, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_empty(&rows[i]))
            rows[length++] = rows[i];
    qsort(rows, length, sizeof *rows, by_type);
    size_t merged = 0;
    for (size_t i = 0; i < length; i++) {
        if (i + 1 < length && by_type(&rows[i], &rows[i + 1]) == 0)
            add_row(&rows[i + 1], &rows[i], 1);
        else if (!is_empty(&rows[i]))
            rows[merged++] = rows[i];
    }
    return merged;
}

/* Merges and copies the rows, and frees them. NULL rows mean that memory ran out. */
static wisp_census *census_of(wisp_census_row *rows, size_t count)
{
    size_t length = rows ? merge_rows(rows, count) : 0;
    size_t name_bytes = 0;
    for (size_t i = 0; i < length; i++)
        name_bytes += strlen(rows[i].name) + 1;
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

static void give_to_owner(wisp_census_row *row)
{
    if (!wisp__counts_as_object(row->type))
        row->objects = 0;
    row->type = wisp__shown_type(row->type);
    row->name = row->type->name;
}

wisp_census *wisp_census_take(wisp_thread *t)
{
    struct tally tally = {.space = t->space, .length = 1};
    if (wisp__collect_and_inspect(t, count_objects, &tally))
        return NULL;
    for (size_t i = 0; tally.rows && i < tally.length; i++)
        if (tally.rows[i].type)
            give_to_owner(&tally.rows[i]);
    return census_of(tally.rows, tally.length);
}

struct holder_tally {
    wisp_thread *t;
    wisp_census_row *rows;
    size_t length;
    struct wisp__names titles;
};

static bool title_rows(struct holder_tally *tally, const struct wisp__search *search)
{
    tally->length = search->groups.entries.count;
    tally->rows = wisp__calloc(tally->length + 1, sizeof *tally->rows);
    for (size_t i = 0; tally->rows && i < tally->length; i++) {
        char title[WISP__TITLE_BYTES];
        wisp__group_title(search, wisp__group_at(search, i), title);
        uint32_t number = wisp__name_number(&tally->titles, title);
        if (tally->titles.out_of_memory)
            return false;
        tally->rows[i] = wisp__group_at(search, i)->row;
        tally->rows[i].name = wisp__name_at(&tally->titles, number);
    }
    return tally->rows != NULL;
}

static void count_by_holder(void *arg)
{
    struct holder_tally *tally = arg;
    struct wisp__search search;
    bool has_memory = wisp__search_run(&search, tally->t, WISP__OWNERS_CHAINS);
    for (uint32_t node = 0; has_memory && node < search.graph.node_count; node++)
        if (wisp__is_reached(&search, node))
            has_memory = wisp__group_add(&search, node) != NULL;
    if (!has_memory || !title_rows(tally, &search)) {
        wisp__free(tally->rows);
        tally->rows = NULL;
    }
    wisp__search_free(&search);
}

wisp_census *wisp_census_take_by_holder(wisp_thread *t)
{
    struct holder_tally tally = {.t = t};
    if (wisp__collect_and_inspect(t, count_by_holder, &tally))
        return NULL;
    wisp_census *census = census_of(tally.rows, tally.length);
    wisp__names_free(&tally.titles);
    return census;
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
