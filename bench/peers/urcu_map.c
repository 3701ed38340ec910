/* liburcu's cds_lfht under map_loops.h, at its best: sized in advance, with the key and value in
 * the node, and the read section inlined. */
#define _LGPL_SOURCE
#include "bench/work/map_loops.h"

#include <urcu/urcu-memb.h>

#include <urcu/rculfhash.h>

#ifndef BENCH_URCU_VERSION
#define BENCH_URCU_VERSION ""
#endif

typedef struct Node {
    struct cds_lfht_node link;
    uint64_t number;
    struct rcu_head reclaim;
    Name name[]; /* one, if text_keys */
} Node;

static struct cds_lfht *table;

static int has_key(struct cds_lfht_node *link, const void *wanted)
{
    const Node *node = (const Node *)link;
    const Key *key = wanted;
    return text_keys ? memcmp(node->name, &key->name, sizeof(Name)) == 0
                     : node->number == key->number;
}

static void free_node(struct rcu_head *reclaim)
{
    free(caa_container_of(reclaim, Node, reclaim));
}

static void table_create(const bench_job *job)
{
    unsigned long buckets = 1;
    while (buckets < job->size)
        buckets *= 2;
    bench_version("liburcu %s", BENCH_URCU_VERSION);
    table = bench_need(cds_lfht_new_flavor(buckets, buckets, buckets, 0, &urcu_memb_flavor, NULL));
}

static User *user_begin(void)
{
    urcu_memb_register_thread();
    return NULL;
}

static void user_end(User *user)
{
    (void)user;
    urcu_memb_unregister_thread();
}

static inline Node *find(const Key *key)
{
    struct cds_lfht_iter found;
    cds_lfht_lookup(table, hash_key(key->number, &key->name), has_key, key, &found);
    return (Node *)cds_lfht_iter_get_node(&found);
}

static inline uint64_t table_get(User *user, const Key *key)
{
    (void)user;
    urcu_memb_read_lock();
    uint64_t number = find(key)->number;
    urcu_memb_read_unlock();
    return number;
}

static inline void table_put(User *user, const Key *key)
{
    (void)user;
    Node *node = bench_need(malloc(sizeof *node + (text_keys ? sizeof(Name) : 0)));
    node->number = key->number;
    if (text_keys)
        node->name[0] = key->name;
    urcu_memb_read_lock();
    Node *old = (Node *)cds_lfht_add_replace(table, hash_key(key->number, &key->name), has_key, key,
                                             &node->link);
    urcu_memb_read_unlock();
    if (old)
        urcu_memb_call_rcu(&old->reclaim, free_node);
}

static inline void table_remove(User *user, const Key *key)
{
    (void)user;
    urcu_memb_read_lock();
    Node *node = find(key);
    if (node && cds_lfht_del(table, &node->link) == 0)
        urcu_memb_call_rcu(&node->reclaim, free_node);
    urcu_memb_read_unlock();
}

BENCH_WORK("map", "urcu", run_map);
