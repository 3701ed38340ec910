/* The dereference loops, the same for every kind of pointer. A peer's file includes this after it
 * has defined:
 *
 *   Ref, Object, Reader        a pointer; 32 bytes with `value` and a Ref `next`; a thread's state
 *   make_objects(job, objects) fills in job->size objects, and keeps them alive
 *   point(reader, ref, all, i) sets a zeroed Ref to all[i]
 *   reader_begin, reader_end   around each thread's loop
 *   follow(reader, ref, sum)   adds the target's value to *sum, and gives its `next`
 *
 * peers/go and peers/Peer.java do the same work. */
#ifndef WISP_BENCH_GET_LOOPS_H
#define WISP_BENCH_GET_LOOPS_H

#include "bench/bench.h"

#include <pthread.h>

enum {
    HOT_REFS = 1024,
    HOT_LAPS = 256
};

BENCH_LOOP static uint64_t get_hot(const bench_job *job, unsigned index, void *arg)
{
    (void)job, (void)index;
    const Ref *refs = (const Ref *)arg;
    uint64_t sum = 0;
    Reader *reader = reader_begin();
    for (unsigned lap = 0; lap < HOT_LAPS; lap++) {
        for (const Ref *ref = refs; ref < refs + HOT_REFS; ref++)
            follow(reader, ref, &sum);
        BENCH_BARRIER();
    }
    reader_end(reader);
    return sum;
}

BENCH_LOOP static uint64_t get_independent(const bench_job *job, unsigned index, void *arg)
{
    (void)index;
    const Ref *refs = (const Ref *)arg, *end = refs + job->size;
    uint64_t sum = 0;
    Reader *reader = reader_begin();
    for (const Ref *ref = refs; ref < end; ref++)
        follow(reader, ref, &sum);
    reader_end(reader);
    return sum;
}

BENCH_LOOP static uint64_t get_chain(const bench_job *job, unsigned index, void *arg)
{
    (void)index;
    const Ref *ref = (const Ref *)arg;
    uint64_t sum = 0;
    Reader *reader = reader_begin();
    for (uint64_t steps = job->size; steps > 0; steps--)
        ref = follow(reader, ref, &sum);
    reader_end(reader);
    return sum;
}

static void *do_nothing(void *arg)
{
    return arg;
}

/* libstdc++ and glibc skip their atomics in a process that has never had a second thread. */
static void become_multithreaded(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0)
        bench_fail("cannot start a thread");
    pthread_join(thread, NULL);
}

static void run_get(const bench_job *job)
{
    size_t count = job->size, ref_count = count < HOT_REFS ? (size_t)HOT_REFS : count;
    bool hot = strcmp(job->variant, "hot") == 0;
    become_multithreaded();
    Object **objects = (Object **)bench_table(count, sizeof(Object *));
    Ref *refs = (Ref *)bench_table(ref_count, sizeof(Ref));
    const uint32_t *order = bench_shuffled(count);
    make_objects(job, objects);

    Reader *reader = reader_begin();
    for (size_t i = 0; i < count; i++)
        objects[i]->value = i + 1;
    for (size_t i = 0; i < ref_count; i++)
        point(reader, &refs[i], objects, order[i % count]);
    for (size_t i = 0; i < count; i++)
        point(reader, &objects[order[i]]->next, objects, order[(i + 1) % count]);
    reader_end(reader);

    if (hot) {
        bench_metric("time", "ns", bench_repeat(job, get_hot, refs) / (HOT_REFS * HOT_LAPS));
        return;
    }
    bench_metric("independent", "ns", bench_repeat(job, get_independent, refs) / (double)count);
    bench_metric("chain", "ns", bench_repeat(job, get_chain, refs) / (double)count);
}

#endif
