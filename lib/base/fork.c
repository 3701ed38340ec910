#include "base/fork.h"

/* Written only while the child has one thread. */
static uint32_t generation;

uint32_t wisp__fork_generation(void)
{
    return generation;
}

void wisp__fork_generation_advance(void)
{
    generation++;
}
