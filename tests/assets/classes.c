/* Soft class pointers to registered types. tests/assets/plugin.sh covers plugins. */
#include "fixture.h"

typedef struct Special {
    Item item;
} Special;
WISP_STATIC_TYPE(Special, WISP_BASE(Special, item, Item));

static void a_class_follows_the_registry(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    wisp_soft_class class = {0};
    CHECK_EQ(wisp_soft_class_state_of(t, class), WISP_SOFT_NULL);
    CHECK_EQ(wisp_soft_class_from_path(t, "Former", &class), 0);
    CHECK_EQ(wisp_path_alias(t, "Former", "Special"), 0);
    CHECK_EQ(wisp_soft_class_state_of(t, class), WISP_SOFT_PENDING);
    CHECK(!WISP_SOFT_CLASS_NEW(t, Item, class) && errno == ENOENT);
    CHECK_EQ(wisp_type_register(WISP_TYPEOF(Special)), 0);
    CHECK(wisp_type_of(t, WISP_SOFT_CLASS_NEW(t, Item, class)) == WISP_TYPEOF(Special));
    CHECK(!wisp_soft_class_get(t, class, WISP_TYPEOF(Other)));
    CHECK(!wisp_soft_class_load(t, class, WISP_TYPEOF(Other)) && errno == EPROTOTYPE);
    CHECK_EQ(wait_for(t, wisp_soft_class_request(t, class, NULL)), WISP_REQUEST_LOADED);
    CHECK_EQ(wisp_type_unregister(WISP_TYPEOF(Special)), 0);
    CHECK(!wisp_soft_class_get(t, class, NULL));
    wisp_leave(t);
    CHECK_EQ(wisp_mount_plugins(t, "p", "/dev/null"), ENOTDIR);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(a_class_follows_the_registry);
    return tap_done();
}
