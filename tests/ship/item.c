#include "item.h"

WISP_TYPE(Item, WISP_FIELDS(WISP_REF(Item, next, Item)));
