#include <cstdio>
#include <malloc.h>
#include <vector>

#include <wisp.hpp>

#include "item.h"

/* glibc's figures move only if operator new still ends in its malloc. */
static bool new_is_libcs()
{
    size_t before = mallinfo2().uordblks;
    std::vector<char> block(10000);
    WISP_KEEP(block.data());
    return mallinfo2().uordblks >= before + block.size();
}

static bool makes_a_class()
{
    wisp::heap heap;
    wisp::attachment thread(heap);
    wisp::scope scope(thread);
    auto numbers = wisp::make<std::vector<int>>(3U, 7);
    return wisp::weak<std::vector<int>>(numbers).lock()->at(2) == 7;
}

int main() // NOLINT(bugprone-exception-escape)
{
    std::puts(!new_is_libcs()                   ? "new was replaced"
              : wisp_works() && makes_a_class() ? "works"
                                                : wisp_last_error());
}
