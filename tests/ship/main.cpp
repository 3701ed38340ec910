#include <cstdio>
#include <malloc.h>
#include <vector>

#include "item.h"

/* glibc's figures move only if operator new still ends in its malloc. */
static bool new_is_libcs()
{
    size_t before = mallinfo2().uordblks;
    std::vector<char> block(10000);
    WISP_KEEP(block.data());
    return mallinfo2().uordblks >= before + block.size();
}

int main()
{
    std::puts(!new_is_libcs() ? "new was replaced" : wisp_works() ? "works" : wisp_last_error());
}
