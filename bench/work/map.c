/* wisp's map under map_loops.h. It starts empty and grows. */
#include "bench/memory/memory.h"
#include "bench/work/map_loops.h"

static const bench_row map_rows[] = {
    {"map/int", "Map, 90% reads, integer keys", "map", "int", "wisp urcu glib",
     .size = {1000000, 1000000, 1000}, .threads = 2,
     .targets = {{"time", "urcu", 1}, {"time", "glib", 0.5}}},
    {"map/text", "Map, 90% reads, 20-byte keys", "map", "text", "wisp urcu glib",
     .size = {1000000, 1000000, 1000}, .threads = 2,
     .targets = {{"time", "urcu", 1}, {"time", "glib", 0.5}}},
};
BENCH_ROWS(map_rows);

typedef Key Value;
typedef uint64_t Number; /* a Value without its name */
WISP_STATIC_TYPE(Value);
WISP_STATIC_TYPE(Number);

static wisp_map *map;

static wisp_key name_of(const void *value)
{
    return wisp_key_bytes(&((const Value *)value)->name, sizeof(Name));
}

static inline wisp_key map_key(const Key *key)
{
    return text_keys ? name_of(key) : wisp_key_int(key->number);
}

static void table_create(const bench_job *job)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = text_keys ? WISP_MAP_BYTE_KEYS : WISP_MAP_INT_KEYS;
    options.key_of = text_keys ? name_of : NULL;
    mm_start(job);
    wisp_thread *t = mm_attach();
    wisp_enter(t);
    map = bench_need(wisp_map_new(t, &options));
    mm_keep(t, map);
    wisp_leave(t);
}

static User *user_begin(void)
{
    return (User *)mm_attach();
}

static void user_end(User *user)
{
    wisp_detach((wisp_thread *)user);
}

static inline uint64_t table_get(User *user, const Key *key)
{
    wisp_thread *t = (wisp_thread *)user;
    wisp_enter(t);
    uint64_t number = *(const Number *)wisp_map_get(t, map, map_key(key));
    wisp_leave(t);
    return number;
}

static inline void table_put(User *user, const Key *key)
{
    wisp_thread *t = (wisp_thread *)user;
    wisp_enter(t);
    void *value = text_keys ? (void *)MM_NEW(t, Value) : MM_NEW(t, Number);
    if (text_keys)
        *(Value *)value = *key;
    else
        *(Number *)value = key->number;
    if (wisp_map_put(t, map, map_key(key), value, NULL) != 0)
        bench_fail("%s", wisp_last_error());
    wisp_leave(t);
}

static inline void table_remove(User *user, const Key *key)
{
    wisp_thread *t = (wisp_thread *)user;
    wisp_enter(t);
    wisp_map_remove(t, map, map_key(key));
    wisp_leave(t);
}

BENCH_WORK("map", "wisp", run_map);
