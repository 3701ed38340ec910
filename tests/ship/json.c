#include <stdio.h>

#include <wisp/json.h>

#include "item.h"

int main(void)
{
    wisp_thread *t = wisp_attach(wisp_heap_create(NULL), "main");
    if (!t)
        return 1;
    wisp_enter(t);
    puts(wisp_json_format(t, WISP_NEW(t, Item), NULL) ? "works" : wisp_last_error());
    wisp_leave(t);
    return 0;
}
