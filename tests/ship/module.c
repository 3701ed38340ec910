/* A server's module, which alone links wisp. */
#include "item.h"

bool module_run(void);

bool module_run(void)
{
    return wisp_works();
}
