/* An LRU cache that serves requests at a fixed rate, in both ways to mark. Its entries hang in hash
 * chains, and in a list whose order has nothing to do with their addresses. peers/go/lru.go does
 * the same work. */
#include "bench/work/marking.h"

#define RATE "200,000 requests a second"

/* clang-format off */
#define LRU_ROW(count, full, round_count) \
    {"concurrent/lru/" count, "An LRU cache of " count " objects, " RATE, "lru", "guarded", \
     BOTH_MODES " wisp:no-collection go go:4-procs", .size = {full, (full) / 8, 4000}, \
     .rounds = round_count, \
     .targets = {{"pause", "wisp:concurrent", 0.5}, {"p99.9", "wisp:stopped", 0.25}, \
                 {"p99.9", "go", 1}, {"p99.9", "go:4-procs", 1}, {"memory", "wisp:stopped", 1.25}}}

#define MIXED_ROW(variant, title, peer, limit) \
    {"concurrent/mixed/" variant, "The cache of 4M objects, " title, "lru", variant, BOTH_MODES, \
     .size = {4000000, 500000, 4000}, .slow = true, .targets = {{"pause", peer, limit}}}
/* clang-format on */

static const bench_row lru_rows[] = {
    LRU_ROW("4M", 4000000, 3),
    LRU_ROW("20M", 20000000, 1),
    MIXED_ROW("unguarded", "1,000 of them unguarded", "wisp:concurrent", 1),
    MIXED_ROW("hooked", "1,000 of them with a trace hook", "wisp:concurrent", 1),
    MIXED_ROW("plain", "with no guarded type", "wisp:stopped", 1.2),
};
BENCH_ROWS(lru_rows);

enum {
    REQUESTS_PER_SECOND = 200000,
    OBJECTS_PER_REQUEST = 8, /* so a run allocates nearly three times the live bytes */
    LEAST_COLLECTIONS = 2,
    SHARDS = 500,      /* the odd objects above the rest */
    ODD_ENTRIES = 500, /* and those among them */
    VALUE_WORDS = 4,
    REPLY_WORDS = 128,
    LATENCY_BITS = 7,
    LATENCY_BUCKETS = 64 << (LATENCY_BITS - 1)
};

typedef struct Value {
    uint64_t words[VALUE_WORDS];
} Value;
WISP_STATIC_TYPE(Value);

typedef struct Reply {
    uint64_t words[REPLY_WORDS];
} Reply;
WISP_STATIC_TYPE(Reply);

/* Each struct below has a type for each way to be traced, so that all variants run one code. */
typedef struct Entry {
    WISP_GUARDED(struct Entry *) chain;
    WISP_GUARDED(struct Entry *) newer;
    WISP_GUARDED(struct Entry *) older;
    WISP_GUARDED(Value *) value;
    uint64_t key;
} Entry, PlainEntry, HookedEntry;

static void trace_entry(wisp_tracer *tracer, void *self)
{
    const Entry *entry = self;
    wisp_trace(tracer, entry->chain);
    wisp_trace(tracer, entry->newer);
    wisp_trace(tracer, entry->older);
    wisp_trace(tracer, entry->value);
}

#define ENTRY_FIELDS                                                                               \
    WISP_FIELDS(WISP_REF_ANY(Entry, chain), WISP_REF_ANY(Entry, newer),                            \
                WISP_REF_ANY(Entry, older), WISP_REF_ANY(Entry, value))
WISP_STATIC_TYPE(Entry, ENTRY_FIELDS, .guarded = true);
WISP_STATIC_TYPE(PlainEntry, ENTRY_FIELDS);
WISP_STATIC_TYPE(HookedEntry, .trace = trace_entry);

typedef struct Buckets {
    size_t count;
    WISP_GUARDED(Entry *) heads[];
} Buckets, PlainBuckets;
WISP_STATIC_TYPE(Buckets, WISP_FIELDS(WISP_FLEX_REFS_ANY(Buckets, heads)), .guarded = true);
WISP_STATIC_TYPE(PlainBuckets, WISP_FIELDS(WISP_FLEX_REFS_ANY(Buckets, heads)));

typedef struct Shard {
    WISP_GUARDED(Buckets *) buckets;
} Shard, PlainShard, HookedShard;

static void trace_shard(wisp_tracer *tracer, void *self)
{
    wisp_trace(tracer, ((const Shard *)self)->buckets);
}

WISP_STATIC_TYPE(Shard, WISP_FIELDS(WISP_REF_ANY(Shard, buckets)), .guarded = true);
WISP_STATIC_TYPE(PlainShard, WISP_FIELDS(WISP_REF_ANY(Shard, buckets)));
WISP_STATIC_TYPE(HookedShard, .trace = trace_shard);

typedef struct Lru {
    WISP_GUARDED(Entry *) ends; /* closes the ring: `older` is the newest, `newer` the oldest */
    WISP_GUARDED(Shard *) shards[];
} Lru, PlainLru;
#define LRU_FIELDS WISP_FIELDS(WISP_REF_ANY(Lru, ends), WISP_FLEX_REFS_ANY(Lru, shards))
WISP_STATIC_TYPE(Lru, LRU_FIELDS, .guarded = true);
WISP_STATIC_TYPE(PlainLru, LRU_FIELDS);

typedef struct Variant {
    const char *name;
    const wisp_type *lru, *shard, *buckets, *entry, *odd_entry;
} Variant;

#define VARIANT(name, lru, shard, buckets, entry, odd_entry)                                       \
    {                                                                                              \
        name, WISP_TYPEOF(lru), WISP_TYPEOF(shard), WISP_TYPEOF(buckets), WISP_TYPEOF(entry),      \
            WISP_TYPEOF(odd_entry)                                                                 \
    }

static Variant find_variant(const char *name)
{
    const Variant variants[] = {
        VARIANT("guarded", Lru, Shard, Buckets, Entry, Entry),
        VARIANT("unguarded", Lru, PlainShard, Buckets, Entry, PlainEntry),
        VARIANT("hooked", Lru, HookedShard, Buckets, Entry, HookedEntry),
        VARIANT("plain", PlainLru, PlainShard, PlainBuckets, PlainEntry, PlainEntry),
    };
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        if (strcmp(variants[i].name, name) == 0)
            return variants[i];
    bench_fail("the cache has no variant %s", name);
}

typedef struct Server {
    wisp_thread *t;
    Variant types;
    Lru *lru;
    uint64_t items, random;
} Server;

static Entry *const *chain_of(const Server *server, uint64_t key)
{
    uint64_t hash = mix64(key);
    Buckets *buckets = server->lru->shards[(uint32_t)hash % SHARDS]->buckets;
    return &buckets->heads[(hash >> 32) * buckets->count >> 32];
}

/* The link that leads to the key's entry, or the NULL at the end of its chain. */
static Entry *const *link_to(const Server *server, uint64_t key)
{
    Entry *const *link = chain_of(server, key);
    while (*link && (*link)->key != key)
        link = &(*link)->chain;
    return link;
}

static void unlist(wisp_thread *t, const Entry *entry)
{
    WISP_STORE(t, entry->newer->older, entry->older);
    WISP_STORE(t, entry->older->newer, entry->newer);
}

static void list_as_newest(const Server *server, Entry *entry)
{
    Entry *ends = server->lru->ends;
    WISP_STORE(server->t, entry->newer, ends);
    WISP_STORE(server->t, entry->older, ends->older);
    WISP_STORE(server->t, ends->older->newer, entry);
    WISP_STORE(server->t, ends->older, entry);
}

static Entry *add_entry(const Server *server, uint64_t key)
{
    Value *value = MM_NEW(server->t, Value);
    value->words[0] = mix64(~key);
    bool is_odd = key % (server->items / ODD_ENTRIES + 1) == 0;
    const wisp_type *type = is_odd ? server->types.odd_entry : server->types.entry;
    Entry *entry = bench_need(wisp_new(server->t, type, 0));
    entry->key = key;
    Entry *const *head = chain_of(server, key);
    WISP_STORE(server->t, entry->value, value);
    WISP_STORE(server->t, entry->chain, *head);
    WISP_STORE(server->t, *head, entry);
    return entry;
}

/* Four requests in five hit. A miss replaces the oldest entry. */
BENCH_LOOP static uint64_t serve(Server *server)
{
    wisp_thread *t = server->t;
    uint64_t key = random_below(&server->random, server->items + server->items / 4), evicted = 0;
    wisp_enter(t);
    Entry *entry = *link_to(server, key);
    if (entry) {
        unlist(t, entry);
    } else {
        Entry *oldest = server->lru->ends->newer;
        evicted = oldest->key;
        unlist(t, oldest);
        WISP_STORE(t, *link_to(server, evicted), oldest->chain);
        entry = add_entry(server, key);
    }
    list_as_newest(server, entry);
    Reply *reply = MM_NEW(t, Reply);
    memcpy(reply->words, entry->value->words, sizeof entry->value->words);
    BENCH_BARRIER();
    uint64_t sum = reply->words[0] + evicted;
    wisp_leave(t);
    return sum;
}

static void fill(Server *server)
{
    wisp_thread *t = server->t;
    const uint32_t *order = bench_shuffled(server->items);
    wisp_enter(t);
    Lru *lru = server->lru = bench_need(wisp_new(t, server->types.lru, SHARDS));
    mm_keep(t, lru);
    Entry *ends = bench_need(wisp_new(t, server->types.entry, 0));
    WISP_STORE(t, ends->newer, ends);
    WISP_STORE(t, ends->older, ends);
    WISP_STORE(t, lru->ends, ends);
    for (size_t i = 0; i < SHARDS; i++) {
        size_t count = server->items / SHARDS + 1;
        Buckets *buckets = bench_need(wisp_new(t, server->types.buckets, count));
        buckets->count = count;
        Shard *shard = bench_need(wisp_new(t, server->types.shard, 0));
        WISP_STORE(t, shard->buckets, buckets);
        WISP_STORE(t, lru->shards[i], shard);
    }
    for (uint64_t key = 0; key < server->items; key++)
        add_entry(server, key);
    for (size_t i = 0; i < server->items; i++)
        list_as_newest(server, *link_to(server, order[i]));
    wisp_leave(t);
}

/* Counts by the leading bits of each latency, since a list of them would add to the peak memory. */
typedef struct Latencies {
    uint64_t counts[LATENCY_BUCKETS];
    uint64_t total;
} Latencies;

static void record(Latencies *latencies, uint64_t ns)
{
    unsigned shift = (unsigned)(64 - LATENCY_BITS - __builtin_clzll(ns | 1U << (LATENCY_BITS - 1)));
    latencies->counts[(shift << (LATENCY_BITS - 1)) + (ns >> shift)]++;
    latencies->total++;
}

static void report_latency(const Latencies *latencies, const char *name, uint64_t per_mille)
{
    unsigned bucket = 0;
    for (uint64_t seen = latencies->counts[0]; seen * 1000 < latencies->total * per_mille;)
        seen += latencies->counts[++bucket];
    unsigned shift = bucket >> LATENCY_BITS ? (bucket >> (LATENCY_BITS - 1)) - 1 : 0;
    uint64_t ns = (uint64_t)(bucket - (shift << (LATENCY_BITS - 1))) << shift;
    bench_metric(name, "us", (double)ns / NS_PER_US);
}

/* Leaves garbage for the control's replies to reuse, or it would measure page faults instead. */
static void touch_pages(wisp_thread *t, uint64_t requests)
{
    wisp_enter(t);
    for (uint64_t i = 0; i < requests + requests / 16; i++)
        MM_NEW(t, Reply)->words[0] = i;
    wisp_leave(t);
}

static void run_lru(const bench_job *job)
{
    static Latencies latencies;
    bool collects = !bench_has_option(job, "no-collection");
    start_watched_heap(job);
    Server server = {mm_attach(), find_variant(job->variant), .items = job->size / 2, .random = 1};
    uint64_t requests = job->size / OBJECTS_PER_REQUEST;
    fill(&server);
    if (!collects)
        touch_pages(server.t, requests);
    mm_collect(server.t);
    watch_from_now();

    /* The checksum is of the requests that every peer serves. One that has not had its collections
     * by then goes on until it has. */
    uint64_t sum = 0, due = now_ns();
    for (uint64_t i = 0; i < requests || (collects && watch.collections < LEAST_COLLECTIONS); i++) {
        if (i > 4 * requests + 10 * (uint64_t)REQUESTS_PER_SECOND)
            bench_fail("the cache is not being collected");
        while (now_ns() < due)
            continue;
        uint64_t answer = serve(&server);
        record(&latencies, now_ns() - due);
        sum += i < requests ? answer : 0;
        due += NS_PER_S / REQUESTS_PER_SECOND;
    }
    report_latency(&latencies, "p50", 500);
    report_latency(&latencies, "p99.9", 999);
    report_latency(&latencies, "longest", 1000);
    if (collects) {
        report_longest_pause("pause");
        bench_peak_memory();
        bench_metric("collections", "times", (double)watch.collections);
    } else if (mm_stats().collections >= watch.first_collection) {
        bench_fail("the control collected");
    }
    bench_checksum(sum);
    wisp_detach(server.t);
}
BENCH_WORK("lru", "wisp", run_lru);
