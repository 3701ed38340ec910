#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "item.h"

/* glibc's figures move only if malloc is still glibc's. */
static bool malloc_is_libcs(void)
{
    size_t before = mallinfo2().uordblks;
    void *block = malloc(10000);
    WISP_KEEP(block);
    size_t after = mallinfo2().uordblks;
    free(block);
    return after >= before + 10000;
}

int main(void)
{
    puts(!malloc_is_libcs() ? "malloc was replaced" : wisp_works() ? "works" : wisp_last_error());
    return 0;
}
