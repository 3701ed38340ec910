/* Collecting from another thread while a call is held at one of its steps. The collection can only
 * finish if the call has left its scope there.
 *
 * The heap must start no stop of its own: while one is postponed, a call stays in its scope. */
#ifndef WISP_TESTS_CONTAINERS_LONG_CALLS_H
#define WISP_TESTS_CONTAINERS_LONG_CALLS_H

#include "../support.h"
#include "base/testing.h"
#include "containers/bulk.h"

static wisp_thread *t;
static _Thread_local const char *watched_step;
static int collections;

static inline void *collect_once(void *heap)
{
    wisp_thread *collector = wisp_attach(heap, "collector");
    CHECK_EQ(wisp_collect(collector), 0);
    collections++;
    wisp_detach(collector);
    return NULL;
}

static inline void collect_at_step(const char *step)
{
    if (watched_step && strcmp(step, watched_step) == 0)
        join_thread(start_thread(collect_once, wisp_thread_heap(t)));
}

static inline void watch(const char *step)
{
    watched_step = step;
    collections = 0;
    wisp__test_on_step = collect_at_step;
}

/* How many times the call got to the step. */
static inline int stop_watching(void)
{
    watched_step = NULL;
    return collections;
}

static inline char *long_text(size_t length)
{
    char *text = malloc(length + 1);
    REQUIRE(text);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)('a' + i % 23);
    text[length] = '\0';
    return text;
}

#endif
