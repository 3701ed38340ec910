/* The types that the core's tests share. */
#ifndef WISP_TESTS_CORE_FIXTURE_H
#define WISP_TESTS_CORE_FIXTURE_H

#include "../support.h"

typedef struct Node {
    uint64_t id;
    struct Node *left;
    struct Node *right;
    wisp_weak weak;
} Node;
WISP_STATIC_TYPE(Node, WISP_FIELDS(WISP_VALUE(Node, id), WISP_REF(Node, left, Node),
                                   WISP_REF(Node, right, Node), WISP_WEAK(Node, weak)));

typedef struct Bytes {
    size_t length;
    unsigned char data[];
} Bytes;
WISP_STATIC_TYPE(Bytes, WISP_FIELDS(WISP_FLEX_VALUES(Bytes, data)));

typedef struct Vector {
    size_t length;
    void *items[];
} Vector;
WISP_STATIC_TYPE(Vector, WISP_FIELDS(WISP_FLEX_REFS_ANY(Vector, items)));

/* What happened to one Resource, or to several. */
typedef struct Fate {
    atomic_int disposed;
    atomic_int finalized;
} Fate;

typedef struct Resource Resource;
typedef void resource_hook(wisp_thread *t, Resource *self);
struct Resource {
    Fate *fate;
    resource_hook *on_finalize;
    void *child;
};

static inline void resource_dispose(wisp_thread *t, void *self)
{
    (void)t;
    atomic_fetch_add(&((Resource *)self)->fate->disposed, 1);
}

static inline void resource_finalize(wisp_thread *t, void *self)
{
    Resource *resource = self;
    CHECK(atomic_load(&resource->fate->disposed) > atomic_load(&resource->fate->finalized));
    if (resource->on_finalize)
        resource->on_finalize(t, resource);
    atomic_fetch_add(&resource->fate->finalized, 1);
}

WISP_STATIC_TYPE(Resource, WISP_FIELDS(WISP_RAW(Resource, fate), WISP_REF_ANY(Resource, child)),
                 .dispose = resource_dispose, .finalize = resource_finalize);

static inline Node *new_node(wisp_thread *t, uint64_t id)
{
    Node *node = WISP_NEW(t, Node);
    REQUIRE(node);
    node->id = id;
    return node;
}

static inline Bytes *new_bytes(wisp_thread *t, size_t length)
{
    Bytes *bytes = WISP_NEW_FLEX(t, Bytes, length);
    REQUIRE(bytes);
    bytes->length = length;
    return bytes;
}

static inline Vector *new_vector(wisp_thread *t, size_t length)
{
    Vector *vector = WISP_NEW_FLEX(t, Vector, length);
    REQUIRE(vector);
    vector->length = length;
    return vector;
}

static inline Resource *new_resource(wisp_thread *t, Fate *fate, resource_hook *on_finalize)
{
    Resource *resource = WISP_NEW(t, Resource);
    REQUIRE(resource);
    resource->fate = fate;
    resource->on_finalize = on_finalize;
    return resource;
}

static inline wisp_root *new_root(wisp_thread *t, void *obj)
{
    wisp_root *root = wisp_root_new(t, obj);
    REQUIRE(root);
    return root;
}

/* A list through `left`, whose ids count down from `length` to 1. */
static inline Node *new_list(wisp_thread *t, uint64_t length)
{
    Node *head = NULL;
    for (uint64_t id = 1; id <= length; id++) {
        Node *node = new_node(t, id);
        node->left = head;
        head = node;
    }
    return head;
}

static inline bool is_list(const Node *head, uint64_t length)
{
    for (; head && head->id == length; head = head->left)
        length--;
    return !head && length == 0;
}

static inline bool is_filled(const void *memory, unsigned char byte, size_t size)
{
    const unsigned char *bytes = memory;
    return size == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Allocates and drops nodes, to overwrite any slot that was wrongly freed. */
static inline void churn(wisp_thread *t, size_t nodes)
{
    wisp_enter(t);
    for (size_t i = 0; i < nodes; i++)
        new_node(t, UINT64_MAX);
    wisp_leave(t);
}

/* An on_log that keeps the lines, for log_has. */
static struct {
    pthread_mutex_t lock;
    char text[8192];
} test_log = {.lock = PTHREAD_MUTEX_INITIALIZER};

static inline void keep_log_line(const char *line, void *arg)
{
    (void)arg;
    pthread_mutex_lock(&test_log.lock);
    size_t used = strlen(test_log.text);
    snprintf(test_log.text + used, sizeof test_log.text - used, "%s\n", line);
    pthread_mutex_unlock(&test_log.lock);
}

static inline bool log_has(const char *words)
{
    pthread_mutex_lock(&test_log.lock);
    bool found = strstr(test_log.text, words) != NULL;
    pthread_mutex_unlock(&test_log.lock);
    return found;
}

/* A thread that collects over and over. */
typedef struct Collector {
    wisp_heap *heap;
    pthread_t thread;
    atomic_bool stop;
    atomic_int rounds;
} Collector;

static inline void *collector_run(void *arg)
{
    Collector *collector = arg;
    wisp_thread *t = wisp_attach(collector->heap, "collector");
    REQUIRE(t);
    while (!atomic_load(&collector->stop)) {
        CHECK_EQ(wisp_collect(t), 0);
        atomic_fetch_add(&collector->rounds, 1);
        sleep_us(50);
    }
    wisp_detach(t);
    return NULL;
}

static inline void start_collector(Collector *collector, wisp_thread *t)
{
    *collector = (Collector){.heap = wisp_thread_heap(t)};
    collector->thread = start_thread(collector_run, collector);
}

static inline void stop_collector(Collector *collector)
{
    atomic_store(&collector->stop, true);
    join_thread(collector->thread);
}

/* A thread's body: one collection of the heap `arg`. */
static inline void *collect_once(void *arg)
{
    wisp_thread *t = wisp_attach(arg, "collect-once");
    REQUIRE(t);
    CHECK_EQ(wisp_collect(t), 0);
    wisp_detach(t);
    return NULL;
}

#endif
