/* Paths and soft pointers, without loading. */
#include "fixture.h"

static void syntax_is_checked(void)
{
    static const char *const good[] = {"a", "/a/b.json", "é/...", "a#b/c", "a b"};
    static const char *const bad[] = {"",  "/",  "a/",    "a//b", "../a", "a/./b",    "a/..#b",
                                      "#", "a#", "a#b#c", "a\n",  "\xff", "\xc2\x85", NULL};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        CHECK_EQ(wisp_path_check(good[i]), 0);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQ(wisp_path_check(bad[i]), EINVAL);
    char text[WISP_PATH_MAX_BYTES + 2] = "";
    memset(text, 'a', WISP_PATH_MAX_BYTES);
    CHECK_EQ(wisp_path_check(text), 0);
    text[WISP_PATH_MAX_BYTES] = 'a';
    CHECK_EQ(wisp_path_check(text), ENAMETOOLONG);
}

enum {
    PATHS = 6
};

/* The model: what each path holds, and where it redirects (-1 for nowhere). */
struct model {
    Item *at[PATHS];
    int alias[PATHS];
};

static const char *const names[PATHS] = {"p0", "p1", "p2", "p3", "p4", "p5"};

static int follow(const struct model *model, int path)
{
    while (model->alias[path] >= 0)
        path = model->alias[path];
    return path;
}

static void model_rename(wisp_thread *t, struct model *model, int a, int b, unsigned flags)
{
    int from = follow(model, a);
    int to = follow(model, b) == from ? b : follow(model, b);
    bool blocked = to != from && model->at[to] && !(flags & WISP_PATH_REPLACE);
    int error = !model->at[from] ? ENOENT : blocked ? EEXIST : 0;
    CHECK_EQ(wisp_path_rename(t, names[a], names[b], flags), error);
    if (error || to == from)
        return;
    model->at[to] = model->at[from];
    model->at[from] = NULL;
    model->alias[to] = -1;
    model->alias[from] = flags & WISP_PATH_LEAVE_ALIAS ? to : -1;
}

static void model_alias(wisp_thread *t, struct model *model, int a, int b)
{
    int error = model->at[a] ? EEXIST : 0;
    for (int step = b; step >= 0 && !error; step = model->alias[step])
        error = step == a ? ELOOP : 0;
    CHECK_EQ(wisp_path_alias(t, names[a], names[b]), error);
    if (!error)
        model->alias[a] = b;
}

static void model_step(wisp_thread *t, struct model *model, uint64_t *random)
{
    int a = (int)(tap_random(random) % PATHS);
    int b = (int)(tap_random(random) % PATHS);
    unsigned flags = tap_random(random) % 4;
    Item **place = &model->at[follow(model, a)];
    Item *item = WISP_NEW(t, Item);
    switch (tap_random(random) % 6) {
    case 0:
        CHECK_EQ(wisp_path_publish(t, names[a], item, flags & 1),
                 *place && !(flags & 1) ? EEXIST : 0);
        *place = *place && !(flags & 1) ? *place : item;
        break;
    case 1:
        CHECK(wisp_path_withdraw(t, names[a]) == *place);
        CHECK(!wisp_path_of(t, *place));
        *place = NULL;
        break;
    case 2:
        wisp_kill(t, *place);
        *place = NULL;
        break;
    case 3:
        model_rename(t, model, a, b, flags);
        break;
    case 4:
        model_alias(t, model, a, b);
        break;
    default:
        CHECK_EQ(wisp_path_unalias(t, names[a]), model->alias[a] < 0 ? ENOENT : 0);
        model->alias[a] = -1;
    }
}

static void paths_follow_a_model(void)
{
    uint64_t random = tap_seed();
    wisp_thread *t = open_heap(NULL);
    struct model model = {.alias = {-1, -1, -1, -1, -1, -1}};
    wisp_enter(t);
    wisp_soft kept = soft(t, names[0]);
    for (int step = 0; step < 20000; step++) {
        model_step(t, &model, &random);
        if (step % 500 == 0)
            wisp_collect(t);
        CHECK(WISP_SOFT_GET(t, Item, kept) == model.at[follow(&model, 0)]);
        for (int i = 0; i < PATHS; i++) {
            CHECK(WISP_PATH_FIND(t, Item, names[i]) == model.at[follow(&model, i)]);
            CHECK(!model.at[i] || strcmp(wisp_path_of(t, model.at[i]), names[i]) == 0);
        }
    }
    wisp_leave(t);
    close_heap(t);
}

static void a_soft_pointer_keeps_its_path_but_not_its_target(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Item *holder = WISP_NEW(t, Item);
    wisp_root *root = wisp_root_new(t, holder);
    CHECK_EQ(wisp_soft_state_of(t, holder->link), WISP_SOFT_NULL);
    holder->link = soft(t, "x");
    CHECK_EQ(wisp_soft_state_of(t, holder->link), WISP_SOFT_PENDING);
    CHECK_EQ(wisp_path_publish(t, "x", WISP_NEW(t, Item), 0), 0);
    CHECK_EQ(wisp_soft_state_of(t, holder->link), WISP_SOFT_LOADED);
    CHECK(!WISP_SOFT_GET(t, Other, holder->link));
    CHECK_EQ(wisp_path_publish(t, "holder", holder, 0), 0);
    CHECK_EQ(wisp_path_publish(t, "second", holder, 0), EBUSY);
    CHECK_EQ(wisp_path_publish(t, "x#y", holder, 0), EINVAL);
    CHECK_EQ(wisp_path_publish(t, "y", NULL, 0), EINVAL);
    wisp_array *array = wisp_array_new(t, WISP_OF_SOFTS(Item));
    CHECK_EQ(wisp_array_push(t, array, WISP_OF_SOFTS(Item), &holder->link), 0);
    wisp_leave(t);
    collect_fully(t);
    wisp_enter(t);
    CHECK_EQ(wisp_soft_state_of(t, holder->link), WISP_SOFT_PENDING);
    CHECK(strcmp(wisp_soft_path(holder->link), "x") == 0);
    CHECK(wisp_soft_equal(holder->link, soft(t, "x")));
    CHECK(WISP_PATH_FIND(t, Item, "holder") == holder);
    wisp_leave(t);
    wisp_root_free(root);
    close_heap(t);
}

static void dropped_paths_leave_nothing(void)
{
#ifdef SANITIZED
    const int per_round = 5000;
#else
    const int per_round = 200000;
#endif
    wisp_thread *t = open_heap(NULL);
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < per_round; i++) {
            char path[32];
            snprintf(path, sizeof path, "%d/%d", round, i);
            wisp_enter(t);
            (void)soft(t, path);
            if (i % 8 == 0)
                CHECK_EQ(wisp_path_publish(t, path, WISP_NEW(t, Item), 0), 0);
            wisp_leave(t);
        }
        collect_fully(t);
        collect_fully(t);
        CHECK(stats_of(t).live_bytes < MIB);
    }
    close_heap(t);
}

static wisp_root *_Atomic rescued;

typedef struct Phoenix {
    wisp_soft link;
} Phoenix;

static void rescue(wisp_thread *t, void *self)
{
    atomic_store(&rescued, wisp_root_new(t, self));
}
WISP_STATIC_TYPE(Phoenix, WISP_FIELDS(WISP_SOFT(Phoenix, link, Item)), .finalize = rescue);

static void a_soft_pointer_works_after_a_finalizer(void)
{
    wisp_thread *t = open_assets(1);
    wisp_enter(t);
    wisp_soft link = soft(t, "a/x");
    WISP_NEW(t, Phoenix)->link = link;
    wisp_leave(t);
    collect_fully(t);
    wisp_enter(t);
    const Phoenix *phoenix = wisp_root_get(atomic_load(&rescued));
    Item *item = WISP_SOFT_LOAD(t, Item, phoenix->link);
    CHECK(item && WISP_PATH_FIND(t, Item, "a/x") == item);
    CHECK(WISP_SOFT_GET(t, Item, phoenix->link) == item);
    wisp_leave(t);
    close_heap(t);
}

static void *create_rival(wisp_thread *t, void *arg)
{
    CHECK_EQ(wisp_path_publish(t, "x", arg, 0), 0);
    return WISP_NEW(t, Item);
}

static void find_or_create_has_one_winner(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Item *rival = WISP_NEW(t, Item);
    CHECK(wisp_path_find_or_create(t, "x", WISP_TYPEOF(Item), create_rival, rival) == rival);
    CHECK(!wisp_path_find_or_create(t, "x", WISP_TYPEOF(Other), NULL, NULL) && errno == EPROTOTYPE);
    wisp_kill(t, rival);
    Other *other = wisp_path_find_or_create(t, "x", WISP_TYPEOF(Other), NULL, NULL);
    CHECK(other && WISP_PATH_FIND(t, Other, "x") == other);
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(syntax_is_checked);
    TAP_RUN(paths_follow_a_model);
    TAP_RUN(a_soft_pointer_keeps_its_path_but_not_its_target);
    TAP_RUN(dropped_paths_leave_nothing);
    TAP_RUN(a_soft_pointer_works_after_a_finalizer);
    TAP_RUN(find_or_create_has_one_winner);
    return tap_done();
}
