/* Files as people write them, and what is said about the faulty ones. */
#include <math.h>

#include "../support.h"
#include "types.h"

static wisp_thread *t;

static void forms_of_one_document_load_the_same(void)
{
    static const char *const forms[] = {
        "\xef\xbb\xbf{\r\n\t\"port\": 3,\r\n\t\"name\": \"é\"\r\n}\r\n",
        "{\"name\": \"\\u00e9\", \"port\": 3.0, \"$version\": 1.0}",
        "{\"listen\": 0.3e1, \"name\": \"é\", \"$comment\": [], \"$schema\": \"s\"}",
        "// a \"note\n{\"port\": \"3\", /* [ */ \"name\": \"é\", \"text\": \"// \\\"/*\",\n}",
        "{\"port\": 3, \"name\": \"é\", \"reals\": [NaN, -Infinity, 100000000000000000000,]}",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        All *all = parse_as(t, WISP_TYPEOF(All), forms[i]);
        if (!CHECK(all && all->port == 3 && strcmp(all->name, "é") == 0))
            printf("# form %zu: %s\n", i, wisp_last_error());
    }
    static const char utf16[] = "\xff\xfe{\0\"\0n\0a\0m\0e\0\"\0:\0\"\0\xe9\0\"\0}";
    wisp_json_options options = options_for(WISP_TYPEOF(All));
    All *all = wisp_json_parse(t, utf16, sizeof utf16, &options);
    CHECK(all && strcmp(all->name, "é") == 0 && all->port == 80);
    CHECK(parse_as(t, WISP_TYPEOF(All), " { } "));
}

static void a_zero_keeps_its_sign(void)
{
    All *all =
        parse_as(t, WISP_TYPEOF(All), "{\"reals\": [-0, 0, -0.0], \"ratio\": -0, \"port\": -0}");
    REQUIRE(all);
    CHECK(signbit(all->reals[0]) && !signbit(all->reals[1]) && signbit(all->reals[2]));
    CHECK(signbit(all->ratio) && all->port == 0);
}

static void random_decimals_load_as_the_c_library_reads_them(void)
{
    uint64_t random = tap_seed();
    for (int round = 0; round < 3000; round++) {
        char number[64], text[96];
        uint64_t whole = tap_random(&random), fraction = tap_random(&random);
        uint64_t choice = tap_random(&random);
        snprintf(number, sizeof number, "%s%" PRIu64 ".%0*" PRIu64, choice & 1 ? "-" : "",
                 whole >> (63 - choice / 2 % 64) >> 1, (int)(choice / 128 % 24),
                 fraction >> (choice >> 58));
        snprintf(text, sizeof text, "{\"reals\": [%s]}", number);
        All *all = parse_as(t, WISP_TYPEOF(All), text);
        if (!CHECK(all && all->reals[0] == strtod(number, NULL)))
            printf("# %s\n", number);
    }
}

static void a_duplicate_is_found_among_many_keys(void)
{
    static char text[32 * KIB];
    char *end = stpcpy(text, "{\"by_name\": {");
    for (int i = 0; i < 2000; i++)
        end += sprintf(end, "\"%d\": {},\n", i);
    stpcpy(end, "}}");
    All *all = parse_as(t, WISP_TYPEOF(All), text);
    CHECK(all && wisp_map_count(t, all->by_name) == 2000);
    stpcpy(end, "\"777\": {}}}");
    CHECK(!parse_as(t, WISP_TYPEOF(All), text));
    CHECK(strstr(wisp_last_error(), "line 2001, column 5: duplicate object key \"777\""));
}

/* In these documents ' stands for ". */
static const struct {
    const char *text;
    int error;
    const char *message;
} faults[] = {
    {"", EINVAL, "empty"},
    {"[]", EINVAL, "line 1, column 1: a document is one JSON object"},
    {"{,}", EINVAL, "line 1, column 2"},
    {"{'highest': 18446744073709551615 x}", EINVAL, "line 1, column 34"},
    {"{\n'port': 1,\n'port': 2}", EINVAL, "line 3, column 6: duplicate object key"},
    {"{\n'text': 'caf\xe9'}", EINVAL, "line 2, column 13: this is not UTF-8"},
    {"{} /* ", EINVAL, "the comment has no end"},
    {"{'port': 1\n'small': 2}", EINVAL, "line 2, column 2: after key and value"},
    {"{'numbers': [1\n2]}", EINVAL, "line 2, column 1: after array element"},
    {"{/* é\r*/'ratio': NaN,\r\n'text': 'a\nb'}", EINVAL, "line 3, column 10: invalid character"},
    {"{'numbers': [1,],\n NaN: 1}", EINVAL, "line 2, column 2: invalid object key"},
    {"{'text': 'é\\ud800'}", EINVAL, "line 1, column 12: this escape is half of a surrogate"},
    {"{'text': 'open", EINVAL, "the string has no end"},
    {"{'node': {\n", EINVAL, "line 2, column 1: the document ends inside"},
    {"{'a\\u0000': 1}", EINVAL, "line 1, column 10: a key cannot hold a zero byte"},
    {"{'node': NaN}", EINVAL, "node: expected an object, not NaN"},
    {"{'edge': -Infinity}", EINVAL, "edge: expected an object, not -Infinity"},
    {"{'by_name': 99999999999999999999}", EINVAL, "by_name: expected an object, not 9999"},
    {"{'any': [NaN]}", EINVAL, "any[0]: expected an object with a $type, not NaN"},
    {"{'reals': [1e999]}", EINVAL, "reals[0]: 1e999 is too large for a double"},
    {"{'$objects': [{'$id': '1', '$type': 'Node', 'next': {'$ref': '0'}}]}", EINVAL,
     "$objects[0].next.$ref: no object has the id"},
    {"{'$version': 2}", ENOTSUP, "$version: the format is 2"},
    {"{'prot': 1}", EINVAL, "prot: All has no such field"},
    {"{'port': 1, 'listen': 2}", EINVAL, "listen: the field is also given as \"port\""},
    {"{'port': 65536}", ERANGE, "port: 65536 is not from 0 to 65535"},
    {"{'port': 3.5}", EINVAL, "port: expected an integer, not 3.5"},
    {"{'port': null}", EINVAL, "not null"},
    {"{'highest': 18446744073709551616}", ERANGE, "highest: 18446744073709551616 is not"},
    {"{'lowest': -9223372036854775809}", ERANGE, "lowest"},
    {"{'lowest': 9007199254740993.0}", ERANGE, "rounded"},
    {"{'ratio': 1e39}", ERANGE, "too large for a float"},
    {"{'flag': 1}", EINVAL, "true or false"},
    {"{'color': 'blue'}", ERANGE, "one of \"red\", \"green\""},
    {"{'color': 9}", ERANGE, "one of"},
    {"{'name': '12345678'}", ERANGE, "at most 7"},
    {"{'name': 'a\\u0000'}", EINVAL, "zero byte"},
    {"{'text': NaN}", EINVAL, "expected a string, not NaN"},
    {"{'opaque': {'$hex': '00'}}", ERANGE, "3 bytes"},
    {"{'raw': 4096}", EINVAL, "unmanaged"},
    {"{'reals': [1, 2, 3, 4, 5, 6]}", ERANGE, "at most 5"},
    {"{'weak': {'id': 1}}", EINVAL, "weak pointer"},
    {"{'node': {'$type': 'Edge'}}", EINVAL, "node.$type: Edge is not Node"},
    {"{'node': {'$type': 'Gone'}}", EINVAL, "no type is registered"},
    {"{'any': [{'$type': 'wisp_event'}]}", ENOTSUP, "wisp's own"},
    {"{'$id': 'a', 'node': {'$ref': 'a'}}", EINVAL, "node.$ref: \"a\" is of type All, not Node"},
    {"{'$id': 'a', 'node': {'$id': 'a'}}", EINVAL, "another object has the id"},
    {"{'edges': [{}, {'to': {'$ref': 'x'}}]}", EINVAL, "edges[1].to.$ref: no object has the id"},
    {"{'numbers': {'$id': 'n', '$value': []}, 'edges': {'$ref': 'n'}}", EINVAL, "other elements"},
    {"{'tags': {'$id': 's', '$value': []}, 'by_name': {'$ref': 's'}}", EINVAL, "other elements"},
    {"{'by_name': {'a': {}, '$hex:61': {}}}", EINVAL, "has this key already"},
    {"{'by_name': {'a\\n': null}}", EINVAL, "by_name.a\\x0a: a map holds no null"},
    {"{'row': {'$capacity': 1e15}}", EFBIG, "row.$capacity"},
    {"{'soft': '../x'}", EINVAL, "soft: "},
};

static void each_fault_is_named_with_its_place(void)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        char text[128];
        snprintf(text, sizeof text, "%s", faults[i].text);
        for (char *quote; (quote = strchr(text, '\''));)
            *quote = '"';
        if (!CHECK(!parse_as(t, WISP_TYPEOF(All), text) && errno == faults[i].error &&
                   strstr(wisp_last_error(), faults[i].message)))
            printf("# fault %zu said: %s\n", i, wisp_last_error());
    }
}

static void keep_warning(const char *line, void *arg)
{
    snprintf(arg, 100, "%s", line);
}

static void an_unknown_field_is_reported_and_skipped(void)
{
    static const char text[] = "{\"node\": {\"idd\": 1, \"id\": 2}}";
    char warning[100] = "";
    wisp_json_options options = options_for(WISP_TYPEOF(All));
    options.strict = false;
    options.on_warning = keep_warning;
    options.warning_arg = warning;
    All *all = wisp_json_parse(t, text, strlen(text), &options);
    CHECK(all && all->node->id == 2);
    CHECK(strcmp(warning, "node.idd: ignored: Node has no such field") == 0);
}

static void *parse_nested(int levels)
{
    static char text[16 * KIB];
    char *end = text;
    for (int i = 1; i < levels; i++)
        end = stpcpy(end, "{\"next\":");
    *end++ = '{';
    memset(end, '}', (size_t)levels);
    end[levels] = '\0';
    return parse_as(t, WISP_TYPEOF(Node), text);
}

static void limits_hold_exactly(void)
{
    CHECK(parse_nested(WISP_JSON_MAX_DEPTH));
    CHECK(!parse_nested(WISP_JSON_MAX_DEPTH + 1) && errno == EFBIG);
    wisp_json_options options = options_for(WISP_TYPEOF(Node));
    options.max_bytes = 2;
    CHECK(wisp_json_parse(t, "{} ", 2, &options));
    CHECK(!wisp_json_parse(t, "{} ", 3, &options) && errno == EFBIG);
    CHECK(strstr(wisp_last_error(), "max_bytes in wisp_json_options"));
    CHECK(!wisp_json_format(t, WISP_NEW(t, Node), &options) && errno == EFBIG);
}

typedef struct {
    wisp_string *name;
} User;
WISP_STATIC_TYPE(User, WISP_FIELDS(WISP_REF(User, name, wisp_string)));

typedef struct {
    wisp_map *users;
    wisp_string *owner;
} Team;

static wisp_key name_of(const void *value)
{
    const User *user = value;
    return wisp_key_text(user->name ? wisp_string_data(user->name) : "");
}

static int team_init(wisp_thread *thread, void *self)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.value_type = WISP_TYPEOF(User);
    options.key_of = name_of;
    ((Team *)self)->users = wisp_map_new(thread, &options);
    return ((Team *)self)->users ? 0 : ENOMEM;
}
WISP_STATIC_TYPE(Team,
                 WISP_FIELDS(WISP_MAP(Team, users, WISP_MAP_BYTE_KEYS, WISP_MAP_STRONG, User),
                             WISP_REF(Team, owner, wisp_string)),
                 .init = team_init);

static void a_value_may_share_the_string_that_is_its_key(void)
{
    Team *team = WISP_NEW(t, Team);
    User *user = WISP_NEW(t, User);
    REQUIRE(team && user);
    team->owner = user->name = wisp_string_from(t, "ann");
    REQUIRE(wisp_map_put(t, team->users, name_of(user), user, NULL) == 0);
    team = saved_and_loaded(t, team);
    user = team ? wisp_map_get(t, team->users, wisp_key_text("ann")) : NULL;
    CHECK(user && user->name == team->owner);
    CHECK(!parse_as(t, WISP_TYPEOF(Team), "{\"users\": {\"bob\": {\"name\": \"ann\"}}}"));
    CHECK(strstr(wisp_last_error(), "users.bob: "));
}

static void a_type_is_found_in_any_order(void)
{
    static const char *const orders[] = {
        "{\"any\": [{\"$type\": \"Team\"}, {\"$type\": \"User\"}]}",
        "{\"any\": [{\"$type\": \"User\"}, {\"$type\": \"Team\"}]}",
        "{\"any\": [{\"$type\": \"User\"}], \"$objects\": [{\"$id\": \"1\", \"$type\": "
        "\"wisp_array\","
        " \"$of\": \"ref Team\", \"$value\": [{}]}]}",
    };
    REQUIRE(wisp_type_register(WISP_TYPEOF(Team)) == 0);
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        CHECK(parse_as(t, WISP_TYPEOF(All), orders[i]));
    CHECK(!parse_as(t, WISP_TYPEOF(All), "{\"any\": [{\"$type\": \"User\"}]}"));
}

int main(void)
{
    t = open_heap(NULL);
    REQUIRE(wisp_type_register(WISP_TYPEOF(wisp_event)) == 0);
    wisp_enter(t);
    TAP_RUN(forms_of_one_document_load_the_same);
    TAP_RUN(a_zero_keeps_its_sign);
    TAP_RUN(random_decimals_load_as_the_c_library_reads_them);
    TAP_RUN(a_duplicate_is_found_among_many_keys);
    TAP_RUN(each_fault_is_named_with_its_place);
    TAP_RUN(an_unknown_field_is_reported_and_skipped);
    TAP_RUN(limits_hold_exactly);
    TAP_RUN(a_type_is_found_in_any_order);
    TAP_RUN(a_value_may_share_the_string_that_is_its_key);
    wisp_leave(t);
    close_heap(t);
    return tap_done();
}
