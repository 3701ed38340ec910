/* The map benchmark, for each peer to include between its declarations and its definitions.
 *
 * Of the operations, 90% look up a random key and read its value, 5% replace a random key's value
 * with a new object, and 5% add or remove a key of the thread's own. Each is one read section,
 * scope or lock. Keys are integers, or with the variant "text", 20 bytes that the value holds. */
#ifndef WISP_BENCH_MAP_LOOPS_H
#define WISP_BENCH_MAP_LOOPS_H

#include "bench/bench.h"
#include "containers/siphash.h"

typedef struct Name {
    char text[20];
} Name;

typedef struct Key {
    uint64_t number;
    Name name; /* set if text_keys */
} Key;

static bool text_keys;

/* What a peer defines. User is its state for one thread, and a value's number is its key's. */
typedef struct User User;
static void table_create(const bench_job *job);
static User *user_begin(void);
static void user_end(User *user);
static inline uint64_t table_get(User *user, const Key *key);
static inline void table_put(User *user, const Key *key);
static inline void table_remove(User *user, const Key *key);

/* The function that wisp uses. */
static inline uint64_t hash_key(uint64_t number, const Name *name)
{
    static volatile struct wisp__sip_key seed = {0x243f6a8885a308d3U, 0x13198a2e03707344U};
    return text_keys ? wisp__siphash(seed, name->text, sizeof name->text)
                     : wisp__siphash_word(seed, number);
}

static inline Key key_for(uint64_t number)
{
    Key key = {.number = number};
    if (text_keys) {
        uint64_t letters[2] = {(number & 0x0f0f0f0f0f0f0f0fU) + 0x6161616161616161U,
                               (number >> 4 & 0x0f0f0f0f0f0f0f0fU) + 0x6161616161616161U};
        memcpy(key.name.text, letters, sizeof letters);
        memcpy(key.name.text + sizeof letters, ":key", 4);
    }
    return key;
}

BENCH_LOOP static uint64_t use_table(const bench_job *job, unsigned index, void *arg)
{
    uint64_t *next_own = (uint64_t *)arg + index;
    uint64_t own = *next_own;
    uint64_t random = index, sum = 0;
    bool own_is_in = false;
    User *user = user_begin();
    for (uint64_t done = 0; done < job->size * 2; done++) {
        uint32_t choice = random_below(&random, 20);
        Key key = key_for(choice == 0 ? own : random_below(&random, job->size));
        if (choice >= 2) {
            sum += table_get(user, &key);
        } else if (choice == 0 && own_is_in) {
            table_remove(user, &key);
            own++;
        } else {
            table_put(user, &key);
        }
        own_is_in ^= choice == 0;
    }
    user_end(user);
    *next_own = own;
    return sum;
}

static void run_map(const bench_job *job)
{
    text_keys = strcmp(job->variant, "text") == 0;
    table_create(job);
    uint64_t *next_own = bench_table(job->threads, sizeof *next_own);
    for (uint64_t i = 0; i < job->threads; i++)
        next_own[i] = (i + 1) << 40;
    User *user = user_begin();
    uint64_t start = now_ns();
    for (uint64_t number = 0; number < job->size; number++) {
        Key key = key_for(number);
        table_put(user, &key);
    }
    double fill_ns = (double)(now_ns() - start);
    user_end(user);
    bench_metric("time", "ns", bench_repeat(job, use_table, next_own) / (double)(job->size * 2));
    bench_metric("fill", "ns", fill_ns / (double)job->size);
    bench_peak_memory();
}

#endif
