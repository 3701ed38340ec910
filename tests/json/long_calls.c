/* Long text in a document is copied without postponing a stop. */
#include <wisp/json.h>

#include "../containers/long_calls.h"

typedef struct {
    wisp_string *string;
    char fixed[MIB];
    char flexible[];
} Page;
WISP_STATIC_TYPE(Page, WISP_FIELDS(WISP_REF(Page, string, wisp_string), WISP_VALUE(Page, fixed),
                                   WISP_FLEX_VALUES(Page, flexible)));

static void each_long_text_is_copied_in_a_blocking_region(void)
{
    char *text = long_text(MIB / 2);
    wisp_json_options options = WISP_JSON_OPTIONS_INIT;
    options.type = WISP_TYPEOF(Page);
    wisp_enter(t);
    Page *page = WISP_NEW_FLEX(t, Page, MIB);
    REQUIRE(page);
    WISP_STORE(t, page->string, wisp_string_from(t, text));
    memcpy(page->fixed, text, MIB / 2);
    memcpy(page->flexible, text, MIB / 2);

    watch("bulk.done");
    wisp_string *document = wisp_json_format(t, page, &options);
    CHECK(stop_watching() >= 4); /* the three texts, and the whole document */
    REQUIRE(document);

    watch("bulk.done");
    page = wisp_json_parse(t, wisp_string_data(document), wisp_string_length(document), &options);
    CHECK_EQ(stop_watching(), 3);
    REQUIRE(page);
    CHECK(strcmp(wisp_string_data(page->string), text) == 0);
    CHECK(strcmp(page->fixed, text) == 0 && strcmp(page->flexible, text) == 0);
    wisp_leave(t);
    free(text);
}

int main(void)
{
    ignore_verify_and_torture();
    t = open_manual_heap();
    TAP_RUN(each_long_text_is_copied_in_a_blocking_region);
    close_heap(t);
    return tap_done();
}
