/* A GHashTable under a reader-writer lock, for map_loops.h. An integer key is stored in the table,
 * and a text key in its value. Values are made and freed outside the lock. */
#include "bench/work/map_loops.h"

#include <glib.h>
#include <pthread.h>

static GHashTable *table;
static _Alignas(64) pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static gpointer table_key(const Key *key)
{
    return text_keys ? (gpointer)key : GSIZE_TO_POINTER(key->number);
}

static guint hash_stored(gconstpointer key)
{
    return (guint)hash_key(GPOINTER_TO_SIZE(key), text_keys ? &((const Key *)key)->name : NULL);
}

static gboolean same_name(gconstpointer a, gconstpointer b)
{
    return memcmp(&((const Key *)a)->name, &((const Key *)b)->name, sizeof(Name)) == 0;
}

/* The table hands over the value that it drops, to be freed after unlocking. */
static _Thread_local void *dropped;

static void drop(gpointer value)
{
    dropped = value;
}

static void unlock_and_free(void)
{
    pthread_rwlock_unlock(&lock);
    free(dropped);
    dropped = NULL;
}

static void table_create(const bench_job *job)
{
    (void)job;
    bench_version("GLib %u.%u.%u", glib_major_version, glib_minor_version, glib_micro_version);
    table = g_hash_table_new_full(hash_stored, text_keys ? same_name : NULL, NULL, drop);
}

static User *user_begin(void)
{
    return NULL;
}

static void user_end(User *user)
{
    (void)user;
}

static inline uint64_t table_get(User *user, const Key *key)
{
    (void)user;
    pthread_rwlock_rdlock(&lock);
    uint64_t number = *(const uint64_t *)g_hash_table_lookup(table, table_key(key));
    pthread_rwlock_unlock(&lock);
    return number;
}

static inline void table_put(User *user, const Key *key)
{
    (void)user;
    size_t size = text_keys ? sizeof *key : sizeof key->number;
    void *value = memcpy(bench_need(malloc(size)), key, size);
    pthread_rwlock_wrlock(&lock);
    g_hash_table_replace(table, text_keys ? value : table_key(key), value);
    unlock_and_free();
}

static inline void table_remove(User *user, const Key *key)
{
    (void)user;
    pthread_rwlock_wrlock(&lock);
    g_hash_table_remove(table, table_key(key));
    unlock_and_free();
}

BENCH_WORK("map", "glib", run_map);
