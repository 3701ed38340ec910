/* What a type leaves out of files, and the hook that rebuilds it. */
#include "folder.h"
#include "types.h"

static wisp_thread *t;

typedef struct Zone Zone;
WISP_STATIC_DECLARE(Zone);

typedef struct {
    int level;
    Zone *zone;
    int doubled;
    char trail[8]; /* a letter from each hook that has run */
} Actor;

static void leave_letter(char *trail, char letter)
{
    trail[strlen(trail)] = letter;
}

static int actor_init(wisp_thread *thread, void *self)
{
    (void)thread;
    ((Actor *)self)->doubled = -1;
    return 0;
}

static int actor_loaded(wisp_thread *thread, void *self)
{
    (void)thread;
    Actor *actor = self;
    leave_letter(actor->trail, 'a');
    if (actor->level < 0)
        return actor->level == -1 ? EDOM : wisp_set_error(EPROTO, "level %d", actor->level);
    actor->doubled = actor->doubled == -1 ? 2 * actor->level : 0;
    return 0;
}
WISP_STATIC_TYPE(Actor,
                 WISP_FIELDS(WISP_VALUE(Actor, level), WISP_REF(Actor, zone, Zone),
                             WISP_VALUE(Actor, doubled)),
                 WISP_TRANSIENT("zone", "doubled"), WISP_RENAMES({"zone", "area"}),
                 .init = actor_init, .loaded = actor_loaded);

typedef struct {
    Node *item;
    int item_id, runs;
} Slot;

static int slot_loaded(wisp_thread *thread, void *self)
{
    (void)thread;
    Slot *slot = self;
    slot->item_id = slot->item ? slot->item->id : 0;
    slot->runs++;
    return slot->item_id < 0 ? EDOM : 0;
}
WISP_STATIC_TYPE(Slot, WISP_FIELDS(WISP_REF(Slot, item, Node)), .loaded = slot_loaded);

typedef struct {
    Actor actor;
    Slot hands[2];
    wisp_event *moved;
} Player;

static int player_loaded(wisp_thread *thread, void *self)
{
    Player *player = self;
    leave_letter(player->actor.trail, player->hands[1].runs == 1 ? 'p' : '?');
    WISP_STORE(thread, player->moved, wisp_event_new(thread));
    return player->moved ? 0 : ENOMEM;
}
WISP_STATIC_TYPE(Player, WISP_BASE(Player, actor, Actor),
                 WISP_FIELDS(WISP_STRUCTS(Player, hands, Slot),
                             WISP_REF(Player, moved, wisp_event)),
                 .loaded = player_loaded);

/* It has no hook of its own. */
typedef struct {
    Slot slots[1];
    Slot more[];
} Bag;
WISP_STATIC_TYPE(Bag,
                 WISP_FIELDS(WISP_STRUCTS(Bag, slots, Slot), WISP_FLEX_STRUCTS(Bag, more, Slot)));

struct Zone {
    wisp_array *players, *chests;
    wisp_map *by_name;
    Bag *bag;
    size_t names_seen;
};

static int zone_loaded(wisp_thread *thread, void *self)
{
    Zone *zone = self;
    zone->names_seen = zone->by_name ? wisp_map_count(thread, zone->by_name) : 0;
    for (size_t i = 0; i < wisp_array_length(zone->players); i++)
        WISP_STORE(thread, ((Actor *)wisp_array_get_ref(thread, zone->players, i))->zone, zone);
    wisp_collect(thread);
    return 0;
}
WISP_STATIC_TYPE(Zone,
                 WISP_FIELDS(WISP_ARRAY(Zone, players, WISP_OF_REFS(Player)),
                             WISP_ARRAY(Zone, chests, WISP_OF_STRUCTS(Slot)),
                             WISP_MAP(Zone, by_name, WISP_MAP_BYTE_KEYS, WISP_MAP_WEAK, Player),
                             WISP_REF(Zone, bag, Bag)),
                 .loaded = zone_loaded);

/* In these documents ' stands for ". */
static const char *quoted(const char *text)
{
    static char copy[1024];
    snprintf(copy, sizeof copy, "%s", text);
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    return copy;
}

static Zone *load_zone(void)
{
    Zone *zone = parse_as(
        t, WISP_TYPEOF(Zone),
        quoted(
            "{'players': [{'$ref': '1'}, {'level': 4}], 'by_name': {'ann': {'$ref': '1'}},"
            " 'chests': [{}, {'item': {'$ref': '2'}}], 'bag': {'more': [{'item': {'$ref': '2'}}]},"
            " '$objects': [{'$id': '1', '$type': 'Player', 'hands': [{'item': {'$ref': '2'}}]},"
            " {'$id': '2', '$type': 'Node', 'id': 9}, {'$id': '3', '$type': 'Player'}]}"));
    REQUIRE(zone);
    return zone;
}

static void hooks_run_once_each_when_all_is_linked(void)
{
    Zone *zone = load_zone();
    Player *ann = wisp_array_get_ref(t, zone->players, 0);
    Player *bob = wisp_array_get_ref(t, zone->players, 1);
    CHECK(ann->actor.zone == zone && bob->actor.zone == zone && zone->names_seen == 1);
    CHECK(strcmp(ann->actor.trail, "ap") == 0 && strcmp(bob->actor.trail, "ap") == 0);
    CHECK(ann->moved && ann->hands[0].item_id == 9 && bob->actor.doubled == 8);
    CHECK(zone->bag->slots[0].runs == 1 && zone->bag->more[0].item_id == 9);
    Slot chest = {0};
    CHECK_EQ(wisp_array_get(t, zone->chests, 1, WISP_OF_STRUCTS(Slot), &chest), 0);
    CHECK(chest.item_id == 9 && chest.runs == 1);
}

static NOINLINE Player *one_player_of_a_zone(void)
{
    return wisp_array_get_ref(t, load_zone()->players, 1);
}

static void a_transient_field_is_traced_and_not_saved(void)
{
    wisp_root *root = wisp_root_new(t, one_player_of_a_zone());
    wisp_leave(t);
    collect_fully(t);
    wisp_enter(t);
    Player *player = wisp_root_get(root);
    CHECK(wisp_is_a(t, player->actor.zone, WISP_TYPEOF(Zone)) &&
          wisp_array_length(player->actor.zone->players) == 2);
    const char *text = wisp_string_data(wisp_json_format(t, player, NULL));
    CHECK(strstr(text, "\"level\": 4") && !strstr(text, "zone") && !strstr(text, "doubled"));
    /* The zone's pointer back to the player does not make that shared. */
    CHECK(!strstr(text, "$id") && !strstr(text, "$objects"));
    wisp_root_free(root);
}

static void a_transient_field_in_an_old_file_is_skipped(void)
{
    Actor *actor =
        parse_as(t, WISP_TYPEOF(Actor),
                 quoted("{'level': 2, 'doubled': 7, 'zone': {}, 'area': {'$ref': 'x'}}"));
    CHECK(actor && !actor->zone && actor->doubled == 4);
}

typedef struct {
    Node node;
    int cells[];
} Scratch;
WISP_STATIC_TYPE(Scratch, WISP_BASE(Scratch, node, Node),
                 WISP_FIELDS(WISP_FLEX_VALUES(Scratch, cells)), WISP_TRANSIENT("next", "cells"));

static void an_inherited_field_or_a_flexible_one_can_be_transient(void)
{
    Scratch *scratch = WISP_NEW_FLEX(t, Scratch, 100);
    scratch->cells[99] = 5;
    scratch->node.next = WISP_NEW(t, Node);
    scratch->node.other = WISP_NEW(t, Node);
    scratch->node.other->next = WISP_NEW(t, Node);
    scratch->node.weak = wisp_weak_of(t, scratch->node.next);
    Scratch *copy = saved_and_loaded(t, scratch);
    REQUIRE(copy && wisp_size_of(t, copy) >= sizeof *copy + 100 * sizeof(int));
    CHECK(!copy->cells[99] && !copy->node.next && !copy->node.weak.bits && copy->node.other->next);
}

static void a_hook_that_fails_is_named_with_its_place(void)
{
    static const struct {
        const char *text;
        int error;
        const char *message;
    } faults[] = {
        {"{'players': [{}, {'level': -2}]}", EPROTO,
         "players[1]: the loaded hook of Actor failed: level -2"},
        {"{'$objects': [{'$id': 'a', '$type': 'Player', 'level': -1}]}", EDOM,
         "$objects[0]: the loaded hook of Actor failed: "},
        {"{'chests': [{}, {'item': {'id': -1}}]}", EDOM, "chests[1]: the loaded hook of Slot"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        CHECK(!parse_as(t, WISP_TYPEOF(Zone), quoted(faults[i].text)) && errno == faults[i].error);
        if (!CHECK(strstr(wisp_last_error(), faults[i].message)))
            printf("# fault %zu said: %s\n", i, wisp_last_error());
        CHECK(i == 0 || !strstr(wisp_last_error(), "level -2"));
    }
}

static void a_hook_that_fails_publishes_nothing(void)
{
    make_scratch_folder();
    wisp_json_options options = options_for(WISP_TYPEOF(Zone));
    wisp_soft soft = {0};
    REQUIRE(wisp_json_mount(t, "m", scratch_folder, &options) == 0 &&
            wisp_soft_from_path(t, "m/z", &soft) == 0);
    write_file("z.json", "{}");
    Zone *old = WISP_SOFT_LOAD(t, Zone, soft);
    write_file("z.json", quoted("{'players': [{'$id': 'ann'}, {'level': -1}]}"));
    CHECK(!wisp_soft_reload(t, soft) && errno == EDOM);
    CHECK(old && WISP_PATH_FIND(t, Zone, "m/z") == old && !wisp_path_find(t, "m/z#ann", NULL));
}

typedef struct Duelist {
    struct Duelist *rival;
    int runs;
} Duelist;

static int kill_rival(wisp_thread *thread, void *self)
{
    Duelist *duelist = self;
    duelist->runs++;
    wisp_kill(thread, duelist->rival);
    return 0;
}
WISP_STATIC_TYPE(Duelist, WISP_FIELDS(WISP_REF(Duelist, rival, Duelist)), .loaded = kill_rival);

static void an_object_that_a_hook_has_killed_gets_no_hook(void)
{
    Duelist *first = parse_as(
        t, WISP_TYPEOF(Duelist),
        quoted("{'rival': {'$ref': '1'}, '$objects': [{'$id': '1', '$type': 'Duelist'}]}"));
    REQUIRE(first && wisp_is_killed(t, first->rival));
    CHECK(first->runs == 1 && first->rival->runs == 0);
}

typedef struct {
    int hits;
    Node *cached;
} Cache;

static void trace_cache(wisp_tracer *tracer, void *self)
{
    wisp_trace(tracer, ((Cache *)self)->cached);
}
WISP_STATIC_TYPE(Cache, WISP_FIELDS(WISP_VALUE(Cache, hits)), .trace = trace_cache,
                 .trace_is_transient = true);

typedef struct {
    Cache cache;
} Plain;
WISP_STATIC_TYPE(Plain, WISP_BASE(Plain, cache, Cache));
typedef Plain Hooked;
WISP_STATIC_TYPE(Hooked, WISP_BASE(Hooked, cache, Cache), .trace = trace_cache);

static void each_trace_hook_says_for_itself_that_it_is_transient(void)
{
    Plain *plain = WISP_NEW(t, Plain);
    plain->cache = (Cache){3, WISP_NEW(t, Node)};
    Plain *copy = saved_and_loaded(t, plain);
    CHECK(copy && copy->cache.hits == 3 && !copy->cache.cached);
    CHECK(!wisp_json_format(t, WISP_NEW(t, Hooked), NULL) && errno == ENOTSUP);
    CHECK(strstr(wisp_last_error(), "trace_is_transient"));
}

static void a_described_type_copies_and_checks_its_list(void)
{
    char name[] = "level";
    const char *names[] = {name, NULL};
    wisp_field field = *wisp_type_field(WISP_TYPEOF(Actor), "level");
    wisp_type description = {.name = "Described",
                             .size = sizeof(Actor),
                             .align = _Alignof(Actor),
                             .fields = &field,
                             .field_count = 1,
                             .transient = names,
                             .loaded = actor_loaded};
    const wisp_type *type = wisp_type_define(&description);
    name[0] = 'b';
    Actor *actor = parse_as(t, type, quoted("{'level': 5}"));
    CHECK(type && actor && actor->level == 0 && strcmp(actor->trail, "a") == 0);
    CHECK(!wisp_type_define(&description) && errno == EINVAL && strstr(wisp_last_error(), "bevel"));
}

int main(void)
{
    t = open_heap(NULL);
    wisp_enter(t);
    TAP_RUN(hooks_run_once_each_when_all_is_linked);
    TAP_RUN(a_transient_field_is_traced_and_not_saved);
    TAP_RUN(a_transient_field_in_an_old_file_is_skipped);
    TAP_RUN(an_inherited_field_or_a_flexible_one_can_be_transient);
    TAP_RUN(a_hook_that_fails_is_named_with_its_place);
    TAP_RUN(a_hook_that_fails_publishes_nothing);
    TAP_RUN(an_object_that_a_hook_has_killed_gets_no_hook);
    TAP_RUN(each_trace_hook_says_for_itself_that_it_is_transient);
    TAP_RUN(a_described_type_copies_and_checks_its_list);
    wisp_leave(t);
    close_heap(t);
    return tap_done();
}
