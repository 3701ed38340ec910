/* V8's format has three arrays: nodes, each with its number of edges; edges, in the order of their
 * nodes; and strings. So one pass over the heap counts, a second writes the edges, and for values a
 * third writes their text. Only the counts are kept: 4 bytes for each object, beside the graph's 4.
 *
 * The nodes are the top, one group for each kind of holder, the objects, and then the values.
 * A trace hook that answers differently in a later pass is cut off or padded to its first count, so
 * that the file stays valid. */
#include <wisp/snapshot.h>

#include <errno.h>
#include <inttypes.h>

#include "base/offheap.h"
#include "base/output.h"
#include "heap/serial.h"
#include "inspect/graph.h"
#include "inspect/value_text.h"
#include "runtime/heap.h"
#include "world/suspend.h"

/* Indexes into the lists of the header. */
enum node_type {
    NODE_STRING = 2,
    NODE_OBJECT = 3,
    NODE_SYNTHETIC = 9
};
enum edge_type {
    EDGE_ELEMENT = 1,
    EDGE_PROPERTY = 2,
    EDGE_WEAK = 6
};

enum {
    NODE_FIELDS = 7,
    FIRST_OBJECT = 1 + WISP__HOLDERS,
    /* Higher indexes are left out of edges' names, which would otherwise grow with the heap. */
    NAMED_INDEXES = 32,
    CACHED_FIELDS = 256,
    NAME_BYTES = 256
};

static const char header[] =
    "{\"snapshot\":{\"meta\":{"
    "\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\",\"trace_node_id\","
    "\"detachedness\"],"
    "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\","
    "\"number\",\"native\",\"synthetic\",\"concatenated string\",\"sliced string\",\"symbol\","
    "\"bigint\"],\"string\",\"number\",\"number\",\"number\",\"number\",\"number\"],"
    "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
    "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\","
    "\"weak\"],\"string_or_number\",\"node\"],"
    "\"trace_function_info_fields\":[\"function_id\",\"name\",\"script_name\",\"script_id\","
    "\"line\",\"column\"],"
    "\"trace_node_fields\":[\"id\",\"function_info_index\",\"count\",\"size\",\"children\"],"
    "\"sample_fields\":[\"timestamp_us\",\"last_assigned_id\"],"
    "\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]},";

static const char *const group_names[WISP__HOLDERS] = {"(roots)", "(root sources)", "(threads)",
                                                       "(finalizer queue)", "(this thread)"};

enum pass {
    COUNTING,
    WRITING_EDGES,
    WRITING_VALUES
};

struct snapshot {
    struct wisp__edge_walker walker;
    wisp_thread *t;
    const char *path;
    bool with_values;
    struct wisp__output out;
    struct wisp__graph graph;
    enum pass pass;
    uint32_t *edge_counts; /* by object */
    uint64_t edge_count;
    uint64_t value_count;
    uint32_t edges_of_object; /* counted, or left to write */
    uint64_t values_passed;
    uint32_t first_value_name;
    struct {
        const wisp_field *field;
        uint32_t name;
    } cache[CACHED_FIELDS];
};

static uint32_t name_of_path(struct snapshot *snapshot, const struct wisp__edge_path *path)
{
    const wisp_field *field = path->field;
    size_t at = (uintptr_t)field / sizeof *field % CACHED_FIELDS;
    bool is_plain = field && !path->outer && !(field->flags & (WISP_FIELD_ARRAY | WISP_FIELD_FLEX));
    if (is_plain && snapshot->cache[at].field == field)
        return snapshot->cache[at].name;
    char text[NAME_BYTES];
    wisp__edge_path_format(text, sizeof text, path, NAMED_INDEXES);
    uint32_t name = wisp__name_number(&snapshot->graph.names, text);
    if (is_plain) {
        snapshot->cache[at].field = field;
        snapshot->cache[at].name = name;
    }
    return name;
}

/* Each edge follows a comma: the top's first edge is written apart. */
static void put_edge(struct wisp__output *out, enum edge_type type, uint64_t name, uint64_t to)
{
    wisp__put_bytes(out, (const char[]){',', (char)('0' + type), ','}, 3);
    wisp__put_number(out, name, ',');
    wisp__put_number(out, to * NODE_FIELDS, '\n');
}

static void add_edge(struct snapshot *snapshot, enum edge_type type, uint64_t name, uint64_t to)
{
    if (snapshot->pass == COUNTING) {
        snapshot->edges_of_object++;
    } else if (snapshot->pass == WRITING_EDGES && snapshot->edges_of_object != 0) {
        snapshot->edges_of_object--;
        put_edge(&snapshot->out, type, name, to);
    }
}

static void visit_strong(struct wisp__edge_walker *walker, const struct wisp__edge *edge)
{
    struct snapshot *snapshot = (struct snapshot *)walker;
    const struct wisp__edge_path *path = edge->path;
    uint64_t node = wisp__node_of_edge(&snapshot->graph, edge);
    if (node == WISP__NO_NODE)
        return;
    if (!path->outer && path->field && (path->field->flags & WISP_FIELD_FLEX))
        add_edge(snapshot, EDGE_ELEMENT, path->index, FIRST_OBJECT + node);
    else
        add_edge(snapshot, EDGE_PROPERTY, name_of_path(snapshot, path), FIRST_OBJECT + node);
}

static void visit_value(struct snapshot *snapshot, const struct wisp__edge_path *path,
                        const void *first, size_t count)
{
    if (snapshot->pass != COUNTING && snapshot->values_passed == snapshot->value_count)
        return;
    uint64_t node = FIRST_OBJECT + snapshot->graph.node_count + snapshot->values_passed++;
    if (snapshot->pass == WRITING_VALUES) {
        char text[WISP__VALUE_TEXT_BYTES];
        wisp__value_text(text, path->field, first, count);
        wisp__put(&snapshot->out, ",\n");
        wisp__put_quoted(&snapshot->out, text);
    } else {
        /* The whole array is one value, so its name has no index. */
        wisp_field whole = {.name = path->field->name};
        char name[NAME_BYTES];
        wisp__edge_path_format(name, sizeof name, &(struct wisp__edge_path){path->outer, &whole, 0},
                               NAMED_INDEXES);
        add_edge(snapshot, EDGE_PROPERTY, wisp__name_number(&snapshot->graph.names, name), node);
    }
}

static void visit_other(struct wisp__edge_walker *walker, const struct wisp__edge_path *path,
                        const void *first, size_t count)
{
    struct snapshot *snapshot = (struct snapshot *)walker;
    if (path->field->kind == WISP_KIND_WEAK) {
        uint64_t node = wisp__node_of_weak(&snapshot->graph, *(const uint64_t *)first);
        if (node != WISP__NO_NODE)
            add_edge(snapshot, EDGE_WEAK, name_of_path(snapshot, path), FIRST_OBJECT + node);
    } else if (snapshot->with_values) {
        visit_value(snapshot, path, first, count);
    }
}

static void run_pass(struct snapshot *snapshot, enum pass pass)
{
    snapshot->pass = pass;
    snapshot->values_passed = 0;
    for (uint32_t node = 0; node < snapshot->graph.node_count && !snapshot->out.error; node++) {
        snapshot->edges_of_object = snapshot->edge_counts[node];
        wisp__node_walk(&snapshot->graph, node, &snapshot->walker);
        if (pass == COUNTING) {
            snapshot->edge_counts[node] = snapshot->edges_of_object;
            snapshot->edge_count += snapshot->edges_of_object;
        }
        while (pass == WRITING_EDGES && snapshot->edges_of_object != 0)
            add_edge(snapshot, EDGE_WEAK, 0, (uint64_t)FIRST_OBJECT + node);
    }
}

static void put_node(struct wisp__output *out, enum node_type type, uint64_t name, uint64_t id,
                     uint64_t bytes, uint64_t edges)
{
    wisp__put_bytes(out, (const char[]){',', (char)('0' + type), ','}, 3);
    wisp__put_number(out, name, ',');
    wisp__put_number(out, id, ',');
    wisp__put_number(out, bytes, ',');
    wisp__put_number(out, edges, ',');
    wisp__put(out, "0,0\n");
}

/* For a live object, and for a killed one. */
static void name_type(struct wisp__graph *graph, const wisp_type *type, uint32_t names[2])
{
    char killed[NAME_BYTES];
    (void)snprintf(killed, sizeof killed, "%.200s (killed)", type->name);
    names[0] = wisp__name_number(&graph->names, type->name);
    names[1] = wisp__name_number(&graph->names, killed);
}

/* In advance, so that writing needs no more memory. */
static void name_nodes(struct wisp__graph *graph)
{
    wisp__name_number(&graph->names, "");
    for (size_t holder = 0; holder < WISP__HOLDERS; holder++)
        wisp__name_number(&graph->names, group_names[holder]);
    const wisp_type *type = NULL;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        if (type != wisp__node_type(graph, node)) {
            type = wisp__node_type(graph, node);
            name_type(graph, type, (uint32_t[2]){0});
        }
    }
}

/* An object's id follows from its address, so that DevTools can compare two snapshots. */
static void put_objects(struct snapshot *snapshot)
{
    struct wisp__graph *graph = &snapshot->graph;
    const wisp_type *type = NULL;
    uint32_t names[2] = {0, 0};
    for (uint32_t node = 0; node < graph->node_count && !snapshot->out.error; node++) {
        size_t granule = graph->granules[node];
        if (type != wisp__node_type(graph, node)) {
            type = wisp__node_type(graph, node);
            name_type(graph, type, names);
        }
        put_node(&snapshot->out, NODE_OBJECT, names[wisp__is_killed(graph->space, granule)],
                 2 * (FIRST_OBJECT + granule) + 1, wisp__page_of(graph->space, granule)->slot_bytes,
                 snapshot->edge_counts[node]);
    }
}

static void put_nodes(struct snapshot *snapshot)
{
    struct wisp__graph *graph = &snapshot->graph;
    struct wisp__output *out = &snapshot->out;
    wisp__put_format(out, "\"nodes\":[%d,%" PRIu32 ",1,0,%d,0,0\n", NODE_SYNTHETIC,
                     wisp__name_number(&graph->names, ""), WISP__HOLDERS);
    for (size_t holder = 0; holder < WISP__HOLDERS; holder++)
        put_node(out, NODE_SYNTHETIC, wisp__name_number(&graph->names, group_names[holder]),
                 2 * holder + 3, 0, graph->first_holds[holder + 1] - graph->first_holds[holder]);
    put_objects(snapshot);
    snapshot->first_value_name = (uint32_t)wisp__name_count(&graph->names);
    for (uint64_t i = 0; i < snapshot->value_count; i++)
        put_node(out, NODE_STRING, snapshot->first_value_name + i, 2 * i + 2, 0, 0);
    wisp__put(out, "],\n");
}

static void put_edges(struct snapshot *snapshot)
{
    const struct wisp__graph *graph = &snapshot->graph;
    struct wisp__output *out = &snapshot->out;
    wisp__put_format(out, "\"edges\":[%d,0,%d\n", EDGE_ELEMENT, NODE_FIELDS);
    for (size_t holder = 1; holder < WISP__HOLDERS; holder++)
        put_edge(out, EDGE_ELEMENT, holder, 1 + holder);
    for (size_t i = 0; i < graph->hold_count; i++)
        put_edge(out, EDGE_PROPERTY, graph->holds[i].name,
                 (uint64_t)FIRST_OBJECT + graph->holds[i].node);
    run_pass(snapshot, WRITING_EDGES);
    wisp__put(out, "],\n");
}

static void put_strings(struct snapshot *snapshot)
{
    struct wisp__output *out = &snapshot->out;
    for (uint32_t i = 0; i < snapshot->first_value_name; i++) {
        wisp__put(out, i == 0 ? "\"strings\":[" : ",\n");
        wisp__put_quoted(out, wisp__name_at(&snapshot->graph.names, i));
    }
    if (snapshot->with_values)
        run_pass(snapshot, WRITING_VALUES);
    for (; snapshot->values_passed < snapshot->value_count; snapshot->values_passed++)
        wisp__put(out, ",\n\"\"");
    wisp__put(out, "]}\n");
}

static void put_snapshot(struct snapshot *snapshot)
{
    const struct wisp__graph *graph = &snapshot->graph;
    struct wisp__output *out = &snapshot->out;
    run_pass(snapshot, COUNTING);
    snapshot->value_count = snapshot->values_passed;
    name_nodes(&snapshot->graph);
    wisp__put(out, header);
    if (graph->names.out_of_memory)
        return;
    wisp__output_begin(out);
    wisp__put_format(
        out, "\"node_count\":%" PRIu64 ",\"edge_count\":%" PRIu64 ",\"trace_function_count\":0},\n",
        snapshot->value_count + FIRST_OBJECT + graph->node_count,
        snapshot->edge_count + WISP__HOLDERS + graph->hold_count);
    put_nodes(snapshot);
    put_edges(snapshot);
    wisp__put(out, "\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n"
                   "\"locations\":[],\n");
    put_strings(snapshot);
}

static void take(void *arg)
{
    struct snapshot *snapshot = arg;
    struct wisp__graph *graph = &snapshot->graph;
    if (wisp__graph_build(graph, snapshot->t))
        snapshot->edge_counts = wisp__calloc((size_t)graph->node_count + 1, sizeof(uint32_t));
    if (snapshot->edge_counts)
        put_snapshot(snapshot);
    if (!snapshot->edge_counts || graph->names.out_of_memory)
        snapshot->out.error = ENOMEM;
    wisp__free(snapshot->edge_counts);
    wisp__graph_free(graph);
}

/* Opening and closing can block, so they run suspended. */
static void open_file(void *arg)
{
    struct snapshot *snapshot = arg;
    wisp__output_open(&snapshot->out, snapshot->path);
}

static void close_file(void *arg)
{
    struct snapshot *snapshot = arg;
    int error = wisp__output_close(&snapshot->out);
    snapshot->out.error = error;
}

int wisp_snapshot_write(wisp_thread *t, const char *path, unsigned flags)
{
    wisp__refuse_in_hook("wisp_snapshot_write");
    if (!path || (flags & ~WISP_SNAPSHOT_VALUES))
        return wisp__fail(EINVAL, "wisp_snapshot_write: the path is NULL, or a flag is unknown");
    struct snapshot snapshot = {.walker = wisp__edge_walker(visit_strong),
                                .t = t,
                                .path = path,
                                .with_values = flags & WISP_SNAPSHOT_VALUES};
    snapshot.walker.visit_other = visit_other;
    wisp__run_suspended(t->host, open_file, &snapshot);
    int postponed = snapshot.out.error ? 0 : wisp__collect_and_inspect(t, take, &snapshot);
    wisp__run_suspended(t->host, close_file, &snapshot);
    int error = snapshot.out.error;
    return postponed || !error ? postponed
                               : wisp__fail(error, "cannot write the snapshot %.300s: %s", path,
                                            wisp__error_text(error));
}
