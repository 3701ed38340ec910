/* Short programs that between them use every layer. Each checks what it built, and gives up cleanly
 * at a call that fails, which is an error unless `failures_are_expected`. */
#ifndef WISP_TESTS_FAULTS_WORKLOADS_H
#define WISP_TESTS_FAULTS_WORKLOADS_H

#include "process.h"

static atomic_bool failures_are_expected;

static inline bool worked(int error, const char *what, int line)
{
    if (error && !(atomic_load(&failures_are_expected) &&
                   (error == ENOMEM || error == EAGAIN || error == EMFILE) && *wisp_last_error())) {
        printf("# error %d: %s\n", error, wisp_last_error());
        tap_check(false, what, __FILE__, line);
    }
    return !error;
}

static inline int error_of(const void *result)
{
    return result ? 0 : errno ? errno : -1;
}

#define DID(call) worked((call), #call, __LINE__)
#define GOT(pointer) worked(error_of(pointer), #pointer, __LINE__)

/* Has fewer than `length` nodes if memory ran out. */
static inline Node *try_list(wisp_thread *t, uint64_t length)
{
    Node *head = NULL;
    for (uint64_t id = 1; id <= length; id++) {
        Node *node = WISP_NEW(t, Node);
        if (!GOT(node))
            break;
        node->id = id;
        node->left = head;
        head = node;
    }
    return head;
}

static inline void use_objects(wisp_thread *t)
{
    Node *list = try_list(t, 40000);
    uint64_t length = list ? list->id : 0;
    wisp_weak weak = wisp_weak_of(t, list);
    Bytes *large = WISP_NEW_FLEX(t, Bytes, 3 * MIB);
    if (GOT(large) && large)
        memset(large->data, 7, 64 * KIB);
    wisp_blocking_begin(t);
    wisp_blocking_end(t);
    DID(wisp_collect(t));
    try_list(t, 1000);
    CHECK(is_list(list, length));
    CHECK(wisp_weak_get(t, weak) == list);
    CHECK(!large || is_filled(large->data, 7, 64 * KIB));
}

static inline void use_roots(wisp_thread *t)
{
    enum {
        ROOTS = 600
    };
    wisp_root *roots[ROOTS];
    size_t count = 0;
    for (Node *node; count < ROOTS && (node = try_list(t, 1)); count++)
        if (!GOT(roots[count] = wisp_root_new(t, node)))
            break;
    Node **global = calloc(1, sizeof(void *));
    REQUIRE(global);
    wisp_root_source *source = wisp_root_source_range(wisp_thread_heap(t), "global", global, 1);
    if (GOT(source))
        *global = try_list(t, 1);
    DID(wisp_collect(t));
    try_list(t, 1000);
    CHECK(!*global || is_list(*global, 1));
    for (size_t i = 0; i < count; i++) {
        CHECK(is_list(wisp_root_get(roots[i]), 1));
        wisp_root_free(roots[i]);
    }
    wisp_root_source_free(source);
    free(global);
}

/* Once every heap is destroyed, the two are equal. */
static atomic_int mortals_made;
static atomic_int mortals_finalized;

typedef struct Mortal {
    Node *child;
} Mortal;

static inline void mortal_finalize(wisp_thread *t, void *self)
{
    const Mortal *mortal = self;
    try_list(t, 1);
    CHECK(!mortal->child || is_list(mortal->child, 1));
    atomic_fetch_add(&mortals_finalized, 1);
}

WISP_STATIC_TYPE(Mortal, WISP_FIELDS(WISP_REF(Mortal, child, Node)), .finalize = mortal_finalize);

static inline void use_finalizers(wisp_thread *t)
{
    for (int i = 0; i < 200; i++) {
        Mortal *mortal = WISP_NEW(t, Mortal);
        if (!GOT(mortal))
            break;
        atomic_fetch_add(&mortals_made, 1);
        mortal->child = try_list(t, 1);
    }
    DID(wisp_collect(t));
    DID(wisp_await_finalizers(t));
}

static inline void use_maps(wisp_thread *t)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.values = WISP_MAP_WEAK;
    wisp_map *strong = wisp_map_new(t, NULL);
    wisp_map *weak = GOT(strong) ? wisp_map_new(t, &options) : NULL;
    wisp_ephemeron_map *notes = GOT(weak) ? wisp_ephemeron_map_new(t, NULL) : NULL;
    if (!GOT(notes))
        return;
    uint64_t count = 0;
    for (; count < 300; count++) {
        wisp_key key = wisp_key_bytes(&count, sizeof count);
        Node *node = try_list(t, 1);
        Node *note = try_list(t, 1);
        if (!node || !note || !DID(wisp_map_put(t, weak, key, node, NULL)) ||
            !DID(wisp_ephemeron_map_put(t, notes, node, note)) ||
            !DID(wisp_map_put(t, strong, key, node, NULL)))
            break;
    }
    DID(wisp_collect(t));
    try_list(t, 1000);
    CHECK_EQ(wisp_map_count(t, strong), count);
    for (uint64_t i = 0; i < count; i++) {
        const Node *node = wisp_map_remove(t, strong, wisp_key_bytes(&i, sizeof i));
        CHECK(is_list(node, 1) && wisp_map_get(t, weak, wisp_key_bytes(&i, sizeof i)) == node);
        CHECK(is_list(wisp_ephemeron_map_get(t, notes, node), 1));
    }
    DID(wisp_collect(t));
    DID(wisp_await_finalizers(t));
    WISP_KEEP(weak);
    WISP_KEEP(notes);
}

static inline void use_sequences(wisp_thread *t)
{
    wisp_array *array = wisp_array_new(t, WISP_OF_REFS(wisp_string));
    wisp_buffer *buffer = GOT(array) ? wisp_buffer_new(t) : NULL;
    if (!GOT(buffer))
        return;
    size_t pushed = 0;
    size_t appended = 0;
    for (int i = 0; i < 40; i++) {
        wisp_string *text = wisp_string_format(t, "%0600d", 0);
        if (GOT(text)) {
            pushed += DID(wisp_array_push_ref(t, array, text));
            appended += DID(wisp_buffer_append(t, buffer, wisp_string_data(text), 600));
        }
    }
    wisp_array *copy = wisp_array_copy(t, array);
    CHECK(!GOT(copy) || wisp_array_length(copy) == pushed);
    DID(wisp_collect(t));
    CHECK_EQ(wisp_array_length(array), pushed);
    for (size_t i = 0; i < pushed; i++)
        CHECK_EQ(strspn(wisp_string_data(wisp_array_get_ref(t, array, i)), "0"), 600);
    size_t length;
    const void *bytes = wisp_buffer_peek(t, buffer, &length);
    CHECK(length == 600 * appended && is_filled(bytes, '0', length));
    WISP_KEEP(buffer);
}

static inline void count_call(wisp_thread *t, void *target, void *calls)
{
    (void)t;
    (void)target;
    ++*(size_t *)calls;
}

static inline void use_events(wisp_thread *t)
{
    wisp_event *event = wisp_event_new(t);
    if (!GOT(event))
        return;
    size_t bound = 0;
    for (int i = 0; i < 50; i++)
        bound += DID(wisp_event_bind(t, event, event, count_call, NULL));
    DID(wisp_collect(t));
    size_t calls = 0;
    CHECK_EQ(wisp_event_emit(t, event, &calls), bound);
    CHECK_EQ(calls, bound);
}

/* "a" depends on "b". Each is a list of three, whose second node is the part "#tail". */
static inline int load_list(wisp_thread *t, wisp_load *load, void *arg)
{
    (void)arg;
    wisp_enter(t);
    Node *list = try_list(t, 3);
    wisp_soft needed = {0};
    int error = is_list(list, 3) ? wisp_load_add_part(t, load, "tail", list->left) : ENOMEM;
    if (!error && strcmp(wisp_load_relative_path(load), "a") == 0)
        error = wisp_soft_from_path(t, "lists/b", &needed);
    if (!error)
        error = wisp_load_depend(t, load, needed);
    if (!error)
        error = wisp_load_set_result(t, load, list);
    wisp_leave(t);
    return error;
}

static inline void ignore_completion(wisp_thread *t, wisp_request *request, void *owner, void *arg)
{
    (void)t;
    (void)owner;
    (void)arg;
    CHECK(wisp_request_state_of(request) != WISP_REQUEST_PENDING);
}

static inline void request_on_the_pool(wisp_thread *t, wisp_soft soft)
{
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    options.reload = true;
    options.on_done = ignore_completion;
    if (!GOT(options.completions = wisp_completions_new(t)))
        return;
    wisp_request *request = wisp_request_load(t, &soft, 1, &options);
    if (GOT(request)) {
        CHECK_EQ(wisp_request_wait(t, request, WISP_WAIT_FOREVER), 0);
        CHECK_EQ(wisp_completions_drain(t, options.completions), 1);
        const Node *result = WISP_REQUEST_RESULT(t, Node, request, 0);
        CHECK(!GOT(result) || is_list(result, 3));
    }
    wisp_request_release(request);
    wisp_completions_free(t, options.completions);
}

static inline void use_assets(wisp_thread *t)
{
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_list;
    wisp_soft whole;
    wisp_soft part;
    int error = wisp_mount(t, "lists", &loader);
    if ((error != EEXIST && !DID(error)) || !DID(wisp_path_alias(t, "old", "lists/a")) ||
        !DID(wisp_soft_from_path(t, "old", &whole)) ||
        !DID(wisp_soft_from_path(t, "lists/c#tail", &part)))
        return;
    const Node *tail = WISP_SOFT_LOAD(t, Node, part);
    CHECK(!GOT(tail) || is_list(tail, 2));
    request_on_the_pool(t, whole);
    const void *named = wisp_path_find_or_create(t, "named", WISP_TYPEOF(Node), NULL, NULL);
    DID(wisp_collect(t));
    CHECK(!GOT(named) || WISP_PATH_FIND(t, Node, "named") == named);
}

static inline void use_inspection(wisp_thread *t)
{
    Node *list = try_list(t, 3);
    if (!is_list(list, 3))
        return;
    char text[16 * KIB] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    REQUIRE(out);
    if (DID(wisp_why_alive(t, wisp_weak_of(t, list->left), out)))
        CHECK(strstr(text, "Node"));
    DID(wisp_why_type_alive(t, WISP_TYPEOF(Node), out));
    wisp_census *census = wisp_census_take(t);
    if (GOT(census)) {
        CHECK(wisp_census_find(census, WISP_TYPEOF(Node))->objects >= 3);
        DID(wisp_census_print(census, out));
    }
    wisp_census_free(census);
    DID(wisp_metrics_print((wisp_heap *[]){wisp_thread_heap(t)}, (const char *[]){"h"}, 1, out));
    DID(wisp_snapshot_write(t, "/dev/null", WISP_SNAPSHOT_VALUES));
    CHECK(is_list(list, 3));
    fclose(out);
}

/* Each starts and ends in a scope. */
static const struct workload {
    const char *name;
    void (*run)(wisp_thread *t);
} workloads[] = {
    {"objects", use_objects}, {"roots", use_roots},           {"finalizers", use_finalizers},
    {"maps", use_maps},       {"sequences", use_sequences},   {"events", use_events},
    {"assets", use_assets},   {"inspection", use_inspection},
};

static inline void run_workload(wisp_thread *t, const struct workload *workload)
{
    wisp_enter(t);
    workload->run(t);
    wisp_leave(t);
}

static inline void run_every_workload(wisp_thread *t)
{
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        run_workload(t, &workloads[i]);
}

#endif
