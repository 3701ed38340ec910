#include "described.h"

const wisp_type *everything_in_c(void)
{
    return WISP_TYPEOF(Everything);
}

const wisp_type *shared_in_c(void)
{
    return WISP_TYPEOF(Shared);
}
