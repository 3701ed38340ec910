/* Loading a saved graph, beside Jansson's parse of the same text. wisp's time includes its own
 * parse and building the objects. The peer jansson only parses; jansson-free also
 * frees the tree, as any user of it must. The peer tenth is wisp on a tenth of the objects. */
#include <jansson.h>
#include <stdio.h>

#include <wisp/json.h>

#include "bench/memory/memory.h"

static const bench_row json_rows[] = {
    {"json/records", "Load records with numbers, strings and a list, per record", "json", NULL,
     "wisp jansson jansson-free tenth", .size = {100000, 50000, 20}, .slow = true,
     .targets = {{"time", "jansson", 2}, {"time", "tenth", 1.5}}},
    {"json/list", "Load a linked list that was saved flat, per node", "json", "list",
     "wisp jansson jansson-free tenth", .size = {1000000, 100000, 200}, .slow = true,
     .targets = {{"time", "jansson", 2}, {"time", "tenth", 1.5}}},
};
BENCH_ROWS(json_rows);

typedef struct Link {
    uint64_t number;
    struct Link *next;
} Link;
WISP_STATIC_TYPE(Link, WISP_FIELDS(WISP_VALUE(Link, number), WISP_REF(Link, next, Link)));

typedef struct {
    uint64_t number;
    bool enabled;
    double weight;
    wisp_string *name;
    char region[16];
    wisp_array *ports;
} Record;
WISP_STATIC_TYPE(Record,
                 WISP_FIELDS(WISP_VALUE(Record, number), WISP_VALUE(Record, enabled),
                             WISP_VALUE(Record, weight), WISP_REF(Record, name, wisp_string),
                             WISP_VALUE(Record, region),
                             WISP_ARRAY(Record, ports, WISP_OF_VALUES(int))));

typedef struct {
    wisp_array *records;
    Link *list;
} Document;
WISP_STATIC_TYPE(Document, WISP_FIELDS(WISP_ARRAY(Document, records, WISP_OF_REFS(Record)),
                                       WISP_REF(Document, list, Link)));

static void add_record(wisp_thread *t, wisp_array *records, uint64_t number)
{
    Record *record = MM_NEW(t, Record);
    *record = (Record){number, number % 2, (double)number / 8, .region = "north"};
    record->name = bench_need(wisp_string_format(t, "tenant %u", (unsigned)number));
    record->ports = bench_need(wisp_array_new(t, WISP_OF_VALUES(int)));
    for (int port = 8080; port < 8083; port++)
        if (wisp_array_push(t, record->ports, WISP_OF_VALUES(int), &port))
            bench_fail("%s", wisp_last_error());
    if (wisp_array_push_ref(t, records, record))
        bench_fail("%s", wisp_last_error());
}

static wisp_string *make_text(wisp_thread *t, bool as_list, uint64_t count)
{
    Document *document = MM_NEW(t, Document);
    document->records = bench_need(wisp_array_new(t, WISP_OF_REFS(Record)));
    for (uint64_t number = 1; number <= count; number++) {
        if (as_list) {
            Link *link = MM_NEW(t, Link);
            *link = (Link){number, document->list};
            document->list = link;
        } else {
            add_record(t, document->records, number);
        }
    }
    return bench_need(wisp_json_format(t, document, NULL));
}

static uint64_t time_wisp(wisp_thread *t, const wisp_string *text, uint64_t count)
{
    wisp_json_options options = WISP_JSON_OPTIONS_INIT;
    options.type = WISP_TYPEOF(Document);
    uint64_t start = now_ns();
    const Document *document =
        bench_need(wisp_json_parse(t, wisp_string_data(text), wisp_string_length(text), &options));
    uint64_t ns = now_ns() - start, sum = 0;
    for (const Link *link = document->list; link; link = link->next)
        sum += link->number;
    for (size_t i = 0; i < wisp_array_length(document->records); i++)
        sum += ((const Record *)wisp_array_get_ref(t, document->records, i))->number;
    if (sum != count * (count + 1) / 2)
        bench_fail("the loaded graph is not the saved one");
    return ns;
}

static uint64_t time_jansson(wisp_thread *t, const wisp_string *text, bool with_free)
{
    wisp_blocking_begin(t);
    uint64_t start = now_ns();
    json_t *tree =
        bench_need(json_loadb(wisp_string_data(text), wisp_string_length(text), 0, NULL));
    uint64_t parsed = now_ns();
    json_decref(tree);
    uint64_t ns = (with_free ? now_ns() : parsed) - start;
    wisp_blocking_end(t);
    return ns;
}

enum peer {
    WISP,
    JANSSON,
    JANSSON_AND_FREE
};

/* One pass in a new process, as at a program's start. */
static void run(const bench_job *job, enum peer peer, uint64_t count)
{
    mm_start(job);
    wisp_thread *t = mm_attach();
    wisp_enter(t);
    wisp_string *text = make_text(t, strcmp(job->variant, "list") == 0, count);
    mm_keep(t, text);
    wisp_leave(t);
    mm_collect(t);
    wisp_enter(t);
    uint64_t ns = peer == WISP ? time_wisp(t, text, count) : time_jansson(t, text, peer != JANSSON);
    bench_metric("time", "ns", (double)ns / (double)count);
    bench_checksum(job->size);
    if (peer != WISP)
        bench_version("%s", jansson_version_str());
    wisp_leave(t);
    wisp_detach(t);
}

static void run_wisp(const bench_job *job)
{
    run(job, WISP, job->size);
}
BENCH_WORK("json", "wisp", run_wisp);

static void run_tenth(const bench_job *job)
{
    run(job, WISP, job->size / 10);
}
BENCH_WORK("json", "tenth", run_tenth);

static void run_jansson(const bench_job *job)
{
    run(job, JANSSON, job->size);
}
BENCH_WORK("json", "jansson", run_jansson);

static void run_jansson_and_free(const bench_job *job)
{
    run(job, JANSSON_AND_FREE, job->size);
}
BENCH_WORK("json", "jansson-free", run_jansson_and_free);
